"""Finding the rows of a training set that are one galaxy.

A second spectrum repeats the photometry, and a second measurement repeats the redshift. In a large
or rounded set, different galaxies do both by chance. So each search also counts control pairs,
which cannot be repeats, and keeps its pairs only where they far outnumber those.
"""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy

from arborz.engine.arrays import Array
from arborz.training.likeness import N_DISTANCES, Likeness

log = logging.getLogger("arborz")

CHANCE_SHARE = 0.05  # of the pairs that are kept, at most
LEVEL_SHIFTS = (-4, -3, -2, -1, 1, 2, 3, 4)

REDSHIFT_CELL = 0.002  # in ln(1 + z): two spectra of one galaxy nearly always agree within half
# Controls from further away than this differ in colour. They can vouch only for a few rows.
CONTROL_REACH, FEW_ROWS = 0.025, 8
WINDOW = 24  # a row is compared with this many of the next fainter ones
SIZE_CLASSES = (5, 33, 257)  # chance pairs are closer where more rows share a redshift
PILOT_ROWS, PILOT_BLOCK = 20_000, 500

LARGE_GROUP = 10


def find_parents(
    detections: Array, z: Array, known_pairs: Array, errors: Array | None = None
) -> Array:
    """Number the galaxies behind the rows.

    Parameters
    ----------
    detections : ndarray of shape (N, bands)
        The magnitudes that were really measured, and NaN for all else.
    z : ndarray of shape (N,)
        The redshifts, as the catalogue gives them.
    known_pairs : ndarray of shape (2, pairs)
        Rows that the user has declared to be one galaxy; see `pairs_in_groups`.
    errors : ndarray of shape (N, bands) or (N, 0), optional
        The errors of the detections, and NaN where there is none.

    Returns
    -------
    ndarray of shape (N,)
        Each row's galaxy, numbered from 0 in order of first appearance.
    """
    detections, cells = detections.astype(np.float32), np.log1p(z) / REDSHIFT_CELL
    pairs, likeness = [known_pairs, _same_photometry(detections)], Likeness(detections, errors)
    # Equal redshifts, then near ones: of two staggered sets of cells, one holds both of a pair.
    for keys in z, np.floor(cells), np.floor(cells + 0.5):
        pairs.append(_similar_photometry(likeness, z, keys))
    first, second = np.hstack(pairs)
    graph = scipy.sparse.coo_array(
        (np.ones(len(first), bool), (first, second)), shape=(len(z), len(z))
    )
    return np.asarray(scipy.sparse.csgraph.connected_components(graph, directed=False)[1], np.intp)


def pairs_in_groups(groups: Array, z: Array) -> Array:
    """Link the rows that share a label in `groups`.

    A blank or NaN links nothing. Nor does a label such as -1 that many rows of all redshifts share.

    Returns
    -------
    ndarray of shape (2, pairs)
        Each labelled row, and the first row with its label.
    """
    labels, rows = _labelled(groups)
    _, first, group, sizes = np.unique(
        labels[rows], return_index=True, return_inverse=True, return_counts=True
    )
    offsets = z[rows] - (np.bincount(group, z[rows]) / sizes)[group]
    mixed = (sizes > LARGE_GROUP) & (np.bincount(group, offsets**2) / sizes > z.var() / 4)
    if mixed.any():
        log.warning(
            f"ignored {mixed.sum():,} of the groups, such as {labels[rows[first[mixed][0]]]}: "
            "their rows have too many different redshifts to be one galaxy"
        )
    return np.array([rows, rows[first[group]]])[:, ~mixed[group]]


def label_numbers(labels: Any) -> Array:
    """Number the different labels, which are numbers or text, from 0. A blank or NaN is -1."""
    values, rows = _labelled(np.asanyarray(labels))
    numbers = np.full(len(values), -1)
    numbers[rows] = np.unique(values[rows], return_inverse=True)[1]
    return numbers


