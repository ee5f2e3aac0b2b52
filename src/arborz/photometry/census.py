"""A running count of what a catalogue holds, to catch one that is not what the model expects."""

from collections import Counter
from copy import deepcopy
from itertools import pairwise
from typing import Self

import numpy as np

from arborz.engine.arrays import Array
from arborz.errors import ArborZError
from arborz.flags import OUT_OF_TRAINING, Flags
from arborz.photometry.colour_offsets import ColourOffsets
from arborz.photometry.columns import Photometry
from arborz.photometry.measurements import NO_EBV, Measurements
from arborz.photometry.sentinel_count import SentinelCount
from arborz.photometry.unit_check import UnitCheck

# A fault must show in this many different values: an undeclared sentinel is one, repeated.
MIN_EXAMPLES = 10
# Before the end of a table, only a fault in nearly all of this many rows is sure.
EARLY_ROWS = 100_000
# A large table is judged on every 64th row, and those are inspected many at a time.
MAX_STRIDE, BATCH_ROWS = 64, 5000
WILD_COLOUR = 3.0
LIKE_MAGNITUDES = "the bands look like magnitudes, but are read as fluxes"
NOTABLE_UNCOVERED_SHARE = 0.1
RETRAIN = (
    f"Over {NOTABLE_UNCOVERED_SHARE:.0%} of these galaxies are unlike any in the training set. "
    "Retrain with their catalogue as target_sample (--target-sample, or target in fit), and the "
    "joint method fills the gaps with copies of the training galaxies."
)


