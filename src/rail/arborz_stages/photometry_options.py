"""What a stage's options, and the unit that its catalogue states, say of the photometry."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from arborz.engine.arrays import Array
from arborz.errors import ArborZError, require
from arborz.photometry import dust
from arborz.photometry.band_names import NO_COLUMN, reference_band
from arborz.photometry.columns import NJY_ZERO_POINT, ErrorPolicy, Photometry
from arborz.photometry.measurements import UNIT_FLUX_MAGNITUDE
from arborz.spectra.filters import is_installed
from rail.arborz_io.catalogue import Catalogue
from rail.arborz_io.handles import is_unset
from rail.arborz_stages.error_options import named_errors, with_training_errors
from rail.arborz_stages.option_values import SENTINELS, rail_default, truth_value


def training_photometry(
    options: Mapping[str, Any], catalogue: Catalogue, error_policy: ErrorPolicy
) -> Photometry:
    """Return the photometry that an informer's options describe. A NaN limit is learnt."""
    bands = tuple(options["bands"])
    require(bands, "bands is empty: name the columns that hold the photometry")
    use_errors = truth_value(options, "use_errors")
    if (
        error_policy == "required"
    ):  # such errors tie a model to one depth, so they must be asked for
        use_errors = bool(use_errors)
    photometry = Photometry(
        bands=bands,
        ref_band=options["ref_band"] or reference_band(bands),
        mag_limits=_limits(options["mag_limits"] or {}, bands),
        nondetect_val=options["nondetect_val"],
        nonobserved_val=options["nonobserved_val"],
        flux_zero_point=zero_point(options, None, catalogue, bands),
        extra_columns=tuple(options["extra_columns"] or ()),
        error_policy=error_policy,
    )
    photometry = with_dust(photometry, options, options["ebv_col"])
    return with_training_errors(photometry, use_errors, options, catalogue)


def target_photometry(options: Mapping[str, Any], stored: Photometry) -> Photometry:
    """Return the photometry that a model stored, changed by the estimator's options that are set.

    The limits stay: the trees know a non-detection only by the limit that they were trained with.
    """
    bands = tuple(stored.bands if options["bands"] is None else options["bands"])
    if len(bands) != len(stored.bands):
        raise ArborZError(
            f"the model was trained on {len(stored.bands)} bands ({', '.join(stored.bands)}), "
            f"but bands, or the catalogue tag, names {len(bands)} ({', '.join(bands)})"
        )
    changes = {name: options[name] for name in SENTINELS if options[name] is not None}
    if options["extra_columns"] is not None and stored.extra_columns:
        changes["extra_columns"] = options["extra_columns"]
    if stored.err_bands:
        changes["err_bands"] = _target_errors(options, stored, bands)
    target = stored.renamed(
        bands=bands,
        ref_band=options["ref_band"] or bands[stored.ref_index],
        flux_zero_point=zero_point(options, stored.flux_zero_point),
        **changes,
    )
    target = with_dust(target, options, options["ebv_col"], options["dereddened"])
    if not options["ebv_col"] and not dust.named_as_dereddened(stored):
        require(
            not (suspects := dust.named_as_dereddened(target)),
            f"the model dereddens by {target.ebv_col}, but {suspects} seem dereddened already. If "
            "they are, set dereddened (--dereddened); if not, give ebv_col (--ebv-col)",
        )
    return target


def with_dust(
    photometry: Photometry,
    options: Mapping[str, Any],
    ebv_col: str | None,
    is_dereddened: bool = False,
) -> Photometry:
    """Do `dust.with_dereddening` with a stage's coefficients and curves."""
    column = None if is_unset(ebv_col) else ebv_col
    return dust.with_dereddening(
        photometry, column, is_dereddened, coefficients(options, photometry.bands), curves(options)
    )


def coefficients(options: Mapping[str, Any], bands: Sequence[str]) -> Mapping[str, float] | None:
    """Return `band_a_env`, unless it is RAIL's default, passed on for other bands."""
    given = options["band_a_env"] or {}
    is_passed_on = given == rail_default(options, "band_a_env") and not set(given) & set(bands)
    return None if is_passed_on else given


def curves(options: Mapping[str, Any]) -> list[str]:
    """Return the user's `filter_list`, else the tag's curves, with "" for any not installed."""
    if options.get("filter_list"):
        return [str(name) for name in options["filter_list"]]
    return [name if is_installed(name) else "" for name in options.get("default_filter_list") or ()]


