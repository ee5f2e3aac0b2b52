"""Collect an estimator's output chunk by chunk, in a qp file or in memory."""

from pathlib import Path

import numpy as np

from arborz.storage.hdf5_layout import Hdf5Layout, Writable
from rail.arborz_io.pdf_forms import Columns, PdfForm, Tables


class PdfArrays:
    """Room in memory for `n_rows` rows like those of `template`.

    Attributes
    ----------
    tables : dict
        The arrays, in qp's groups.
    """

    def __init__(self, template: Tables, n_rows: int) -> None:
        self.tables = {
            group: {name: np.empty((n_rows, *v.shape[1:]), v.dtype) for name, v in rows.items()}
            for group, rows in template.items()
        }

    def write_rows(self, start: int, rows: Tables) -> None:
        """Store `rows` as the rows from `start` on."""
        for group, columns in rows.items():
            for name, values in columns.items():
                self.tables[group][name][start : start + len(values)] = values


class PdfFile:
    """The layout of a qp file, or for the form `points` of a flat table.

    Parameters
    ----------
    form : PdfForm
        How the PDFs are stored.
    template : dict
        Some rows of the output, in qp's groups.
    n_rows : int
        The number of galaxies.
    metadata : dict, optional
        How the file was made, from `provenance.record`.
    """

    def __init__(
        self, form: PdfForm, template: Tables, n_rows: int, metadata: dict[str, str] | None = None
    ) -> None:
        self._is_flat = not form.has_pdfs
        meta = {} if self._is_flat else form.metadata()
        self._layout = Hdf5Layout(
            self._by_path(template), n_rows, self._by_path({"meta": meta}), metadata
        )

    def write_rows(self, file: Writable, start: int, rows: Tables) -> None:
        """Write `rows` as the rows from `start` on. Several processes may share the work."""
        self._layout.write_rows(file, start, self._by_path(rows))

    def finish(self, path: Path) -> None:
        """Make the file readable, once all rows are in it. One process does this."""
        with path.open("r+b") as file:
            self._layout.finish(file)

    def _by_path(self, tables: Tables) -> Columns:
        return {
            name if self._is_flat else f"{group}/{name}": values
            for group, columns in tables.items()
            for name, values in columns.items()
        }