def _labelled(groups: Array) -> tuple[Array, Array]:
    """The labels as numbers or plain text, and the rows that have one."""
    labels = np.ma.getdata(groups)
    if labels.dtype.kind not in "iuf":
        labels = np.array([_text(label) for label in labels.tolist()])
    blank = labels == "" if labels.dtype.kind == "U" else np.isnan(labels)
    return labels, np.flatnonzero(~(blank | np.ma.getmaskarray(groups)))


def _text(label: Any) -> str:
    text = (label.decode(errors="replace") if isinstance(label, bytes) else str(label)).strip()
    return "" if text in ("None", "nan", "<NA>") else text


def _same_photometry(detections: Array) -> Array:
    """Pairs of rows with equal magnitudes. The controls differ by a few places in one band."""
    seen = np.isfinite(detections)
    # A row's key is a random linear hash of its magnitudes' ranks, so a control's key is a sum.
    factors: Array = np.random.default_rng(0).integers(2**62, size=(len(seen.T),)) * 2 + 1
    keys = np.zeros(len(seen), np.int64)
    for band, factor in zip(detections.T, factors, strict=True):
        keys += np.unique(band, return_inverse=True)[1] * factor
    distinct, first, key_of_row, counts = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    if len(distinct) == len(keys):
        return np.empty((2, 0), np.intp)

    chance, factor_of_key = np.zeros(len(distinct)), factors[seen[first].argmax(axis=1)]
    for shift in LEVEL_SHIFTS:
        shifted = distinct + shift * factor_of_key
        at = np.searchsorted(distinct, shifted).clip(max=len(distinct) - 1)
        chance += (distinct[at] == shifted) * counts * counts[at] / (2 * len(LEVEL_SHIFTS))
    # The fewer bands a row has, the likelier is a chance match.
    n_seen = seen[first].sum(axis=1)
    found = np.bincount(n_seen, counts * (counts - 1) / 2)
    trusted = np.bincount(n_seen, chance) <= CHANCE_SHARE * found
    rows = np.flatnonzero((trusted[n_seen] & (n_seen > 1) & (counts > 1))[key_of_row])
    return np.array([rows, first[key_of_row[rows]]])


class _Lineup(NamedTuple):
    """Rows that share a key, with their controls. Each key's stand together, bright to faint."""

    rows: Array
    keys: Array
    sizes: Array
    """The number of rows that share the key, without the controls."""
    is_control: Array

    def part(self, places: Array) -> _Lineup:
        return _Lineup(*(column[places] for column in self))


