"""What every format shares: finding columns by name, and handing out their rows."""

import csv
import pickle
import re
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arborz.errors import ArborZError
from arborz.photometry.band_names import ID_COLUMNS, NO_COLUMN

from . import cells, units
from .cells import Column
from .chunks import Chunk, in_equal_chunks, joined

DEFAULT_GROUP = "photometry"
UNNAMED_INDEX = "index"
_VECTOR_ELEMENT = re.compile(r"(.+)\[(\d+)\]")
_ROWS_SAMPLED = 1000
_MAX_NAMES_SHOWN = 60
#: What h5py, pyarrow, astropy and the standard library raise for a damaged file.
_LIBRARY_ERRORS = (
    *(OSError, EOFError, LookupError, RuntimeError, SyntaxError, TypeError, ValueError),
    ImportError,  # astropy needs BeautifulSoup for HTML
    *(csv.Error, pickle.UnpicklingError, zipfile.BadZipFile, zlib.error, pa.ArrowException),
)


class Catalogue(ABC):
    """A table of galaxies. A format supplies `n_rows` and `_pieces`.

    Wherever a column is named, MAG[2] means the third element of the vector column MAG. Every
    table can be asked for `NO_COLUMN`, which reads as NaN.

    Attributes
    ----------
    name : str
        What messages call the table: its path, if it has one.
    columns : list of str
        The columns' names, in the table's order.
    """

    #: Text files do not say whether an ID is a number.
    _is_typed = True

    def __init__(self, name: str, columns: Iterable[str]) -> None:
        self.name = name
        self.columns = list(columns)
        self._vector_lengths: dict[str, int] = {}
        self._id_dtypes: dict[str, np.dtype[Any]] = {}
        self._own_dtypes: dict[str, np.dtype[Any]] = {}

    @property
    @abstractmethod
    def n_rows(self) -> int:
        """The number of galaxies."""

    @abstractmethod
    def _pieces(
        self, names: Sequence[str], start: int, stop: int | None
    ) -> Iterator[dict[str, Column]]:
        """Yield these rows of the columns in order, in pieces of any modest length."""

    def _stated_units(self) -> dict[str, str]:
        """The unit of each column for which the table gives one."""
        return {}

    def _may_be_vector(self, column: str) -> bool:
        return True

    def close(self) -> None:  # noqa: B027 (most formats hold nothing open)
        """Release the file."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def find(self, name: str) -> str | None:
        """The column called `name`, in another letter case if need be, or None."""
        matches = [column for column in self.columns if column == name] or [
            column for column in self.columns if column.casefold() == name.casefold()
        ]
        if len(matches) > 1:
            raise ArborZError(
                f"{self.name} has several columns called '{name}' ({listed(matches)}); "
                "rename all but one"
            )
        if not matches and (element := _VECTOR_ELEMENT.fullmatch(name)):
            vector = self.find(element[1])
            matches = self.elements(vector)[int(element[2]) :] if vector else []
        return matches[0] if matches else None

    def elements(self, column: str) -> list[str]:
        """The names of a vector column's elements, MAG[0], MAG[1] and so on; else nothing."""
        if column not in self.columns or not self._may_be_vector(column):
            return []
        if column not in self._vector_lengths:
            with naming_the_file(self.name, column):
                pieces = self._pieces([column], 0, _ROWS_SAMPLED)
                lengths = [cells.vector_length(piece[column]) for piece in pieces]
            self._vector_lengths[column] = max(lengths, default=0)
        return [f"{column}[{index}]" for index in range(self._vector_lengths[column])]

    def unit(self, column: str) -> str:
        """The unit that the table states for a column, if only in its name; else ""."""
        stored, _ = self._source(self.require([column])[0])
        return self._units.get(stored) or units.stated_in_name(stored)

    @cached_property
    def _units(self) -> dict[str, str]:
        with naming_the_file(self.name):
            return self._stated_units()

    def _source(self, column: str) -> tuple[str, int | None]:
        """The stored column that a name stands for, and the element if it is a vector's."""
        element = None if column in self.columns else _VECTOR_ELEMENT.fullmatch(column)
        return (element[1], int(element[2])) if element else (column, None)

    def require(self, names: Iterable[str]) -> list[str]:
        """The table's own spelling of each name; an error if any is missing."""
        names = list(names)
        found = {name: column for name in names if (column := self.find(name)) is not None}
        found.setdefault(NO_COLUMN, NO_COLUMN)
        # Band z must not stand in for a missing redshift Z.
        borrowed = [name for name, column in found.items() if column != name and column in names]
        missing = [name for name in names if name not in found or name in borrowed]
        if missing:
            raise ArborZError(
                f"{self.name} has no column {listed(missing)}; "
                f"its columns are {listed(self.columns)}"
            )
        return [found[name] for name in names]

    def require_rows(self) -> None:
        """Refuse an empty table."""
        if self.n_rows == 0:
            raise ArborZError(f"{self.name} has no rows")

    def id_column(self, given: str | None = None, preferred: str | None = None) -> str | None:
        """The column of IDs, or None if the table has none.

        Parameters
        ----------
        given : str, optional
            The column that the user named. It is an error if the table lacks it.
        preferred : str, optional
            A catalogue tag's ID column. It is used if present, ahead of the usual names.
        """
        if given:
            return self.require([given])[0]
        # The Legacy Surveys' OBJID starts again in each brick.
        usual = [name for name in ID_COLUMNS if name != "objid" or not self.find("brickid")]
        names = [preferred, *usual] if preferred else usual
        return next((found for name in names if (found := self.find(name))), None)

    def flux_zero_point(self, columns: Iterable[str]) -> float | None:
        """The AB magnitude of a flux of 1, if the file states a flux unit for these columns.

        Returns None if it states none. Columns in different units are an error.
        """
        stated = {name: self.unit(name) for name in self.require(columns)}
        zero_points = {unit: units.zero_point(unit) for unit in set(stated.values())}
        kinds = {
            zero_points[unit]: f"'{name}' is in {unit}"
            for name, unit in stated.items()
            if zero_points[unit] is not None or units.is_magnitude(unit)
        }
        if len(kinds) > 1:
            raise ArborZError(
                f"the bands of {self.name} must share one unit, but {' and '.join(kinds.values())}"
            )
        return next(iter(kinds), None)

    def id_dtype(self, column: str) -> np.dtype[Any]:
        """The type that holds every ID in the table exactly: int64, uint64 or UTF-8 bytes."""
        (column,) = self.require([column])
        if column not in self._id_dtypes:
            pieces = (piece[column] for piece in self._masked_pieces([column], 0, None))
            with naming_the_file(self.name, column):
                self._id_dtypes[column] = cells.id_dtype(pieces, self._is_typed)
        return self._id_dtypes[column]

    def own_dtypes(self, columns: Iterable[str]) -> dict[str, np.dtype[Any]]:
        """The types in which columns are carried: the table's own for numbers, else UTF-8 bytes.

        It may take a pass over the table, which the columns share.
        """
        columns = self.require(columns)
        new = [name for name in columns if name not in self._own_dtypes]
        searches = {name: cells.OwnType(self._is_typed) for name in new}
        for piece in self._masked_pieces(new, 0, None) if new else ():
            for name, search in searches.items():
                with naming_the_file(self.name, name):
                    search.add(self._cells(piece[name]))
            if all(search.settled is not None for search in searches.values()):
                break
        self._own_dtypes |= {name: search.dtype() for name, search in searches.items()}
        return {name: self._own_dtypes[name] for name in columns}

    def chunks(
        self,
        numeric_columns: Sequence[str],
        chunk_size: int,
        id_column: str | None = None,
        start: int = 0,
        stop: int | None = None,
        carried: Sequence[str] = (),
    ) -> Iterator[Chunk]:
        """Yield rows `start` to `stop` in order.

        Parameters
        ----------
        numeric_columns : sequence of str
            The columns that make up each chunk's `values`.
        chunk_size : int
            The rows in every chunk but the last.
        id_column : str, optional
            The column that gives each chunk's `ids`.
        start, stop : int, optional
            The first row, and the row after the last. By default all rows are read.
        carried : sequence of str, optional
            The columns that each chunk holds in their `own_dtypes`.
        """
        if chunk_size < 1:
            raise ArborZError(f"chunk_size must be at least 1, not {chunk_size}")
        pieces = self._converted(
            self.require(numeric_columns), id_column, start, stop, self.require(carried)
        )
        return in_equal_chunks(pieces, chunk_size)

    def read(self, numeric_columns: Sequence[str]) -> NDArray[np.float64]:
        """All rows of these columns, as (rows, columns)."""
        names = self.require(numeric_columns)
        pieces = list(self._converted(names, None, 0, None))
        return joined(pieces).values if pieces else np.empty((0, len(names)))

    def read_ids(self, column: str) -> NDArray[Any]:
        """All rows of a column that may hold text, or integers too long for a float."""
        (rows,) = self.chunks([], self.n_rows, column)
        return np.asarray(rows.ids)

    def _converted(
        self,
        names: list[str],
        id_column: str | None,
        start: int,
        stop: int | None,
        carried: Sequence[str] = (),
    ) -> Iterator[Chunk]:
        id_names = self.require([id_column] if id_column else [])
        for name in names:
            if len(elements := self.elements(name)) > 1:
                raise ArborZError(
                    f"column '{name}' of {self.name} is a vector: each row holds "
                    f"{len(elements)} values. Name them as {listed(elements)}"
                )
        needed = [name for name in (*names, *id_names, *carried) if name != NO_COLUMN]
        needed = needed or self.columns[:1]
        own_dtypes = self.own_dtypes(carried)
        for piece in self._masked_pieces(needed, start, stop):
            # Columns are written here, and read by the models, one at a time.
            values = np.empty((len(piece[needed[0]]), len(names)), order="F")
            ids, own = None, {}
            try:
                for position, name in enumerate(names):
                    is_blank = name == NO_COLUMN
                    values[:, position] = np.nan if is_blank else self._numbers(piece[name], start)
                for name in id_names:
                    ids = cells.as_ids(piece[name], self.id_dtype(name))
                for name, dtype in own_dtypes.items():
                    own[name] = self._in_own_dtype(piece[name], dtype, start)
            except _LIBRARY_ERRORS:
                with naming_the_file(self.name, name):
                    raise
            yield Chunk(start, start + len(values), values, ids).carrying(own)
            start += len(values)

    def _numbers(self, column: Column, first_row: int) -> NDArray[Any]:
        return cells.as_numbers(self._cells(column), first_row)

    def _cells(self, column: Column) -> Column:
        """The column, with any numbers in it spelt as Python spells them."""
        return column

    def _in_own_dtype(self, column: Column, dtype: np.dtype[Any], first_row: int) -> NDArray[Any]:
        if dtype.kind in "fb":
            return self._numbers(column, first_row).astype(dtype)
        return cells.as_ids(column, dtype)

    def _masked_pieces(
        self, names: Sequence[str], start: int, stop: int | None
    ) -> Iterator[dict[str, Column]]:
        """The pieces, with the masks that astropy saves as columns called NAME.mask applied."""
        sources = {name: self._source(name) for name in names}
        stored = [column for column, _ in sources.values()]
        masks = {column: f"{column}.mask" for column in stored if f"{column}.mask" in self.columns}

        def cells_of(piece: dict[str, Column], column: str, index: int | None) -> Column:
            parts = [piece[column], *([piece[masks[column]]] if column in masks else [])]
            if index is not None:
                with naming_the_file(self.name, column):
                    length = self._vector_lengths[column]
                    parts = [cells.element(part, index, length) for part in parts]
            return cells.masked(*parts) if column in masks else parts[0]

        with naming_the_file(self.name):
            for piece in self._pieces(list(dict.fromkeys([*stored, *masks.values()])), start, stop):
                yield {name: cells_of(piece, *source) for name, source in sources.items()}


