"""`arborz train`: a catalogue with redshifts in, a model file out."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from arborz.classic_options import ClassicOptions
from arborz.errors import require
from arborz.storage.files import check_outputs
from arborz_cli.console import progress_bar, quiet_rail
from arborz_cli.options import CATALOGUE_FLAGS, PATH, names, with_flags

if TYPE_CHECKING:
    from arborz_cli.training_plan import TrainingPlan

CLASSIC_FIELDS = dataclasses.fields(ClassicOptions)
CLASSIC_FLAGS = [
    click.option(
        f"--{field.name.replace('_', '-')}",
        type=type(field.default),
        is_flag=field.default is False or None,
        default=None,
        help=f"Classic only. {field.metadata['help']}.  [default: {field.default}]",
    )
    for field in CLASSIC_FIELDS
]
TRAINING_FLAGS = [
    *CATALOGUE_FLAGS,
    click.option("--ref-band", metavar="NAME", help="The band whose magnitude joins the colours."),
    click.option("--redshift-err-col", metavar="NAME", help="The errors of inexact redshifts."),
    click.option("--weight-col", metavar="NAME", help="A column of training weights."),
    click.option(
        "--group-col",
        metavar="NAME",
        help="A column that is equal in rows of one galaxy, as an ID is.",
    ),
    click.option(
        "--target-sample",
        type=PATH,
        help="A catalogue of the target. Copies fill the gaps where it has no spectra.",
    ),
    click.option("--target-ebv-col", metavar="NAME", help="Its E(B-V).  [default: --ebv-col]"),
    click.option("--target-dereddened", is_flag=True, help="It is dereddened already."),
    click.option("--simulations", type=PATH, help="Simulated galaxies, to serve as copies."),
    click.option(
        "--filter-list",
        type=names,
        metavar="A,B,...",
        help="Each band's curve: RAIL's name for it, or a file.  [default: by the bands' names]",
    ),
    click.option("--seed", type=click.IntRange(min=0), help="One seed, one model.  [default: 0]"),
    click.option("--n-forests", type=int, help="Forests to average: slower, and a little better."),
    click.option(
        "--method",
        type=click.Choice(["joint", "classic"]),
        default="joint",
        show_default=True,
        help="joint tunes itself; classic is the paper's method.",
    ),
    *CLASSIC_FLAGS,
]


@click.command()
@click.argument("catalogue", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The model file to write (.pkl).")
@with_flags(TRAINING_FLAGS)
def command(catalogue: Path, output: Path, overwrite: bool, **flags: Any) -> None:
    """Train a model on galaxies with known redshifts.

    CATALOGUE is HDF5, Parquet, FITS, VOTable, .npy, CSV or text. The bands, their unit and
    errors, the redshift column and the grid are picked from it unless flags give them.

    \b
    Examples:
      arborz train spectra.fits -o model.pkl
      arborz train sdss.csv -o model.pkl --bands u,g,r,i --redshift-col z
      arborz train spectra.pq -o model.pkl --target-sample survey.pq
    """
    check_outputs([output], input_files(catalogue, flags), overwrite)
    plan = planned(catalogue, flags)

    from rail.estimation.algos.arborz import ArborZInformer

    quiet_rail()
    stage = ArborZInformer.make_stage(model=output, **plan.options)
    with progress_bar("Training") as stage.progress:
        stage.inform(plan.table)
    click.echo("\n".join(["", *stage.summary, "", f"Wrote {output}"]))


def input_files(catalogue: Path, flags: dict[str, Any]) -> list[Any]:
    """Return the files that a command with `TRAINING_FLAGS` reads, which no output may replace."""
    return [catalogue, flags["target_sample"], flags["simulations"], *(flags["filter_list"] or ())]


def planned(catalogue: Path, flags: dict[str, Any]) -> TrainingPlan:
    """Check `TRAINING_FLAGS`, read the catalogue, and show what was picked from it."""
    for field in CLASSIC_FIELDS:
        require(
            flags["method"] == "classic" or flags[field.name] is None,
            f"--{field.name.replace('_', '-')} needs --method classic",
        )
    require(
        not flags["band_a_env"] or flags["ebv_col"] or flags["target_ebv_col"],
        "--band-a-env needs --ebv-col",
    )

    from arborz_cli.training_plan import plan_training
    from rail.arborz_io.catalogue import open_catalogue

    with open_catalogue(catalogue, flags["group"]) as opened:
        plan = plan_training(opened, flags)
    for title, text in plan.picks.items():
        click.echo(f"{title:<15} {text}")
    return plan
