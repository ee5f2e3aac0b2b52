"""HDF5: a dataset for each column (RAIL), one dataset of records (astropy), or a pandas store."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py

from .arrays import ArrayCatalogue
from .base import Catalogue, choose_table
from .pandas_store import pandas_columns


def open_hdf5(path: Path, groupname: str | None) -> Catalogue:
    """Open the table that `groupname` names, or the file's only one."""
    with ExitStack() as stack:
        file = stack.enter_context(h5py.File(path, "r"))
        tables = dict(_tables(file, ""))
        table = tables[choose_table(str(path), tables, groupname)]
        if "pandas_type" in table.attrs:
            columns = pandas_columns(table)
        elif isinstance(table, h5py.Dataset):
            columns = [(name, table.fields(name)) for name in table.dtype.names]
        else:
            columns = [(name, node) for name, node in table.items() if _is_column(name, node)]
        return ArrayCatalogue(str(path), columns, stack.pop_all().close)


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