def _similar_photometry(likeness: Likeness, z: Array, keys: Array) -> Array:
    """Pairs of rows that share a key, and whose magnitudes are closer than chance allows."""
    lineup = _line_up(likeness.brightness, z, keys)
    reach = np.full(len(SIZE_CLASSES) + 1, N_DISTANCES)
    # A sample of the lineup shows quickly how far to look, which in most sets is nowhere.
    blocks = np.arange(len(lineup.rows)) // PILOT_BLOCK
    pilot = lineup.part(blocks % (len(blocks) // PILOT_ROWS + 1) == 0)
    reach = _trusted_reach(likeness, pilot, reach)
    if len(pilot.rows) < len(blocks) and reach.any():
        reach = _trusted_reach(likeness, lineup, np.where(reach, N_DISTANCES, 0))
    lineup = lineup.part(~lineup.is_control)
    pairs = [np.empty((2, 0), np.intp)]
    for one, other, _ in _close_pairs(likeness, lineup, reach):
        pairs.append(np.array([lineup.rows[one], lineup.rows[other]]))
    return np.hstack(pairs)


def _line_up(brightness: Array, z: Array, keys: Array) -> _Lineup:
    """`keys` ascend with `z`. The controls of a key's n rows are the n rows next in redshift."""
    shuffled = np.random.default_rng(0).permutation(len(z))
    order = shuffled[np.argsort(keys[shuffled], kind="stable")]
    _, starts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
    control_starts = np.where(starts + 2 * sizes <= len(z), starts + sizes, starts - sizes)
    gaps = abs(z[order[(control_starts + sizes // 2).clip(0)]] - z[order[starts]])
    tested = (sizes > 1) & (control_starts >= 0) & ((gaps < CONTROL_REACH) | (sizes <= FEW_ROWS))
    starts, control_starts, sizes = starts[tested], control_starts[tested], sizes[tested]

    key = np.repeat(np.arange(len(sizes)), sizes)
    within = np.arange(len(key)) - (sizes.cumsum() - sizes)[key]
    rows = order[np.r_[starts[key] + within, control_starts[key] + within]]
    key, is_control = np.tile(key, 2), np.repeat([False, True], len(key))
    return _Lineup(rows, key, sizes[key], is_control).part(
        np.argsort(200.0 * key + brightness[rows])
    )


def _trusted_reach(likeness: Likeness, lineup: _Lineup, reach: Array) -> Array:
    """For each size class, the greatest distance up to `reach` at which chance pairs are few."""
    counts = np.zeros((2, len(reach), N_DISTANCES))
    first_cell = np.digitize(lineup.sizes, SIZE_CLASSES) * N_DISTANCES
    # The n rows make n (n - 1) / 2 pairs among themselves, and n * n with their controls.
    control_weights = (lineup.sizes - 1) / (2 * lineup.sizes)
    for one, other, distances in _close_pairs(likeness, lineup, reach):
        n_controls = lineup.is_control[one].astype(np.int8) + lineup.is_control[other]
        weights = n_controls == 0, (n_controls == 1) * control_weights[one]
        for count, weight in zip(counts, weights, strict=True):
            count += np.bincount(first_cell[one] + distances, weight, count.size).reshape(
                count.shape
            )
    found, chance = counts.cumsum(axis=2)
    own_weights = ~lineup.is_control * (lineup.sizes - 1) / 2
    totals = np.bincount(first_cell // N_DISTANCES, own_weights, len(reach))
    trusted = chance * _unrelated_shares(found, chance, totals) + 0.5 <= CHANCE_SHARE * found
    return np.asarray((trusted * np.arange(1, N_DISTANCES + 1)).max(axis=1))


def _unrelated_shares(found: Array, chance: Array, totals: Array) -> Array:
    """Shape (classes, 1): at most what share of the `totals` pairs with one key are not repeats.

    Where redshifts seldom agree by chance, it is small. Repeats are rare among the more distant
    half of the pairs, so that half tells it.
    """
    middle = (chance < totals[:, None] / 2).sum(axis=1, keepdims=True).clip(max=N_DISTANCES - 1)
    distant, expected = (
        np.maximum(totals[:, None] - np.take_along_axis(counts, middle, 1), 1)
        for counts in (found, chance)
    )
    return np.asarray(np.minimum((distant + 2 * np.sqrt(distant)) / expected, 1))


def _close_pairs(
    likeness: Likeness, lineup: _Lineup, reach: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """Batches of places in the lineup that share a key and are within reach, with distances."""
    reach = reach[np.digitize(lineup.sizes, SIZE_CLASSES)]
    places = np.flatnonzero(reach)
    rows, keys = likeness.of_rows(lineup.rows[places]), lineup.keys[places]
    for lag in range(1, WINDOW + 1):
        first = np.flatnonzero(keys[lag:] == keys[:-lag])
        if not len(first):
            return
        if 3 * len(first) < len(keys):  # few enough to be worth gathering
            distances = likeness.distances(rows.take(first, axis=1), rows.take(first + lag, axis=1))
        else:
            distances = likeness.distances(rows[:, :-lag], rows[:, lag:])[first]
        close = distances < reach[places[first]]
        yield places[first[close]], places[first[close] + lag], distances[close]
