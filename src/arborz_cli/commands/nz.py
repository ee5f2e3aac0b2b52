"""`arborz nz`: a target's tomographic bins, and the calibrated N(z) of each."""

import contextlib
import io
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from arborz.errors import ArborZError, require
from arborz.storage.files import check_outputs
from arborz_cli.commands.train import TRAINING_FLAGS, input_files, planned
from arborz_cli.console import progress_bar, quiet_rail
from arborz_cli.options import PATH, folder_flag, numbers, with_flags

if TYPE_CHECKING:
    from arborz.tomography.distributions import Distributions

OUTPUTS = {
    "bins": "bins.hdf5",
    "nz": "nz.hdf5",
    "nz_samples": "nz_samples.hdf5",
    "tracers": "nz.sacc",
    "report": "report.html",
}


@click.command()
@click.argument("training", type=PATH)
@click.argument("target", type=PATH)
@folder_flag("tomography", OUTPUTS)
@click.option(
    "--edges", "tomo_edges", type=numbers, metavar="Z,Z,...", help="The edges of the bins."
)
@click.option(
    "--bins",
    "n_tomo_bins",
    type=click.IntRange(min=1),
    help="The number of equally filled bins instead.  [default: 5]",
)
@click.option(
    "--precision",
    type=float,
    help="Drop galaxies until the error of each bin's mean is this times 1 + z.",
)
@click.option("--target-weight-col", "phot_weightcol", metavar="NAME", help="The target's weights.")
@click.option("--field-col", metavar="NAME", help="The spectra's fields, for the sample variance.")
@click.option("--id-col", metavar="NAME", help="The target's IDs.  [default: a usual name]")
@click.option("--samples", "n_samples", type=int, help="Realisations of each bin.  [default: 100]")
@click.option("--mpi", is_flag=True, help="Share the target among the processes of mpiexec.")
@with_flags(TRAINING_FLAGS)
def command(
    training: Path, target: Path, output: Path, overwrite: bool, mpi: bool, **flags: Any
) -> None:
    """Make tomographic bins, and calibrate the N(z) of each.

    A model is trained on the spectra of TRAINING for the galaxies of TARGET, which is streamed.
    Give the flags that you would give `arborz train`.

    \b
    Examples:
      arborz nz spectra.fits survey.pq --edges 0,0.42,0.64,0.87,1.2,2.5 -o tomography
      arborz nz spectra.fits survey.pq --bins 5 --precision 0.002 --target-weight-col weight
    """
    edges, id_col, sample = flags["tomo_edges"], flags.pop("id_col"), flags["target_sample"]
    require(edges is None or flags["n_tomo_bins"] is None, "give --edges or --bins, not both")
    require(edges != [], "--edges names no redshift")
    paths = {tag: str(output / name) for tag, name in OUTPUTS.items()}
    check_outputs(paths.values(), [target, *input_files(training, flags)], overwrite)
    comm = _world() if mpi else None
    with contextlib.ExitStack() as stack:
        if comm is not None and comm.rank > 0:
            stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        plan = planned(training, flags | {"target_sample": sample or target})

        from rail.estimation.algos.arborz_tomography import ArborZTomography

        quiet_rail()
        options = plan.options | {"target_sample": sample, "id_col": id_col, "comm": comm}
        stage = ArborZTomography.make_stage(logging_level=logging.ERROR, **paths, **options)
        if stage.rank == 0:
            stage.progress = stack.enter_context(progress_bar("Calibrating"))
        stage.calibrate(plan.table, target)
    if stage.rank == 0:
        lines = ["", *_table(stage.distributions), *stage.notes]
        click.echo("\n".join([*lines, f"Wrote {', '.join(paths.values())}"]))


def _world() -> Any:
    try:
        from mpi4py import MPI
    except ImportError as error:
        raise ArborZError("--mpi needs the package mpi4py") from error
    return MPI.COMM_WORLD


def _table(nz: Distributions) -> list[str]:
    lines = ["bin        zmode     galaxies  kept             mean            width  error/(1+z)"]
    edges = nz.binning.edges if nz.binning else ()
    for index, (mean, error) in enumerate(zip(nz.means, nz.mean_errors, strict=True)):
        line = f"{index:3} {edges[index]:6.3f}-{edges[index + 1]:5.3f} {nz.n_objects[index]:12,}"
        if nz.weights[index]:
            line += f" {nz.kept_shares[index]:5.0%}  {mean:.4f} ± {error:.4f}"
            line += f"  {nz.widths[index]:.4f} ± {nz.width_errors[index]:.4f}"
            line += f" {error / (1 + mean):12.4f}"
        lines.append(line)
    return [*lines, f"Galaxies in no bin: {nz.n_unassigned:,}"]
