"""The one conversion of a catalogue's raw columns to fluxes, errors and magnitudes."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from arborz.engine.arrays import Array
from arborz.flags import Flags, combine_flags

if TYPE_CHECKING:
    from arborz.photometry.columns import Photometry

UNIT_FLUX_MAGNITUDE = 25.0
LOG_FLUX_PER_MAGNITUDE = float(np.log(10) / 2.5)

# Some maps dip just below zero. No galaxy is seen in the optical through more dust than this.
LEAST_EBV, MOST_EBV = -0.1, 3.0
NO_EBV = f"is missing, or is no E(B-V) from 0 to {MOST_EBV:g}"

# Overflows and NaNs come only from values that the vetting then masks.
_quietly = np.errstate(all="ignore")


class Measurements:
    """The photometry of N galaxies, from `Photometry.measure`. Index it to take rows.

    Each array is computed when it is first read, and must not be changed. A galaxy's values depend
    on its own row alone. Raw values are first rounded to single precision, so that a catalogue
    reads alike in every file format. Sentinels are told from raw values; all fluxes, errors and
    magnitudes are dereddened, if the photometry has an `ebv_col`.

    Attributes
    ----------
    photometry : Photometry
        What the columns mean.
    raw : ndarray
        Shape (N, columns): the catalogue's values, in the order of `photometry.columns`.
    """

    def __init__(self, photometry: Photometry, raw: Array) -> None:
        self.photometry, self.raw = photometry, raw
        self._n_bands = len(photometry.bands)
        self._zero_point = photometry.flux_zero_point
        # Before training there are no medians, and no comparison with NaN rejects a value.
        self._medians = np.array(photometry.medians or [np.nan] * self._n_bands)[:, None]

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.photometry, self.raw[rows])

    def compact(self) -> Self:
        """The same galaxies in the least memory: in single precision, with nothing computed yet."""
        return type(self)(self.photometry, _single(self.raw))

    def without(self, column: str) -> Self:
        """The same galaxies, as if one band or extra column had not been observed."""
        raw = self.raw.astype(np.float64)
        raw[:, self.photometry.columns.index(column)] = self.photometry.nonobserved_val
        return type(self)(self.photometry, raw)

    @cached_property
    @_quietly
    def flux(self) -> Array:
        """Shape (N, bands), float32: 1 at AB magnitude 25, and NaN if unobserved.

        Negative fluxes are kept. A non-detection that comes without a flux is 0.
        """
        if self._zero_point is None:
            flux = _flux_of(self._bands)
        else:
            flux = self._bands * np.float32(_flux_of(self._zero_point))
        flux = self._dereddened(flux)
        np.putmask(flux, self._marked_undetected, 0)
        np.putmask(flux, self._unobserved, np.nan)
        return flux.T

    @cached_property
    @_quietly
    def error(self) -> Array:
        """Shape (N, bands), float32: the 1-sigma error of `flux`, or NaN if none is usable."""
        photometry, vetting = self.photometry, self.photometry.vetting
        if not photometry.err_bands:
            return np.full(self._bands.shape, np.nan, np.float32).T
        if self._zero_point is not None:
            error = self._dereddened(self._sigmas * np.float32(_flux_of(self._zero_point)))
        else:
            error = self.flux.T * self._sigmas * np.float32(LOG_FLUX_PER_MAGNITUDE)
            if self._marked_undetected.any():
                low, high = (_single(self._medians + offset) for offset in vetting.limit_offsets)
                is_limit = self._marked_undetected & (self._errors > low) & (self._errors < high)
                is_limit[self._inverse_variances] = False
                error[is_limit] = _flux_of(self._errors[is_limit])
                if photometry.ebv_col:
                    error[is_limit] *= self._brightening[is_limit]
            np.putmask(error, _among(self._errors, vetting.codes), np.nan)
        absurd = error >= _single(_flux_of(self._medians - vetting.magnitude_reach))
        np.putmask(error, absurd | ~(error > 0) | self._unobserved, np.nan)
        return error.T

    @cached_property
    def observed(self) -> Array:
        """Shape (N, bands): whether the band was observed, detected or not."""
        return ~self._unobserved.T

    @cached_property
    def magnitudes(self) -> Array:
        """Shape (N, bands): a non-detection is at its band's limit, an unobserved band is NaN."""
        magnitudes = self._unmasked_magnitudes.copy()
        np.copyto(magnitudes, np.array(self.photometry.mag_limits)[:, None], where=self._undetected)
        np.putmask(magnitudes, self._unobserved, np.nan)
        return magnitudes.T

    @cached_property
    def detections(self) -> Array:
        """Shape (N, bands): the magnitudes that were really measured, and NaN for all else."""
        return np.where(self._unobserved | self._undetected, np.nan, self._unmasked_magnitudes).T

    @cached_property
    def stated_magnitudes(self) -> Array:
        """Shape (N, bands): magnitudes however absurd; +inf if undetected, NaN for a sentinel."""
        magnitudes = self._unmasked_magnitudes.copy()
        np.putmask(magnitudes, self._absent, np.nan)
        np.putmask(magnitudes, self._marked_undetected, np.inf)
        magnitudes[:, self.lacks_ebv] = np.nan
        return magnitudes.T

    @cached_property
    @_quietly
    def magnitude_errors(self) -> Array:
        """Shape (N, err_bands): NaN for a non-detection, and where there is no usable error."""
        errors = self._sigmas.astype(np.float64)
        if self._zero_point is not None:
            errors = 2.5 / np.log(10) * errors / self._bands[: len(errors)]
        detected = np.isfinite(self.stated_magnitudes.T[: len(errors)])
        return np.where(detected & np.isfinite(errors), errors, np.nan).T

    @cached_property
    def extras(self) -> Array:
        """Shape (N, extra_columns): NaN where there is no value."""
        first = self._n_bands + len(self.photometry.err_bands)
        extras = _single(self.raw.T[first : len(self.photometry.inputs)])
        absent = ~np.isfinite(extras) | _matches(extras, self.photometry.nonobserved_val)
        return np.where(absent, np.nan, extras.astype(np.float64)).T

    @cached_property
    def flags(self) -> Array:
        """Shape (N,): the bits `UNOBSERVED_BAND` and `NO_USABLE_BAND`."""
        gaps = self._unobserved.any(axis=0)
        if self.photometry.extra_columns:
            gaps |= np.isnan(self.extras).any(axis=1)
        return combine_flags(
            {Flags.UNOBSERVED_BAND: gaps, Flags.NO_USABLE_BAND: self._unobserved.all(axis=0)}
        )

    @cached_property
    def lacks_ebv(self) -> Array:
        """Shape (N,): whether a galaxy cannot be dereddened. All its bands count as unobserved."""
        if not self.photometry.ebv_col:
            return np.zeros(len(self), bool)
        ebv = _single(self.raw[:, -1])
        return ~((ebv >= LEAST_EBV) & (ebv <= MOST_EBV))

    @property
    def raw_bands(self) -> Array:
        """Shape (N, bands), float32: the catalogue's values, sentinels and all."""
        return self._bands.T

    # The private arrays have shape (columns, N): numpy is several times faster along a long axis.

    @cached_property
    def _columns(self) -> Array:
        return _single(self.raw.T)

    @property
    def _bands(self) -> Array:
        return self._columns[: self._n_bands]

    @property
    def _errors(self) -> Array:
        return self._columns[self._n_bands : self._n_bands + len(self.photometry.err_bands)]

    @cached_property
    def _extinction(self) -> Array:
        ebv = np.where(self.lacks_ebv, np.float32(np.nan), self._columns[-1])
        return np.asarray(_single(self.photometry.band_a_env)[:, None] * ebv)

    @cached_property
    def _brightening(self) -> Array:
        return np.asarray(np.exp(self._extinction * LOG_FLUX_PER_MAGNITUDE))

    def _dereddened(self, fluxes: Array) -> Array:
        return fluxes * self._brightening if self.photometry.ebv_col else fluxes

    @property
    def _inverse_variances(self) -> list[int]:
        names = self.photometry.inverse_variances or ()
        return [k for k, name in enumerate(self.photometry.err_bands) if name in names]

    @cached_property
    @_quietly
    def _sigmas(self) -> Array:
        """Standard deviations in the catalogue's own unit, NaN unless finite and above zero."""
        sigmas = self._errors.copy()
        for k in self._inverse_variances:
            sigmas[k] = 1 / np.sqrt(sigmas[k])
        np.putmask(sigmas, (sigmas <= 0) | (sigmas == np.inf), np.nan)
        return sigmas

    @cached_property
    def _marked_undetected(self) -> Array:
        mark = self.photometry.nondetect_val
        # 99 is a sentinel among magnitudes, but an ordinary flux unless it is repeated.
        is_ordinary = self._zero_point is not None and 0 < mark < np.inf
        if is_ordinary and not _among(_single(mark), self.photometry.sentinels).any():
            return np.zeros(self._bands.shape, bool)
        return _matches(self._bands, mark)

    @cached_property
    @_quietly
    def _unmasked_magnitudes(self) -> Array:
        """The magnitude of every value, sentinels too; +inf for a flux of zero or less."""
        if self._zero_point is None:
            magnitudes = self._bands.astype(np.float64)
        else:
            fluxes = np.maximum(self._bands, 0, dtype=np.float64)
            magnitudes = self._zero_point - 2.5 * np.log10(fluxes)
        return magnitudes - self._extinction if self.photometry.ebv_col else magnitudes

    @property
    def _undetected(self) -> Array:
        if self._zero_point is None:
            return self._marked_undetected
        faintest = self._medians + self.photometry.vetting.magnitude_reach  # next to no flux
        too_faint = (self._bands <= 0) | (self._unmasked_magnitudes >= faintest)
        return np.asarray(self._marked_undetected | too_faint)

    @cached_property
    def _absent(self) -> Array:
        """Where a band holds a sentinel, declared or not."""
        photometry, bands = self.photometry, self._bands
        codes = [photometry.nonobserved_val, *photometry.sentinels]
        absent = ~np.isfinite(bands)
        if self._zero_point is not None:
            codes += [-code for code in photometry.vetting.codes]
            absent |= bands < _single(-photometry.vetting.negative_reach * self._median_fluxes)
            absent |= self._uncovered()
        return absent | _among(bands, codes)

    def _uncovered(self) -> Array:
        """Fluxes of exactly 0 with no usable error, and fluxes of no weight."""
        uncovered: Array = self._bands == 0
        if self.photometry.err_bands and uncovered.any():
            sigmas = self._sigmas
            absurd = (sigmas >= self._brightest_fluxes) | np.isnan(sigmas)
            uncovered &= absurd | _among(sigmas, self.photometry.vetting.codes)
        for k in self._inverse_variances:
            uncovered[k] |= self._errors[k] == 0
        return uncovered

    @cached_property
    def _unobserved(self) -> Array:
        bands, reach = self._bands, self.photometry.vetting.magnitude_reach
        if self._zero_point is None:
            low, high = _single(self._medians - reach), _single(self._medians + reach)
            absurd = (bands <= low) | (bands >= high)
        else:
            absurd = bands >= self._brightest_fluxes
        return np.asarray(((self._absent | absurd) & ~self._marked_undetected) | self.lacks_ebv)

    @property
    def _median_fluxes(self) -> Array:
        """Shape (bands, 1), in the catalogue's unit."""
        return np.asarray(10 ** (0.4 * ((self._zero_point or 0) - self._medians)))

    @property
    def _brightest_fluxes(self) -> Array:
        return _single(self._median_fluxes * 10 ** (0.4 * self.photometry.vetting.magnitude_reach))


def _flux_of(magnitudes: Array | float) -> Array:
    return np.asarray(np.exp((UNIT_FLUX_MAGNITUDE - magnitudes) * LOG_FLUX_PER_MAGNITUDE))


@_quietly
def _single(values: Any) -> Array:
    return np.ascontiguousarray(values, np.float32)


def _among(values: Array, codes: Sequence[float]) -> Array:
    found = np.zeros(values.shape, bool)
    for code in _single(codes):  # numpy.isin does the same, but is slow to start
        found |= values == code
    return found


def _matches(values: Array, sentinel: float) -> Array:
    return np.asarray(np.isnan(values) if np.isnan(sentinel) else values == _single(sentinel))