def require_ebv(catalogue: Catalogue, photometry: Photometry, prefix: str = "") -> None:
    """Refuse a target that cannot be dereddened. `prefix` begins the names of its options."""
    flag = f"--{prefix.replace('_', '-')}"
    require(
        not photometry.ebv_col or catalogue.find(photometry.ebv_col),
        f"{catalogue.name} has no column {photometry.ebv_col!r} to be dereddened by; name its "
        f"column of E(B-V) with {prefix}ebv_col ({flag}ebv-col), or set {prefix}dereddened "
        f"({flag}dereddened) if it is dereddened already",
    )


def zero_point(
    options: Mapping[str, Any],
    stored: float | None,
    catalogue: Catalogue | None = None,
    bands: Sequence[str] = (),
) -> float | None:
    """Find the magnitude of a flux of 1.

    Parameters
    ----------
    options : mapping
        The stage's options, of which `flux_zero_point` and `fluxes` count.
    stored : float or None
        The model's zero point, if it has one.
    catalogue : Catalogue, optional
        The table, which may state the unit of its `bands`.
    bands : sequence of str
        The table's columns of photometry.

    Returns
    -------
    float or None
        That of the options, else of the file, else of the model, else that of nJy if `fluxes` is
        true. None means that the bands hold magnitudes.
    """
    fluxes, given = truth_value(options, "fluxes"), options["flux_zero_point"]
    if fluxes is False:
        require(given is None, "flux_zero_point is set, but fluxes is false")
        return None
    if given is not None:
        return float(given)
    stated = None if catalogue is None else catalogue.flux_zero_point(bands)
    if stated is not None:
        return stated
    return NJY_ZERO_POINT if fluxes and stored is None else stored


def in_training_unit(raw: Array, stated: float, training: Photometry) -> Array:
    """Rewrite another catalogue's fluxes, and their errors, as the training set would give them.

    Parameters
    ----------
    raw : ndarray
        The other catalogue's values of `training.columns`.
    stated : float
        The zero point of its fluxes.
    training : Photometry
        The training set's, which may be in magnitudes.
    """
    inputs = raw[:, : len(training.inputs)]  # they are to be dereddened later, and only once
    theirs = replace(training, flux_zero_point=stated, ebv_col=None)
    measured = theirs.with_sentinels_in(inputs).measure(inputs)
    n_bands = len(training.bands)
    bands, errors, extras = np.hsplit(raw, [n_bands, n_bands + len(training.err_bands)])
    if training.flux_zero_point is None:
        bands, errors = measured.stated_magnitudes, measured.magnitude_errors
        undetected = bands == np.inf
        for k, name in enumerate(training.err_bands):
            if name in (training.inverse_variances or ()):
                errors[:, k] **= -2
            else:  # a non-detection's error is written as a limiting magnitude
                limits = UNIT_FLUX_MAGNITUDE - 2.5 * np.log10(measured.error[:, k])
                errors[:, k] = np.where(undetected[:, k], limits, errors[:, k])
    else:
        scale = 10 ** (0.4 * (training.flux_zero_point - stated))
        powers = np.where(np.isin(training.err_bands, training.inverse_variances or ()), -2, 1)
        undetected = (measured.stated_magnitudes == np.inf) & ~(bands <= 0)  # marked as such
        bands, errors = bands * scale, errors * scale**powers
    bands = np.where(undetected, training.nondetect_val, bands)
    return np.hstack([np.where(measured.observed, bands, training.nonobserved_val), errors, extras])


def _target_errors(
    options: Mapping[str, Any], stored: Photometry, bands: Sequence[str]
) -> Sequence[str]:
    """The target's errors, as far as the options tell before its table is opened."""
    if stored.error_policy == "required":
        return options["err_bands"] or options["default_err_bands"] or stored.err_bands
    # The model's own errors belong to the model's own bands.
    return named_errors(options) or [
        error if band == own_band else NO_COLUMN
        for band, own_band, error in zip(bands, stored.bands, stored.err_bands, strict=True)
    ]


def _limits(given: Mapping[str, Any], bands: Sequence[str]) -> tuple[float, ...]:
    if given and not set(given) & set(bands):
        raise ArborZError(f"mag_limits names none of the bands ({', '.join(bands)})")
    try:
        return tuple(float(given.get(band, math.nan)) for band in bands)
    except (TypeError, ValueError) as error:
        raise ArborZError(f"mag_limits must hold numbers, not {dict(given)}") from error
