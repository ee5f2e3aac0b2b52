"""`arborz validate`: how good a training set's redshifts will be, with no test set."""

import logging
from pathlib import Path
from typing import Any

import click

from arborz.limits import DEFAULT_FOLDS, MAX_FOLDS
from arborz.storage.files import check_outputs
from arborz_cli.commands.train import TRAINING_FLAGS, input_files, planned
from arborz_cli.console import progress_bar, quiet_rail, show_scores
from arborz_cli.options import PATH, TOMO_EDGES_FLAG, folder_flag, with_flags

OUTPUTS = {
    "report": "report.html",
    "scores": "scores.json",
    "pdfs": "pdfs.hdf5",
    "wrong_redshifts": "wrong_redshifts.csv",
}
COLUMNS = {
    "cde": "CDE loss",
    "bias": "bias",
    "nmad": "NMAD",
    "out15": "outliers",
    "pit_ks": "PIT KS",
}


@click.command()
@click.argument("catalogue", type=PATH)
@folder_flag("validation", OUTPUTS)
@click.option("--field-col", metavar="NAME", help="A column of fields, to hold out whole.")
@click.option(
    "--folds",
    "n_folds",
    type=click.IntRange(2, MAX_FOLDS),
    help=f"Each costs most of one training.  [default: {DEFAULT_FOLDS}]",
)
@click.option("--id-col", metavar="NAME", help="The column of IDs.  [default: a usual name]")
@TOMO_EDGES_FLAG
@with_flags(TRAINING_FLAGS)
def command(catalogue: Path, output: Path, overwrite: bool, **flags: Any) -> None:
    """Score a training set by itself, and list its suspect redshifts.

    Each galaxy of CATALOGUE gets a PDF from a model that has not seen it. Give the flags that you
    would give `arborz train`. With --target-sample, the target's scores are forecast.

    \b
    Examples:
      arborz validate spectra.fits -o validation
      arborz validate spectra.fits -o validation --field-col field --target-sample survey.pq
    """
    paths = {tag: str(output / name) for tag, name in OUTPUTS.items()}
    check_outputs(paths.values(), input_files(catalogue, flags), overwrite)
    plan = planned(catalogue, flags)

    from rail.evaluation.arborz_validate import ArborZValidation

    quiet_rail()
    stage = ArborZValidation.make_stage(logging_level=logging.ERROR, **paths, **plan.options)
    with progress_bar("Validating") as stage.progress:
        rows = stage.cross_validate(plan.table)["scores"].data

    click.echo()
    show_scores(rows, COLUMNS)
    click.echo("\n".join([*stage.notes, f"Wrote {', '.join(paths.values())}"]))
