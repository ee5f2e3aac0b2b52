"""`arborz estimate`: a model and a catalogue in, PDFs or point estimates out."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from arborz.errors import ArborZError, require
from arborz.storage.files import check_outputs
from arborz_cli.console import progress_bar
from arborz_cli.options import (
    CATALOGUE_FLAGS,
    PATH,
    columns_flag,
    numbers,
    stage_options,
    with_flags,
)

if TYPE_CHECKING:
    from arborz.model import Model
    from arborz.photometry.columns import Photometry
    from rail.arborz_io.catalogue import Catalogue
    from rail.arborz_stages.job import EstimationJob


@click.command()
@click.argument("model", type=PATH)
@click.argument("catalogue", type=PATH)
@click.option("-o", "--output", type=PATH, help="The qp file of PDFs to write (.hdf5).")
@click.option(
    "--table", type=PATH, help="A table of point estimates to write: .csv, .tsv, .txt or .parquet."
)
@click.option(
    "--output-form",
    type=click.Choice(["interp", "packed_interp", "quant", "points"]),
    help="How to store the PDFs; the later forms are smaller.  [default: interp]",
)
@click.option("--n-quantiles", type=int, help="The quantiles that the form quant keeps.")
@click.option("--prior", type=PATH, help="A qp file of an N(z), to replace the training set's.")
@click.option("--id-col", metavar="NAME", help="[default: a usual name, else the row number]")
@columns_flag("--carry", "Columns of the catalogue to copy to the outputs.", "carry_columns")
@click.option("--intervals", is_flag=True, help="Add the ends of the middle 68% and 95%.")
@click.option("--second-peak", is_flag=True, help="Add any second peak, and its probability.")
@click.option(
    "--p-above", type=numbers, metavar="Z,Z,...", help="Add the probability above each redshift."
)
@click.option("--dereddened", is_flag=True, help="The bands are dereddened already.")
@with_flags(CATALOGUE_FLAGS)
def command(
    model: Path,
    catalogue: Path,
    output: Path | None,
    table: Path | None,
    overwrite: bool,
    **flags: Any,
) -> None:
    """Estimate a redshift PDF for each row of a catalogue.

    CATALOGUE is HDF5, Parquet, FITS, CSV or text, of any size. The columns, sentinels and grid
    are the model's unless flags give them. The bands' errors are found by their names.

    \b
    Examples:
      arborz estimate model.pkl survey.fits -o pdfs.hdf5
      arborz estimate model.pkl survey.csv --table redshifts.csv
      arborz estimate model.pkl survey.pq --table z.pq --carry ra,dec --intervals
      arborz estimate model.pkl parts/ -o pdfs.hdf5 --output-form quant
      arborz estimate model.pkl rubin.pq -o pdfs.hdf5 --fluxes \\
          --bands g_cModelFlux,r_cModelFlux,i_cModelFlux,z_cModelFlux
    """
    from rail.arborz_io.point_table import SUFFIXES

    if output and not table and output.suffix.lower() in SUFFIXES:
        output, table = None, output
    require(output or table, "name an output: -o for the PDFs, --table for point estimates")
    if output and output.suffix != ".hdf5":
        raise ArborZError(f"-o {output} must end in .hdf5, or qp will not read it")
    if table and table.suffix.lower() not in SUFFIXES:
        raise ArborZError(f"--table {table} must end in one of {', '.join(SUFFIXES)}")
    require(output or not flags["output_form"], "--output-form needs an -o that ends in .hdf5")
    check_outputs([output, table], [model, catalogue, flags["prior"]], overwrite)

    from arborz.model import Model
    from rail.arborz_io.catalogue import open_catalogue
    from rail.arborz_io.model_source import OpenModel
    from rail.arborz_stages.delivery import Delivery

    opened = OpenModel.read(model, Model)
    trained = opened.model
    require(
        not flags["band_a_env"] or flags["ebv_col"] or trained.photometry.ebv_col,
        "--band-a-env needs --ebv-col",
    )
    if not output:
        flags["output_form"] = "points"
    with open_catalogue(catalogue, flags["group"]) as galaxies:
        _check_columns(galaxies, trained.photometry, flags)
        with progress_bar("Estimating") as progress:
            delivery = Delivery(_job(trained, galaxies, flags), progress=progress)
            delivery.to_files(output, table, opened, catalogue.name)
    click.echo("\n".join(delivery.summary))
    click.echo(f"Wrote {' and '.join(str(path) for path in (output, table) if path)}")


def _job(trained: Model, catalogue: Catalogue, flags: dict[str, Any]) -> EstimationJob:
    """The job that the stage would make of these flags. RAIL's import would outlast a small one."""
    from arborz.engine.threads import thread_count
    from rail.arborz_stages.job import EstimationJob, adapted_model
    from rail.arborz_stages.option_values import ESTIMATOR_DEFAULTS

    if flags.pop("mag_limits"):
        click.echo("--mag-limits has no effect: a model keeps its training's limits.")
    given = stage_options(flags, flags["bands"] or trained.photometry.bands)
    if "fluxes" in given:
        given["fluxes"] = str(given["fluxes"])
    options = {**ESTIMATOR_DEFAULTS, **{k: v for k, v in given.items() if v != []}}
    model = adapted_model(trained, options)
    return EstimationJob(model, catalogue, options, thread_count(options["n_threads"]))


def _check_columns(catalogue: Catalogue, photometry: Photometry, flags: dict[str, Any]) -> None:
    """Name the flag that maps the catalogue's columns to the model's, where they differ."""
    if flags["redshift_col"]:
        catalogue.require([flags["redshift_col"]])
    for option in ("bands", "err_bands", "extra_columns"):
        flag, stored = f"--{option.replace('_', '-')}", getattr(photometry, option)
        require(stored or not flags[option], f"the model was trained without {flag}")
        if option == "err_bands" and flags["use_errors"] is False:
            continue
        is_optional = option == "err_bands" and photometry.error_policy == "optional"
        try:
            catalogue.require(flags[option] or (() if is_optional else stored))
        except ArborZError as error:
            raise ArborZError(
                f"{error}. Use {flag} to name, in this order, the columns that stand for the "
                f"model's {', '.join(stored)}"
            ) from error
