"""HDF5: a dataset for each column (RAIL), one dataset of records (astropy), or a pandas store."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py

from .arrays import ArrayCatalogue, named_columns
from .base import Catalogue, choose_table, row_ranges
from .cells import Column

_PANDAS_PIECE_CELLS = 4_000_000


def open_hdf5(path: Path, groupname: str | None) -> Catalogue:
    """Open the table that `groupname` names, or the file's only one."""
    with ExitStack() as stack:
        file = stack.enter_context(h5py.File(path, "r"))
        tables = dict(_tables(file, ""))
        key = choose_table(str(path), tables, groupname)
        table = tables[key]
        if "pandas_type" not in table.attrs:
            if isinstance(table, h5py.Dataset):
                columns = [(name, table.fields(name)) for name in table.dtype.names]
            else:
                columns = [(name, node) for name, node in table.items() if _is_column(name, node)]
            return ArrayCatalogue(str(path), columns, stack.pop_all().close)
        n_rows = len(table["table" if "table" in table else _fixed_index_name(table)])
    return PandasStoreCatalogue(path, key, n_rows)


def _tables(group: h5py.Group, key: str) -> Iterator[tuple[str, Any]]:
    """Every table in or below the group, with its path."""
    if "pandas_type" in group.attrs:
        yield key, group
        return
    nodes = list(group.items())
    if any(_is_column(name, node) for name, node in nodes):
        yield key, group
    for name, node in nodes:
        below = f"{key}/{name}".lstrip("/")
        if isinstance(node, h5py.Group):
            yield from _tables(node, below)
        elif isinstance(node, h5py.Dataset) and node.dtype.names and node.ndim == 1:
            yield below, node


def _is_column(name: str, node: Any) -> bool:
    return (
        isinstance(node, h5py.Dataset)
        and node.ndim > 0
        and node.dtype.names is None
        and not name.endswith("__table_column_meta__")  # astropy's notes on a table
    )


def _fixed_index_name(frame: h5py.Group) -> str:
    return "axis1" if "axis1" in frame else "axis1_label0"


class PandasStoreCatalogue(Catalogue):
    """A DataFrame saved by `to_hdf`, in a layout that only pandas knows."""

    def __init__(self, path: Path, key: str, n_rows: int) -> None:
        self._path, self._key, self._n_rows = path, key, n_rows
        super().__init__(str(path), self._rows(0, 1))

    @property
    def n_rows(self) -> int:
        return self._n_rows

    def _rows(self, first: int, last: int) -> dict[str, Column]:
        import pandas as pd

        return dict(named_columns(pd.read_hdf(self._path, self._key, start=first, stop=last)))

    def _pieces(
        self, names: Sequence[str], start: int, stop: int | None
    ) -> Iterator[dict[str, Column]]:
        size = max(_PANDAS_PIECE_CELLS // len(self.columns), 1)
        for first, last in row_ranges(start, stop, self._n_rows, size):
            rows = self._rows(first, last)
            yield {name: rows[name] for name in names}
