"""Reading the library's arrays and tables as the estimator's parameters describe them."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from arborz import tables
from arborz.engine.arrays import Array
from arborz.errors import require
from arborz.limits import SENTINEL_ROWS
from arborz.photometry import dust, error_search
from arborz.photometry.band_names import reference_band
from arborz.photometry.columns import Photometry
from arborz.photometry.measurements import NO_EBV, Measurements
from arborz.spectra.filters import filters_of

if TYPE_CHECKING:
    from arborz.estimator import ArborZ

log = logging.getLogger("arborz")


@dataclass(frozen=True)
class TableReader:
    """Finds the bands, errors and E(B-V) of training sets and targets.

    Attributes
    ----------
    options : ArborZ
        The estimator, of which only the parameters are read.
    """

    options: ArborZ

    def training(
        self, X: Any, per_row: list[Array], z_errors: Array | None
    ) -> tuple[Photometry, Array]:
        """The photometry of a training set, and its columns.

        Parameters
        ----------
        X : array or table
            The galaxies.
        per_row : list of ndarray
            The redshifts, and any weights and errors. A column that equals one is no band.
        z_errors : ndarray or None
            The redshifts' errors, which are no band's.
        """
        plain = self._photometry(X, per_row)
        if len(self.options.filter_list):
            filters_of(plain.bands, self.options.filter_list)  # to refuse a bad one, needed or not
        plain = dust.with_dereddening(
            plain, self.options.ebv_col, False, self.options.band_a_env, self.options.filter_list
        )
        photometry = error_search.for_training(
            plain,
            self.options.use_errors,
            self.options.err_bands,
            lambda: tables.error_columns(X, plain, z_errors),
        )
        columns = self._matrix(X, photometry, "X")
        if photometry.err_bands and (lacking := photometry.bands_without_errors):
            log.warning(f"{', '.join(lacking)}: no errors were found, so a target must be as deep")
        if suspects := dust.named_as_dereddened(self.for_target(photometry)):
            log.warning(f"{suspects}: dereddened again, though named as dereddened already")
        if n_lacking := photometry.measure(columns).lacks_ebv.sum():
            log.warning(
                f"in {n_lacking:,} rows {self.options.ebv_col} {NO_EBV}, so no band is usable"
            )
        return photometry, columns

    def with_reference_band(self, photometry: Photometry, columns: Array) -> Photometry:
        """Unless the user named the reference band, choose it by the training set's detections."""
        if self.options.ref_band is None and len(columns):
            detected = np.isfinite(photometry.measure(columns).stated_magnitudes).mean(axis=0)
            photometry = replace(photometry, ref_band=reference_band(photometry.bands, detected))
        return photometry

    def measure(self, X: Any, trained: Photometry) -> Measurements:
        """The measurements of a target, for a model of the photometry `trained`."""
        photometry, columns = self._read_target(X, self.for_target(trained), "X")
        some = columns[:: len(columns) // SENTINEL_ROWS + 1]
        return photometry.with_sentinels_in(some).measure(columns)

    def for_target(self, trained: Photometry) -> Photometry:
        """The photometry of a model, with the dereddening that its targets need."""
        column, is_done = self.options.target_ebv_col, self.options.target_dereddened
        return dust.with_dereddening(
            trained, column, is_done, self.options.band_a_env, self.options.filter_list
        )

    def simulated(self, X: Any, trained: Photometry) -> Array:
        """The training columns of simulated galaxies, which may have no dust."""
        has_no_dust = tables.lacks_ebv(X, trained)
        photometry = dust.with_dereddening(trained, None, has_no_dust)
        raw = self.in_training_columns(X, photometry, "the simulations")
        return dust.free_of_dust(raw, trained) if has_no_dust else raw

    def _read_target(self, X: Any, trained: Photometry, subject: str) -> tuple[Photometry, Array]:
        """The photometry of galaxies that may lack the training set's errors, and its columns."""
        require(
            not tables.lacks_ebv(X, trained),
            f"{subject} has no column {trained.ebv_col} to be dereddened by; name its column of "
            "E(B-V) with target_ebv_col, or set target_dereddened if it is dereddened already",
        )
        photometry, notes = trained, list[str]()
        if trained.error_policy == "optional":
            if self.options.use_errors is False:
                photometry = trained.without_errors()
            elif tables.column_names(X):
                errors = tables.error_columns(X, trained)
                photometry, notes = error_search.for_target(trained, errors)
            elif trained.lacks_errors(np.shape(X)):
                photometry, notes = error_search.for_target(trained, ())
        columns = self._matrix(X, photometry, subject)
        for note in notes:
            trained.warn_once(note)
        return photometry, columns

    def in_training_columns(self, X: Any, trained: Photometry, subject: str) -> Array:
        """The columns of a target, laid out as the training set's are."""
        theirs, raw = self._read_target(X, trained, subject)
        return error_search.in_training_columns(raw, theirs, trained)

    def _matrix(self, X: Any, photometry: Photometry, subject: str) -> Array:
        """The photometry's columns. A plain array may also hold `err_bands` that are not read."""
        if self.options.use_errors is False and not (
            photometry.err_bands or tables.column_names(X)
        ):
            X, n_bands = tables.as_floats(X, subject), len(photometry.bands)
            if X.shape[1:] == (len(photometry.columns) + len(self.options.err_bands),):
                X = np.delete(X, slice(n_bands, n_bands + len(self.options.err_bands)), axis=1)
        return tables.as_matrix(X, photometry.columns, subject)

    def _photometry(self, X: Any, per_row: list[Array]) -> Photometry:
        """The photometry that the parameters describe, as yet with no errors."""
        others = (
            *self.options.err_bands,
            *self.options.extra_columns,
            *filter(None, [self.options.ebv_col]),
        )
        if self.options.bands is not None:
            bands = list(self.options.bands)
        elif tables.column_names(X):
            bands = tables.default_bands(X, others, per_row)
        else:
            shape = tables.as_floats(X, "X").shape
            require(len(shape) == 2, "X must have a row for each galaxy and a column for each band")
            bands = [f"band_{k}" for k in range(shape[1] - len(others))]
        require(bands, "X has no bands")
        limits = {} if self.options.mag_limits is None else self.options.mag_limits
        if isinstance(limits, Mapping):
            by_band = {tables.find_name(name, bands): limit for name, limit in limits.items()}
            require(set(by_band) != {None}, f"mag_limits names no band: {', '.join(limits)}")
            limits = [by_band.get(band, np.nan) for band in bands]
        ref_band = self.options.ref_band or reference_band(bands)
        return Photometry(
            tuple(bands),
            tables.find_name(ref_band, bands) or ref_band,
            tuple(map(float, limits)),
            self.options.nondetect_val,
            self.options.nonobserved_val,
            self.options.flux_zero_point,
            extra_columns=tuple(self.options.extra_columns),
            error_policy="optional" if self.options.method == "joint" else "required",
        )
