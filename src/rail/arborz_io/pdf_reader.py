"""Reading anyone's qp file or Ensemble, a block of rows at a time."""

import importlib
import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import qp
from qp.parameterizations.packed_interp.packing_utils import PackingType, unpack_array
from rail.core.data import DataHandle

from arborz.engine.arrays import Array
from arborz.errors import ArborZError
from arborz.evaluation import metrics
from arborz.evaluation.sources import Block, interpolate
from rail.arborz_io.handles import path_of
from rail.arborz_io.pdf_forms import refuse_points

# qp takes a few milliseconds to build an Ensemble, so its blocks are larger than the cache.
QP_BLOCK_FACTOR = 10
# Another estimator may have a column called flags too, but not beside all of these.
ARBORZ_COLUMNS = {"flags", "odds", "p_peak", "sigma68"}


class QpPdfs:
    """PDFs in any of qp's representations, as a `PdfSource`.

    Parameters
    ----------
    label : str
        What to call them in a message.
    tables : mapping
        qp's three tables (meta, data, ancil), whose columns are arrays or HDF5 datasets.
    """

    def __init__(self, label: str, tables: Mapping[str, Any]) -> None:
        self.label = label
        if "meta" not in tables or "pdf_name" not in tables["meta"] or not tables.get("data"):
            raise ArborZError(f"{label} holds no qp PDFs")
        self._meta = {name: np.asarray(column) for name, column in tables["meta"].items()}
        self._data = dict(tables["data"])
        self.ancil = dict(tables.get("ancil") or {})
        self.n_rows = len(next(iter(self._data.values())))
        self._form = self._meta["pdf_name"].astype(str).item()
        if self._form == "flexzboost":
            with suppress(ImportError):
                importlib.import_module("qp_flexzboost")  # teaches qp the representation
        if self._form not in qp.instance():
            raise ArborZError(
                f"{label} is in the representation {self._form!r}, which qp does not know: "
                "install and import the package that defines it"
            )

    @property
    def points(self) -> Array | None:
        """The redshifts at which the PDFs are tabulated, if they are."""
        xvals = self._meta.get("xvals")
        return None if xvals is None else np.ravel(xvals).astype(float)

    @property
    def bin_edges(self) -> Array | None:
        """The edges of the PDFs' bins, if they are histograms."""
        bins = self._meta.get("bins")
        return None if bins is None else np.ravel(bins).astype(float)

    @property
    def is_arborz(self) -> bool:
        """Whether one of ArborZ's estimators made the PDFs."""
        return self.ancil.keys() >= ARBORZ_COLUMNS

    def column(self, name: str, rows: slice = slice(None)) -> Array:
        """Return rows of an `ancil` column, which RAIL often stores as (N, 1)."""
        return np.ravel(self.ancil[name][rows])

    def flags(self, rows: Array) -> Array | None:
        """Return ArborZ's flags for `rows`, which ascend, or None if the PDFs have none."""
        return (
            np.ravel(_take(self.ancil["flags"], rows)).astype(np.int32) if self.is_arborz else None
        )

    def blocks(self, points: Array, rows: Array) -> Iterator[Block]:
        """Yield the PDFs of `rows`, which ascend, at the redshifts `points`."""
        factor = 1 if self._form in ("interp", "packed_interp", "mixmod") else QP_BLOCK_FACTOR
        p_peak = self.ancil.get("p_peak")
        for block in metrics.pdf_blocks(len(rows), len(points), factor):
            try:
                pdf = self._evaluate(rows[block], points)
                peak = None if p_peak is None else np.ravel(_take(p_peak, rows[block]))
            except (OSError, ValueError, TypeError, KeyError) as error:
                reason = str(error).partition("\n")[0]
                raise ArborZError(f"cannot read the PDFs of {self.label}: {reason}") from error
            yield Block(pdf, peak)

    def _evaluate(self, rows: Array, points: Array) -> Array:
        data = {name: _take(column, rows) for name, column in self._data.items()}
        tabulated_at = self.points
        # For these forms Ensemble.pdf() gives the same values, but many times more slowly.
        if self._form == "mixmod":
            return _mixture(data, points)
        if self._form == "interp" and tabulated_at is not None:
            return interpolate(tabulated_at, data["yvals"], points)
        if self._form == "packed_interp" and tabulated_at is not None:
            return interpolate(tabulated_at, _unpacked(self._meta, data), points)
        ensemble = qp.from_tables({"meta": self._meta, "data": data})
        return np.reshape(ensemble.pdf(points), (len(rows), len(points)))


def _take(column: Any, rows: Array) -> Array:
    """Read ascending rows in short runs: HDF5 picks single rows slowly, and a file may be vast."""
    run_length = max(metrics.BLOCK_VALUES // math.prod(column.shape[1:]), 1)
    runs = np.split(rows, np.flatnonzero(np.diff((rows - rows[0]) // run_length)) + 1)
    parts = [np.asarray(column[run[0] : run[-1] + 1])[run - run[0]] for run in runs]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _unpacked(meta: Mapping[str, Array], data: Mapping[str, Array]) -> Array:
    """qp unpacks each of the 256 bytes once, and the rest are looked up."""
    packing, floor = PackingType(meta["packing_type"].item()), meta["log_floor"].item()
    densities = unpack_array(packing, np.arange(256), row_max=1.0, log_floor=floor)
    return np.asarray(densities.take(data["ypacked"]) * data["ymax"].reshape(-1, 1))


def _mixture(data: Mapping[str, Array], points: Array) -> Array:
    means, stds, weights = (np.c_[data[name]].T[..., None] for name in ("means", "stds", "weights"))
    pdf = np.zeros((means.shape[1], len(points)))
    with np.errstate(divide="ignore", invalid="ignore"):
        for mean, std, share in zip(means, stds, weights / weights.sum(axis=0), strict=True):
            gaussian = np.exp(-0.5 * ((points - mean) / std) ** 2) / (np.sqrt(2 * np.pi) * std)
            pdf += np.where(share > 0, share * gaussian, 0)  # an unused component may be all zeros
    return pdf


@contextmanager
def open_pdfs(source: Any, name: str) -> Iterator[QpPdfs]:
    """Open a path, a qp Ensemble or a RAIL handle. Only HDF5 can be read in pieces."""
    path = path_of(source)
    if path is None:
        ensemble = source.data if isinstance(source, DataHandle) else source
        refuse_points(ensemble, name)
        if not isinstance(ensemble, qp.Ensemble):
            raise ArborZError(f"{name} is neither a qp Ensemble nor a qp file that exists")
        yield QpPdfs(name, ensemble.build_tables())
        return
    if not Path(path).exists() and Path(path).suffix != ".pq":  # qp's Parquet is three files
        raise ArborZError(f"{path} does not exist")
    refuse_points(path, path)
    with ExitStack() as stack:
        try:
            if h5py.is_hdf5(path):
                tables = stack.enter_context(h5py.File(path, "r"))
            else:
                tables = qp.read(path).build_tables()
        except Exception as error:  # tables_io raises whatever the format's own reader does
            raise ArborZError(f"{path} is not a readable qp file") from error
        yield QpPdfs(path, tables)
