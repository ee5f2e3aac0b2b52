"""A target with its weights and any given bins: checked, sampled, and then streamed."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from arborz.engine.arrays import Array
from arborz.errors import require
from rail.arborz_io.catalogue import Catalogue
from rail.arborz_io.handles import is_unset
from rail.arborz_io.samples import CHUNK_ROWS, random_rows
from rail.arborz_io.tomography.bins import BinColumn
from rail.arborz_stages import mpi
from rail.arborz_stages.job import EstimationJob
from rail.arborz_stages.samples import MAX_ROWS

if TYPE_CHECKING:
    from arborz.pdfs.summaries import Estimates


class Part(NamedTuple):
    """Some consecutive galaxies of the target, from row `start` on.

    Attributes
    ----------
    start : int
        The first row.
    ids : ndarray
        Their IDs, or else their row numbers.
    estimates : Estimates
        Their PDFs.
    weights, bins : ndarray or None
        Their weights and their given bins, if the target has any.
    """

    start: int
    ids: Array
    estimates: Estimates
    weights: Array | None
    bins: Array | None


def on_first_rank(ranks: Any, work: Callable[[], Any]) -> Any:
    """Do some work in one process, and give every rank its result or its failure."""
    with mpi.together(ranks):
        result = work() if mpi.is_first(ranks) else None
    return result if ranks is None else ranks.bcast(result)


class Target:
    """Reads through the weights and the bins at once, so that a fault shows before any training.

    Parameters
    ----------
    catalogue : Catalogue
        The galaxies.
    weight_col : str or None
        Its column of weights.
    bins : Catalogue, optional
        Another classifier's table of their bins.
    ranks : MPI communicator, optional
        The processes that share the rows. All of them must make the target together.

    Attributes
    ----------
    total_weight : float
        That of all the galaxies.
    bin_column : BinColumn or None
        Where the given bins are.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        weight_col: str | None,
        bins: Catalogue | None = None,
        ranks: Any = None,
    ) -> None:
        self.catalogue, self._bins, self._ranks = catalogue, bins, ranks
        self._weight_col = None if is_unset(weight_col) else weight_col
        self.total_weight: float = on_first_rank(ranks, self._checked_weight)
        self.bin_column: BinColumn | None = on_first_rank(
            ranks, lambda: None if bins is None else BinColumn.find(bins, catalogue)
        )

    def sample(self, columns: list[str]) -> Array:
        """Return the columns of a random sample: the same rows as `SampleReader` draws."""
        return random_rows(self.catalogue, columns, MAX_ROWS)

    def sample_weights(self) -> Array | None:
        """Return the weights of that sample, if there are any."""
        return self.sample([self._weight_col]).ravel() if self._weight_col else None

    def sample_bins(self) -> Array | None:
        """Return the given bins of that sample, if there are any."""
        if self._bins is None or self.bin_column is None:
            return None
        return self.bin_column.from_zero(random_rows(self._bins, [self.bin_column.name], MAX_ROWS))

    def parts(self, job: EstimationJob, rows: range) -> Iterator[Part]:
        """Estimate some rows, a chunk at a time, with a job whose form is `interp`."""
        from arborz.pdfs.summaries import Estimates

        weights = bins = None
        for chunk, tables in job.results(rows):
            if chunk.start == rows.start:  # only now is the size of the job's chunks known
                size, column = chunk.end - chunk.start, self.bin_column
                if self._weight_col:
                    weights = _column(self.catalogue, self._weight_col, size, rows)
                if self._bins is not None and column is not None:
                    bins = map(column.from_zero, _column(self._bins, column.name, size, rows))
            yield Part(
                chunk.start,
                tables["ancil"]["id"],
                Estimates(tables["data"]["yvals"], tables["ancil"]),
                None if weights is None else next(weights),
                None if bins is None else next(bins),
            )

    def _checked_weight(self) -> float:
        catalogue, total = self.catalogue, 0.0
        catalogue.require_rows()
        if self._weight_col is None:
            return catalogue.n_rows
        subject = f"the weights in column {self._weight_col!r} of {catalogue.name}"
        for start, _, weights, _ in catalogue.chunks([self._weight_col], CHUNK_ROWS):
            is_bad = ~((weights >= 0) & (weights < np.inf)).ravel()
            require(
                not is_bad.any(),
                f"{subject} must be finite and not negative, but that of row "
                f"{start + is_bad.argmax():,} is {weights.flat[is_bad.argmax()]:g}",
            )
            total += weights.sum()
        require(total > 0, f"{subject} are all zero")
        return float(total)


def _column(catalogue: Catalogue, name: str, size: int, rows: range) -> Iterator[Array]:
    chunks = catalogue.chunks([name], size, None, rows.start, rows.stop)
    return (chunk.values.ravel() for chunk in chunks)