class Census:
    """`add` each chunk, `check` as you go, and show the `summary` at the end.

    The censuses of a table's parts add up with `+`.

    Parameters
    ----------
    photometry
        That of the model, as it reads this catalogue.
    """

    def __init__(self, photometry: Photometry) -> None:
        self.photometry = photometry
        self.colour_names = [f"{blue} - {red}" for blue, red in pairwise(photometry.bands)]
        self.n_rows = self.n_without_ebv = 0
        self.rows_by_flags = np.zeros(2 * max(Flags), np.int64)
        self.offsets = None if photometry.locus is None else ColourOffsets(photometry.locus)
        # For each possible fault: the rows that could show it, those that do, and their values.
        self.judged: Counter[str] = Counter()
        self.faulty: Counter[str] = Counter()
        self.examples: dict[str, set[float]] = {}
        self.sentinels, self.units = SentinelCount(), UnitCheck(photometry)
        self._waiting: dict[int, list[Array]] = {}  # by stride

    def add(self, X: Array | Measurements, flags: Array) -> None:
        """Count a chunk of rows, and the flags that the model gave them."""
        self.rows_by_flags += np.bincount(flags, minlength=len(self.rows_by_flags))
        wanted = 1 + self.n_rows // 10_000 + len(X) // 50_000
        stride = min(2 ** (wanted.bit_length() - 1), MAX_STRIDE)
        self.n_rows += len(X)
        galaxies = self.photometry.measure(X)
        self.n_without_ebv += int(np.count_nonzero(galaxies.lacks_ebv))
        waiting = self._waiting.setdefault(stride, [])
        waiting.append(galaxies.raw[::stride].copy())
        if stride == 1 or sum(map(len, waiting)) >= BATCH_ROWS:
            self._catch_up()

    def __add__(self, other: Self) -> Self:
        both = deepcopy(self)
        both.n_rows += other.n_rows
        both.n_without_ebv += other.n_without_ebv
        both.rows_by_flags += other.rows_by_flags
        if both.offsets and other.offsets:
            both.offsets += other.offsets
        both.judged += other.judged
        both.faulty += other.faulty
        both.sentinels += other.sentinels
        both.units += other.units
        for stride, samples in other._waiting.items():
            both._waiting.setdefault(stride, []).extend(samples)
        for fault, values in other.examples.items():
            both.examples.setdefault(fault, set()).update(values)
        return both

    def check(self, name: str, final: bool = True) -> None:
        """Raise if the table is plainly not of the kind that the model was trained on.

        Parameters
        ----------
        name
            The table's name, for the message.
        final
            Whether all of its rows have been added. A table may be sorted, so only then is its
            median magnitude judged.
        """
        if final:
            self._catch_up()
        share, least_rows = (0.5, 0) if final else (0.99, EARLY_ROWS)
        if self.n_without_ebv > max(share * self.n_rows, least_rows, MIN_EXAMPLES):
            raise ArborZError(f"in most rows of {name}, {self.photometry.ebv_col} {NO_EBV}")
        faults = [
            fault
            for fault, count in self.faulty.items()
            if count > max(share * self.judged[fault], least_rows)
            and len(self.examples[fault]) >= MIN_EXAMPLES
        ]
        unit_fault = self.units.fault() if final or faults else None
        if LIKE_MAGNITUDES in faults:
            reason = f"in most rows, {LIKE_MAGNITUDES}"
        elif unit_fault:
            reason = unit_fault
        elif faults:
            reason = f"in most rows, {faults[0]}"
        else:
            return
        raise ArborZError(f"{name} is not what the model was trained on: {reason}")

    def summary(self) -> list[str]:
        """Lines that count the flags, and then the `warnings`."""
        values = np.arange(len(self.rows_by_flags))
        counts = {"no flag": self.rows_by_flags[0]}
        counts |= {str(flag.name): self.rows_by_flags[values & flag > 0].sum() for flag in Flags}
        lines = [f"{self.n_rows:,} galaxies:"]
        lines += [f"  {n:>13,} {n / self.n_rows:7.2%}  {name}" for name, n in counts.items() if n]
        return lines + self.warnings()

    def warnings(self) -> list[str]:
        """Lines on undeclared sentinels, galaxies with no E(B-V), and colour offsets."""
        self._catch_up()
        lines = self.sentinels.summary()
        if self.n_without_ebv:
            lines.append(
                f"In {self.n_without_ebv:,} rows, {self.photometry.ebv_col} {NO_EBV}. They cannot "
                "be dereddened, and so have the flag NO_USABLE_BAND."
            )
        if offsets := self.colour_offsets():
            listing = ", ".join(f"{name} by {offset:+.2f}" for name, offset in offsets.items())
            lines.append(
                f"Colours are offset from the training set's at equal magnitude: {listing}. A "
                "spectroscopic selection can do that; so can other zero points or dereddening."
            )
        return lines

    def is_much_uncovered(self) -> bool:
        """Whether so many rows are outside the training set that `RETRAIN` is good advice."""
        values = np.arange(len(self.rows_by_flags))
        n_outside = self.rows_by_flags[values & OUT_OF_TRAINING > 0].sum()
        return bool(n_outside > max(NOTABLE_UNCOVERED_SHARE * self.n_rows, MIN_EXAMPLES))

    def colour_offsets(self) -> dict[str, float]:
        """The median offset from the training set of each colour that noise cannot explain."""
        self._catch_up()
        notable = self.offsets.notable() if self.offsets else {}
        return {self.colour_names[colour]: offset for colour, offset in notable.items()}

    def _catch_up(self) -> None:
        for stride, samples in self._waiting.items():
            self._inspect(self.photometry.measure(np.concatenate(samples)), stride)
        self._waiting = {}

    def _inspect(self, galaxies: Measurements, weight: int) -> None:
        self.sentinels.add(galaxies, weight)
        self.units.add(galaxies, weight)
        photometry, locus = self.photometry, self.photometry.locus
        measured, detections = galaxies.stated_magnitudes, galaxies.detections
        in_fluxes = photometry.flux_zero_point is not None
        advice = "check the fluxes' unit or zero point" if in_fluxes else "are they fluxes?"
        for k, band in enumerate(photometry.bands):
            fault = f"{band} is far from magnitude {photometry.medians[k]:.0f}; {advice}"
            self._count(fault, measured[:, k], np.isnan(detections[:, k]), weight)
        if locus is None or self.offsets is None or not self.colour_names:
            return

        residuals = locus.residuals(galaxies)
        self.offsets.add(galaxies, residuals, weight)
        # A band that is lost in its noise gives wild colours, but as many fluxes below zero. So a
        # galaxy with no magnitude in a band counts as sound.
        blank = ~np.isfinite(measured) & np.isfinite(detections[:, [photometry.ref_index]])
        residuals = np.where(blank[:, 1:] | blank[:, :-1], 0, residuals)
        for name, residual in zip(self.colour_names, residuals.T, strict=True):
            fault = f"{name} is over {WILD_COLOUR:g} magnitudes from the usual colour; {advice}"
            self._count(fault, residual, np.abs(residual) > WILD_COLOUR, weight)
        if in_fluxes:
            # Magnitudes that are read as fluxes come out with next to no colour.
            raw = galaxies.raw_bands
            like_magnitudes = ~(np.abs(raw - photometry.medians) > 6) | np.isnan(detections)
            span = np.fmax.reduce(detections, axis=1) - np.fmin.reduce(detections, axis=1)
            self._count(LIKE_MAGNITUDES, span, like_magnitudes.all(axis=1) & (span < 0.35), weight)

    def _count(self, fault: str, values: Array, faulty: Array, weight: int) -> None:
        judged = np.isfinite(values)
        self.judged[fault] += weight * int(judged.sum())
        if len(found := values[judged & faulty]):
            self.faulty[fault] += weight * len(found)
            examples = self.examples.setdefault(fault, set())
            if len(examples) < MIN_EXAMPLES:
                examples.update(np.unique(found)[:MIN_EXAMPLES].tolist())
