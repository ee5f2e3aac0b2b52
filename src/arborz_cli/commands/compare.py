"""`arborz compare`: score qp files against the true redshifts."""

import logging
from pathlib import Path
from typing import Any

import click

from arborz.storage.files import check_outputs
from arborz_cli.console import progress_bar, quiet_rail, show_scores
from arborz_cli.options import TOMO_EDGES_FLAG, columns_flag, folder_flag, numbers

OUTPUTS = {"report": "report.html", "scores": "scores.json", "nz": "nz.hdf5"}
COLUMNS = {
    "cde": "CDE loss",
    "chi2_stacked": "chi2 stack",
    "chi2_mean": "chi2 mean",
    "chi2_mode": "chi2 mode",
    "nmad": "NMAD",
    "pit_ks": "PIT KS",
}
NZ_COLUMN = {"chi2_nz": "chi2 N(z)"}


@click.command()
@click.argument("truth", type=click.Path())
@click.argument("pdfs", nargs=-1, required=True, type=click.Path())
@folder_flag("comparison", OUTPUTS)
@click.option("--name", "names", multiple=True, help="A name for each file, in order; repeat it.")
@click.option("--redshift-col", help="The column of true redshifts.  [default: redshift]")
@click.option("--id-col", help="The column of IDs.  [default: a usual name, such as id]")
@click.option("--group", "hdf5_groupname", help="The table, if TRUTH holds several.")
@click.option("--check-ids/--no-check-ids", default=True, help="Join by ID, or else by position.")
@click.option("--weight-col", metavar="NAME", help="A column of weights, for every score.")
@columns_flag("--bands", "The photometry, for the figures.  [default: found by its names]")
@columns_flag("--err-bands", "Its errors.  [default: found by their names]")
@click.option("--flux-zero-point", type=float, help="The magnitude of a flux of 1, for fluxes.")
@click.option("--zmin", type=float, help="Lowest redshift to read PDFs at.  [default: the files']")
@click.option("--zmax", type=float, help="Highest such redshift.  [default: the files']")
@click.option("--nzbins", type=int, help="Points to read PDFs at.  [default: the files']")
@click.option("--chi2-edges", type=numbers, metavar="Z,Z,...", help="Bin edges of chi-squared.")
@TOMO_EDGES_FLAG
@click.option("--quality-keep", type=float, help="Share kept by the P_peak cut.  [default: 0.88]")
@click.option("--seed", type=click.IntRange(min=0), help="Seed of the bootstrap.  [default: 0]")
@click.option("--overwrite", is_flag=True, help="Replace the outputs if they exist.")
def command(
    truth: str, pdfs: tuple[str, ...], output: Path, overwrite: bool, **options: Any
) -> None:
    """Rank up to eight estimators, and write a report.

    TRUTH is a catalogue with true redshifts. PDFS are qp files, which are joined to it by ID.
    Galaxies that an ArborZ model was trained on are left out. One of PDFS may be the nz.hdf5 of
    `arborz nz`, or of a RAIL summarizer: its chi-squared is then set beside the stacked ones.

    \b
    Examples:
      arborz compare test.hdf5 joint.hdf5 flexzboost.hdf5
      arborz compare test.fits a.hdf5 b.hdf5 --name ArborZ --name BPZ -o results
    """
    paths = {tag: str(output / name) for tag, name in OUTPUTS.items()}
    check_outputs(paths.values(), [truth, *pdfs], overwrite)

    from rail.evaluation.arborz_compare import ArborZComparison

    quiet_rail()
    stage = ArborZComparison.make_stage(logging_level=logging.ERROR, **paths, **options)
    with progress_bar("Comparing") as stage.progress:
        rows = stage.compare(truth, pdfs)["scores"].data

    show_scores(rows, COLUMNS | (NZ_COLUMN if "chi2_nz" in rows[-1] else {}))
    for note in stage.notes:
        click.echo(note)
    click.echo(f"Wrote {', '.join(paths.values())}")
