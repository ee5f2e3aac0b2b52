"""The flags that several commands share. Most set the stage option of the same name."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from arborz.errors import require

PATH = click.Path(path_type=Path)


def names(text: str) -> list[str]:
    """Split a flag's value at its commas."""
    return [name.strip() for name in text.split(",") if name.strip()]


def numbers(text: str) -> list[float]:
    """Read a flag's value as numbers with commas between them."""
    return [float(number) for number in names(text)]


def columns_flag[Command: Callable[..., Any]](
    flag: str, text: str, *name: str
) -> Callable[[Command], Command]:
    """Return a flag that takes several column names, with its help, and perhaps its option."""
    return click.option(flag, *name, type=names, metavar="A,B,...", help=text)


def folder_flag[Command: Callable[..., Any]](
    default: str, outputs: Mapping[str, str]
) -> Callable[[Command], Command]:
    """Return the flag -o of a command that writes these files in one folder."""
    return click.option(
        "-o",
        "--output",
        type=click.Path(file_okay=False, path_type=Path),
        default=default,
        show_default=True,
        help=f"The folder for {', '.join(outputs.values())}.",
    )


def with_flags[Command: Callable[..., Any]](
    flags: Sequence[Callable[[Command], Command]],
) -> Callable[[Command], Command]:
    """Return a decorator that gives a command these flags, in this order."""

    def decorate(command: Command) -> Command:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return decorate


TOMO_EDGES_FLAG = click.option(
    "--tomo-edges",
    type=numbers,
    metavar="Z,Z,...",
    help="The edges of the tomographic bins.  [default: five equally filled ones]",
)

CATALOGUE_FLAGS = (
    columns_flag("--bands", "The columns of magnitudes or fluxes, from blue to red."),
    columns_flag("--err-bands", "Their errors.  [default: found by their names]"),
    click.option(
        "--use-errors/--no-errors",
        default=None,
        help="Whether to read the errors.  [default: joint reads any that it finds]",
    ),
    columns_flag("--extra-columns", "Further inputs, such as size or concentration."),
    click.option("--redshift-col", metavar="NAME", help="The column of true redshifts."),
    click.option("--group", metavar="NAME", help="The table, if the file holds several."),
    click.option("--fluxes/--magnitudes", default=None, help="What the bands hold."),
    click.option(
        "--flux-zero-point",
        type=float,
        help="The magnitude of a flux of 1.  [default: by the file's unit, else 31.4 for nJy]",
    ),
    click.option("--nondetect-val", type=float, help="The value that marks a non-detection."),
    click.option("--nonobserved-val", type=float, help="The value that marks an unobserved band."),
    click.option(
        "--mag-limits",
        type=numbers,
        metavar="M,M,...",
        help="In classic training, each band's magnitude for a non-detection.",
    ),
    click.option("--ebv-col", metavar="NAME", help="A column of E(B-V), to deredden the bands by."),
    click.option(
        "--band-a-env",
        type=numbers,
        metavar="A,A,...",
        help="Each band's extinction per unit of E(B-V).  [default: by its curve, or the model's]",
    ),
    click.option("--zmin", type=float, help="The lowest redshift of the PDFs' grid."),
    click.option("--zmax", type=float, help="The highest."),
    click.option("--nzbins", type=click.IntRange(min=2), help="The number of points in the grid."),
    click.option(
        "--threads", "n_threads", type=click.IntRange(min=1), help="[default: every usable core]"
    ),
    click.option("--overwrite", is_flag=True, help="Replace outputs that exist."),
)


def stage_options(flags: Mapping[str, Any], bands: Sequence[str]) -> dict[str, Any]:
    """Return the flags that were given, as a stage takes them."""
    options = {name: value for name, value in flags.items() if value is not None}
    if "group" in options:
        options["hdf5_groupname"] = options.pop("group")
    if "mag_limits" in flags:
        # NaN has a limit learnt. Left unset, bands with LSST's names would get RAIL's limits.
        limits = options.get("mag_limits", [math.nan] * len(bands))
        require(len(limits) == len(bands), f"--mag-limits needs one for each of {', '.join(bands)}")
        options["mag_limits"] = dict(zip(bands, limits, strict=True))
    if "band_a_env" in options:
        given = options["band_a_env"]
        require(len(given) == len(bands), f"--band-a-env needs one for each of {', '.join(bands)}")
        options["band_a_env"] = dict(zip(bands, given, strict=True))
    return options
