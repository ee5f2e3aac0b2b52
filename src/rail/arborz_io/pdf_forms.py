"""The forms in which PDFs are stored: three of qp's representations, or none at all.

qp takes seconds to import, so files are written without it. Tests compare them with its own.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from arborz.errors import ArborZError
from arborz.grid import Grid

Columns = dict[str, NDArray[Any]]
Tables = dict[str, Columns]  # qp's groups: "data" holds the PDFs, "ancil" a value a galaxy

FORMS = ("interp", "packed_interp", "quant", "points")
MIN_QUANTILES = 8
MAX_QUANTILES = 128  # more would tie in float32
TAIL_CROWDING = 4.0
PACKING = 1  # qp's log_from_rowmax; linear packing would round the tails to zero
LOG_FLOOR = -6.0
AD_HOC = 0  # of RAIL's DistributionType


class NoPdfsError(ArborZError, AttributeError):
    """PDFs are asked of the form `points`. It is an AttributeError so that `hasattr` works."""

    def __init__(self, name: str = "the estimator's output") -> None:
        super().__init__(
            f"{name} holds point estimates and no PDFs; read them as a table of columns, or "
            "estimate again with an output_form (--output-form) other than points"
        )


class PointEstimatesWithoutPdfs(dict[str, NDArray[Any]]):
    """The columns of the form `points`. Where they are taken for a qp Ensemble, they say so."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("_") else NoPdfsError()


def refuse_points(source: Any, name: str) -> None:
    """Raise `NoPdfsError` if `source`, a path or data, is an output of the form `points`."""
    if isinstance(source, str) and h5py.is_hdf5(source):
        with suppress(OSError), h5py.File(source, "r") as file:  # its reader reports any damage
            source = PointEstimatesWithoutPdfs() if "zmode" in file else None
    if isinstance(source, PointEstimatesWithoutPdfs):
        raise NoPdfsError(name)


def row_columns(rows: range, ids: NDArray[Any] | None, z: NDArray[Any] | None) -> Columns:
    """Return the `ancil` columns that come from the catalogue, and RAIL's kind of PDF."""
    columns = {"id": np.arange(rows.start, rows.stop) if ids is None else ids}
    if ids is None:
        columns["id_is_row_number"] = np.ones(len(rows), np.int8)
    if z is not None:
        columns["redshift"] = z
    return columns | {"distribution_type": np.full(len(rows), AD_HOC, np.int8)}


@dataclass(frozen=True)
class PdfForm:
    """How PDFs on `grid` become the rows of an output file.

    Attributes
    ----------
    name : str
        One of `FORMS`.
    grid : Grid
        The redshifts of the densities.
    n_quantiles : int
        How many quantiles the form `quant` keeps.
    """

    name: str
    grid: Grid
    n_quantiles: int

    def __post_init__(self) -> None:
        if self.name not in FORMS:
            raise ArborZError(f"output_form must be one of {', '.join(FORMS)}, not {self.name!r}")
        if not MIN_QUANTILES <= self.n_quantiles <= MAX_QUANTILES:
            raise ArborZError(
                f"n_quantiles must lie between {MIN_QUANTILES} and {MAX_QUANTILES}, "
                f"not {self.n_quantiles}"
            )

    @property
    def has_pdfs(self) -> bool:
        """Whether the form keeps more than point estimates."""
        return self.name != "points"

    @property
    def levels(self) -> NDArray[np.float64]:
        """The quantiles that `quant` keeps, from 0 to 1.

        They crowd into the tails. Between even levels, qp would draw a straight line from a narrow
        peak far across the grid, and so add several times the PDF's true area.
        """
        spread = np.tanh(np.linspace(-TAIL_CROWDING, TAIL_CROWDING, self.n_quantiles))
        return np.asarray((spread - spread[0]) / np.ptp(spread))

    def encode(self, pdf: NDArray[np.float32]) -> Columns:
        """Turn (N, nzbins) densities into the columns of qp's "data" group."""
        if self.name == "interp":
            return {"yvals": pdf}
        if self.name == "packed_interp":
            from arborz.pdfs.packing import pack

            packed, peaks = pack(pdf, LOG_FLOOR)
            return {"ypacked": packed, "ymax": peaks[:, None]}
        if self.name == "quant":
            from arborz.pdfs.summaries import quantiles

            return {"locs": quantiles(pdf, self.grid, self.levels).astype(np.float32)}
        return {}

    def metadata(self) -> Columns:
        """Return qp's "meta" group, as its files hold it."""
        points = {"xvals": self.grid.points}
        settings: dict[str, Any] = {
            "interp": points,
            "packed_interp": points | {"packing_type": PACKING, "log_floor": LOG_FLOOR},
            "quant": {
                "quants": self.levels,
                "pdf_constructor_name": b"piecewise_linear",
                "ensure_extent": True,
            },
        }
        entries = {"pdf_name": self.name.encode(), "pdf_version": 0, **settings[self.name]}
        return {name: np.array([value]) for name, value in entries.items()}

    def assemble(self, tables: Tables) -> Any:
        """Return a qp Ensemble, or for `points` a dict of columns."""
        import qp
        from qp.utils.array import decode_strings

        ancil = decode_strings(tables["ancil"])
        if not self.has_pdfs:
            return PointEstimatesWithoutPdfs(ancil)
        settings: dict[str, dict[str, Any]] = {
            # The PDFs are normalised already, and qp would make them float64 to do it again.
            "interp": {"xvals": self.grid.points, "norm": False, "warn": False},
            "packed_interp": {
                "xvals": self.grid.points,
                "packing_type": PACKING,
                "log_floor": LOG_FLOOR,
            },
            "quant": {"quants": self.levels},
        }
        return qp.create(self.name, settings[self.name] | tables["data"], ancil=ancil)
