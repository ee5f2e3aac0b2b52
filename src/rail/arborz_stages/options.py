"""The options that the stages share, and where an unset one gets its value."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any

from ceci.config import StageParameter as Param
from rail.core.common_params import SHARED_PARAMS
from rail.utils import catalog_utils

from arborz.photometry.dust import BORROWED
from rail.arborz_stages.option_values import (
    ESTIMATOR_DEFAULTS,
    GRID,
    RAIL_DEFAULTS,
    SENTINELS,
    UNSET,
)

_SHARED_HELP = {
    "hdf5_groupname": "HDF5 group of the catalogue. A flat table needs no change.",
    "redshift_col": "Column of true redshifts. An estimator copies it, if present, to its output.",
    "chunk_size": "Most rows in a chunk. It does not change the result.",
    "calc_summary_stats": "Add RAIL's columns of quantiles and moments.",
    "calculated_point_estimates": "Name zbest to add it. zmode, zmean and zmedian always come.",
    "recompute_point_estimates": "No effect: the point estimates always come from the PDF.",
    "bands": "Columns of magnitudes or fluxes, from blue to red.",
    "ref_band": "The band whose magnitude is a feature beside the colours.",
    "mag_limits": "Classic and committee: the magnitude for a non-detection, by band.",
    "err_bands": "Columns of errors, in the order of bands. Unset: found by their names.",
    "band_a_env": "Extinction per unit of E(B-V), by band. Unset: the tag's, else by the curves.",
    "filter_list": "Each band's filter curve: a name among RAIL's, or a path. Unset: by its name.",
    "nondetect_val": "Value that marks a non-detection.",
    "nonobserved_val": "Value that marks a band that was not observed.",
    "zmin": "Lowest redshift of the grid.",
    "zmax": "Highest redshift of the grid.",
    "nzbins": "Number of points in the grid.",
}


class Unsettable(Param):
    """An option with no default of its own. A stage holds, and saves, None until it is set."""

    def __init__(self, dtype: type, msg: str) -> None:
        super().__init__(dtype, copy.copy(UNSET[dtype]), msg=msg)


class _Shared(Param):
    """One of RAIL's shared options, whose default follows a tag that is applied after import."""

    def __init__(self, name: str) -> None:
        super().__init__(SHARED_PARAMS.get(name).dtype, required=False, msg=_SHARED_HELP[name])
        self._name = name

    @property
    def default(self) -> Any:
        return SHARED_PARAMS[self._name]

    def copy(self) -> Param:
        return Param(self.dtype, self.default, required=False, msg=self.msg)


def optional(dtype: type, msg: str) -> Param:
    """Return an option whose default is None, for a stage that Rubin's wrapper does not run."""
    return Param(dtype, None, required=False, msg=msg)


def of_estimator(name: str, msg: str) -> Param:
    """Return an option whose default the estimator's stage and its command have in common."""
    return Param(type(ESTIMATOR_DEFAULTS[name]), ESTIMATOR_DEFAULTS[name], msg=msg)


def shared(*names: str) -> dict[str, Param]:
    """Return RAIL's shared options, with RAIL's defaults."""
    return {name: _Shared(name) for name in names}


def shared_but_unset(*names: str) -> dict[str, Param]:
    """Return RAIL's shared options with no default, so that any value is known to be the user's."""
    return {name: Unsettable(SHARED_PARAMS.get(name).dtype, _SHARED_HELP[name]) for name in names}


def from_dataclass(cls: Any, help_prefix: str) -> dict[str, Param]:
    """Return one option for each field of a dataclass, with the field's default and help."""
    return {
        field.name: Param(
            type(field.default), field.default, msg=help_prefix + field.metadata["help"]
        )
        for field in dataclasses.fields(cls)
    }


COMMON = dict(
    **shared("hdf5_groupname", "redshift_col"),
    **shared_but_unset("ref_band", "err_bands", "band_a_env"),
    default_err_bands=Unsettable(
        list, "Columns of errors to use if the catalogue has them. Unset: the catalogue tag's."
    ),
    fluxes=Unsettable(str, "True if the bands hold fluxes, false if they hold magnitudes."),
    flux_zero_point=Unsettable(
        float, "Magnitude of a flux of 1; it implies fluxes. Unset: by the file's unit, or nJy."
    ),
    extra_columns=Unsettable(list, "Columns of other features, such as size or concentration."),
    ebv_col=Unsettable(str, "Column of E(B-V), by which the bands are dereddened."),
    n_threads=Unsettable(int, "Threads to use. Unset: NUMBA_NUM_THREADS, else every usable core."),
)

TOMO_EDGES = Param(list, [], msg="Edges of the tomographic bins. Unset: five equally filled ones.")


def tag_is_active() -> bool:
    """Return whether a catalogue tag of either of RAIL's two kinds has been applied."""
    old_style_tag = catalog_utils.CatalogConfigBase.active_tag()
    return catalog_utils.get_active_tag() is not None or old_style_tag is not None


def rail_defaults(bands: Sequence[str] | None) -> dict[str, Any]:
    """Return RAIL's shared defaults, which a catalogue tag changes, as they concern `bands`."""
    known = SHARED_PARAMS["bands"]
    bands = known if bands is None else bands
    errors = dict(zip(known, SHARED_PARAMS["err_bands"], strict=False))
    limits = {band: limit for band, limit in SHARED_PARAMS["mag_limits"].items() if band in bands}
    return {name: SHARED_PARAMS[name] for name in GRID + SENTINELS} | {
        "bands": list(bands),
        "ref_band": SHARED_PARAMS["ref_band"] if SHARED_PARAMS["ref_band"] in bands else None,
        "mag_limits": limits or None,
        "default_err_bands": [errors[b] for b in bands] if set(bands) <= set(errors) else None,
        "object_id_col": _tag_id_column(),
        **_tag_curves(bands),
    }


def passed_on() -> dict[str, Any]:
    """Return the entry by which `option_values.rail_default` knows RAIL's present defaults."""
    return {RAIL_DEFAULTS: {name: SHARED_PARAMS[name] for name in ("err_bands", "band_a_env")}}


def _tag_curves(bands: Sequence[str]) -> dict[str, Any]:
    """The active tag's curves and extinctions, for those of `bands` that are its own.

    With no tag, RAIL's defaults are LSST's whatever its `bands` are, so they are never used.
    """
    extinctions = SHARED_PARAMS["band_a_env"] if tag_is_active() else {}
    # A tag sets both together, so these keys tell whose the curves are even if `bands` has changed.
    curves = dict(zip(extinctions, SHARED_PARAMS["filter_list"], strict=False))
    names = [curves.get(band, "") for band in bands]
    # Where RAIL lends LSST's coefficients to another camera, the user is asked for its own.
    own = [band for band in bands if not curves.get(band, "").lower().startswith(BORROWED)]
    return {
        "default_filter_list": names if any(names) else None,
        "band_a_env": {band: extinctions[band] for band in own if band in extinctions} or None,
    }


def _tag_id_column() -> str | None:
    """A tag names its ID column, but leaves it out of the shared defaults."""
    if (tag := catalog_utils.get_active_tag()) is not None:
        return tag.config.object_id_col or None
    return getattr(catalog_utils.CatalogConfigBase.active_class(), "object_id_col", "") or None