def choose_table(source: str, tables: Collection[str], groupname: str | None) -> str:
    """Which of a source's tables is meant. A table at the top level is called ""."""
    wanted = [DEFAULT_GROUP, ""] if groupname is None else [groupname.strip("/")]
    if groupname == DEFAULT_GROUP:  # RAIL's default, which flat files get too
        wanted.append("")
    for name in wanted:
        if name in tables:
            return name
        for table in tables:
            if table.casefold() == name.casefold():
                return table
    if len(tables) == 1:
        return next(iter(tables))
    if not tables:
        raise ArborZError(f"{source} holds no table, so it has no rows")
    raise ArborZError(
        f"{source} holds several tables ({listed(tables)}): "
        "name one with hdf5_groupname (--group on the command line)"
    )


def listed(names: Collection[str]) -> str:
    """Names for a one-line message."""
    shown = ", ".join(repr(name) for name in list(names)[:_MAX_NAMES_SHOWN])
    hidden = len(names) - _MAX_NAMES_SHOWN
    return f"{shown} and {hidden} more" if hidden > 0 else shown


@contextmanager
def naming_the_file(source: str, column: str | None = None) -> Iterator[None]:
    """Turn a library's complaint into one line that says where it arose."""
    try:
        yield
    except ArborZError:
        raise
    except _LIBRARY_ERRORS as error:
        place = source if column is None else f"column '{column}' of {source}"
        raise ArborZError(f"cannot read {place}: {' '.join(str(error).split())}") from error
