"""The RAIL handle of an estimator's output, which reads the file only when asked."""

import os
import weakref
from pathlib import Path
from typing import Any

import h5py
import qp
from qp.utils.array import decode_strings
from rail.core.data import QPHandle

from rail.arborz_io.pdf_forms import PointEstimatesWithoutPdfs, refuse_points


class LazyPdfHandle(QPHandle):
    """A QPHandle whose `data` is read on first use.

    For the form `points`, `data` is a dict of columns, and the file is a flat table, which
    `tables_io.read` opens and `qp.read` does not.
    """

    _descriptor: int | None = None
    _has_pdfs = True

    def hold_file(self, written: Path, has_pdfs: bool = True) -> None:
        """Keep the finished file open, so that no other run to the same path can change it.

        Parameters
        ----------
        written : Path
            The file, before it is renamed to `path`.
        has_pdfs : bool
            If false, the next stage is handed the data, which say why qp cannot read them.
        """
        self._has_pdfs = has_pdfs
        self._descriptor = os.open(written, os.O_RDONLY)
        self._release = weakref.finalize(self, os.close, self._descriptor)

    @property
    def data(self) -> Any:
        """The whole output, in memory."""
        if self._descriptor is not None:
            with open(self._descriptor, "rb", closefd=False) as file:
                self.data = self._read(file)
        return self._data

    @data.setter
    def data(self, value: Any) -> None:
        self._data = value
        if self._descriptor is not None:
            self._release()
            self._descriptor = None

    @property
    def has_data(self) -> bool:
        """False while the next stage can stream the data from `path` instead."""
        if self._descriptor is None:
            return self._data is not None
        still_there = self.is_written and os.path.samestat(
            os.fstat(self._descriptor), Path(self.path).stat()
        )
        return not (still_there and self._has_pdfs)

    def __call__(self, **kwargs: Any) -> Any:
        """Return the whole output, from the file that this run wrote."""
        return self.read(**kwargs)

    def __getstate__(self) -> dict[str, Any]:
        """An open file cannot be pickled or copied, so its data go instead."""
        return {"_data": self.data} | vars(self) | {"_release": None}

    def size(self, **kwargs: Any) -> int:
        """Return the number of galaxies, without loading them."""
        if self.has_data:
            is_points = isinstance(self.data, dict)
            return len(self.data["id"]) if is_points else int(super().size(**kwargs))
        with h5py.File(self.path, "r") as file:
            columns = file.get("data", file)
            return len(next(iter(columns.values())))

    def iterator(self, **kwargs: Any) -> Any:
        """Return the PDFs in chunks, from the file unless they are loaded already."""
        refuse_points(self.data if self.has_data else str(self.path), str(self.path or self.tag))
        return super().iterator(**kwargs) if self.has_data else self._iterator(self.path, **kwargs)

    @classmethod
    def _read(cls, path: Any, **kwargs: Any) -> Any:
        # qp.read needs a name, which a held file may have lost.
        with h5py.File(path, "r") as file:
            if "meta" not in file:
                return PointEstimatesWithoutPdfs(decode_strings(_arrays(file)))
            tables = {name: _arrays(group) for name, group in file.items()}
        return qp.from_tables(tables, decode=True, ext="hdf5")

    @classmethod
    def _validate_data(cls, data: Any) -> None:
        if not isinstance(data, dict):
            super()._validate_data(data)


def _arrays(group: h5py.Group) -> dict[str, Any]:
    return {name: dataset[()] for name, dataset in group.items()}
