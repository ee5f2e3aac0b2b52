"""Turn a column, as any of the libraries holds it, into numbers or into IDs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

#: A numpy array, masked or not, or a pandas or pyarrow array.
type Column = Any

#: What people and programs write for an empty cell, in lower case.
EMPTY_WORDS = ("", "-", "--", "---", "...", "?", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n")
NUMBER = r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)"
#: An integer, also as pandas and numpy.savetxt write one from floats. 007 and 1e5 are names.
_INTEGER = r"^(0|-?[1-9]\d{0,19})(\.0+)?$|^-?\d\.\d{18}e\+[01]\d$"
_EXACT_INTEGER = pa.decimal128(38, 0)
_NUMBER_WIDTH = 24  # the characters that any number takes at most


def as_numbers(column: Column, first_row: int) -> NDArray[Any]:
    """The column's values, with NaN for masked and empty cells."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "fiub":
        values, mask = _values_and_mask(column)
        return values if mask is None else np.where(mask, np.nan, values)
    array = _as_arrow(column)
    if _is_text(array):
        array = _parse_numbers(array.cast(pa.large_string()), first_row)
    return np.asarray(array.cast(pa.float64(), safe=False))


def _parse_numbers(text: pa.Array, first_row: int) -> pa.Array:
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        text = pc.utf8_trim_whitespace(text)
    text = pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(EMPTY_WORDS)), None, text)
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")  # as journals print it
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        row = max(pc.index(pc.match_substring_regex(text, f"(?i)^{NUMBER}$"), False).as_py(), 0)
        cell = text[row].as_py()
        raise ValueError(f"row {first_row + row + 1} holds {cell!r}, not a number") from None


def id_dtype(pieces: Iterable[Column], is_typed: bool) -> np.dtype[Any]:
    """The type for all these IDs: a 64-bit integer if each one is that, else bytes."""
    low, high, width, all_integers = 0, 0, 1, True
    for piece in pieces:
        if _is_plain_integer(piece):
            return np.dtype(np.int64)
        array = _as_arrow(piece).drop_null()
        if pa.types.is_signed_integer(array.type):
            return np.dtype(np.int64)
        if len(array) == 0:
            continue
        width = max(width, pc.max(pc.binary_length(_as_bytes(array))).as_py())
        if all_integers and (integers := _integers(array, is_typed)) is not None:
            extremes = pc.min_max(integers).as_py()
            low, high = min(low, extremes["min"]), max(high, extremes["max"])
        else:
            all_integers = False
    for integer in (np.iinfo(np.int64), np.iinfo(np.uint64)):
        if all_integers and integer.min <= low and high <= integer.max:
            return np.dtype(integer.dtype)
    return np.dtype(f"S{width}")


def as_ids(column: Column, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The IDs in the type that `id_dtype` chose. A missing one is -1, or empty if they are text."""
    if dtype.kind == "i" and _is_plain_integer(column):
        return np.array(column, dtype=dtype).reshape(-1)
    array = _as_arrow(column)
    if dtype.kind == "S":
        return np.asarray(_as_bytes(array).fill_null(b"")).astype(dtype)
    integer = pa.from_numpy_dtype(dtype)
    try:
        array = array.cast(integer)
    except pa.ArrowInvalid:
        array = array.cast(_EXACT_INTEGER).cast(integer)
    return np.array(array.fill_null(pa.scalar(np.int64(-1).astype(dtype), integer)))


class OwnType:
    """Finds the type that keeps all of a column's cells: its own for numbers, else bytes.

    Integers with gaps become doubles, so that a gap is NaN, unless they are too long for that.

    Parameters
    ----------
    is_typed : bool
        Whether the table says what a column holds, as text files do not.

    Attributes
    ----------
    settled : dtype or None
        The type, once no further piece can change it.
    """

    def __init__(self, is_typed: bool) -> None:
        self.settled: np.dtype[Any] | None = None
        self._is_typed, self._dtypes = is_typed, set[np.dtype[Any]]()
        self._width, self._has_gaps, self._is_long = 1, False, False

    def add(self, piece: Column) -> None:
        """Look at the column's next cells."""
        if type(piece) is np.ndarray and piece.dtype.kind in "fiub":  # an array's pieces are alike
            self.settled = piece.dtype.newbyteorder("=")
            return
        array = _as_arrow(piece)
        if pa.types.is_float64(array.type):
            self.settled = np.dtype(np.float64)
            return
        self._has_gaps |= array.null_count > 0
        if array.null_count == len(array):
            self._dtypes |= {np.dtype(np.float32)} if pa.types.is_floating(array.type) else set()
            return
        self._dtypes.add(dtype := _number_dtype(array, self._is_typed) or np.dtype("S1"))
        if dtype.kind == "S" or not self._is_typed:
            self._width = max(self._width, pc.max(pc.binary_length(_as_bytes(array))).as_py())
        if dtype.kind in "iu" and dtype.itemsize == 8:
            self._is_long |= np.nanmax(abs(as_numbers(array, 0))) >= 2**53

    def dtype(self) -> np.dtype[Any]:
        """Return the type for all the cells that were added."""
        if self.settled is not None:
            return self.settled
        kinds = {dtype.kind for dtype in self._dtypes}
        if "S" in kinds or (self._is_long and "f" in kinds):
            has_numbers = self._is_typed and kinds != {"S"}
            return np.dtype(f"S{max(self._width, _NUMBER_WIDTH if has_numbers else 0)}")
        if self._is_long:
            return np.dtype(np.uint64 if np.dtype(np.uint64) in self._dtypes else np.int64)
        dtype = np.result_type(*self._dtypes or [np.float64])
        return np.dtype(np.float64) if self._has_gaps and dtype.kind != "f" else dtype


def _number_dtype(array: pa.Array, is_typed: bool) -> np.dtype[Any] | None:
    """The type of a piece that holds numbers, even as a text file's cells; else None."""
    if pa.types.is_decimal(array.type):
        return np.dtype(np.int64 if array.type.scale == 0 else np.float64)
    if not _is_text(array):
        is_number = pa.types.is_primitive(array.type) and not pa.types.is_temporal(array.type)
        return np.dtype(array.type.to_pandas_dtype()) if is_number else None
    if is_typed or pc.any(pc.match_substring_regex(array, r"^[-+]?0\d")).as_py():  # 007 is a name
        return None
    if pc.all(pc.match_substring_regex(array, r"^-?\d+$")).as_py():
        dtype = id_dtype([array], is_typed)
        return None if dtype.kind == "S" else dtype
    if pc.any(pc.match_substring_regex(array, r"^-?\d{16,}$")).as_py():  # too long for a double
        return None
    try:
        as_numbers(array, 0)
    except ValueError:
        return None
    return np.dtype(np.float64)


def masked(column: Column, mask: Column) -> pa.Array:
    """The column without the cells where `mask` is true."""
    return pc.if_else(_as_arrow(mask).cast(pa.bool_()), None, _as_arrow(column))


def vector_length(column: Column) -> int:
    """The number of values in each row of a vector column; 0 for any other column."""
    if isinstance(column, np.ndarray) and column.ndim > 1:
        return column.shape[1] if column.ndim == 2 and column.shape[1] > 1 else 0
    if isinstance(column, np.ndarray) and column.dtype.kind != "O":
        return 0
    array = _any_arrow(column)
    if not isinstance(array.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return 0
    return pc.max(pc.list_value_length(array)).as_py() or 0


def element(column: Column, index: int, length: int) -> Column:
    """One element of each row's vector. A row that has no vector has no value."""
    if isinstance(column, np.ndarray) and column.ndim == 2:
        return column[:, index]
    vectors = _any_arrow(column)
    lengths = np.asarray(pc.list_value_length(vectors).fill_null(0))
    if (odd := lengths[(lengths != length) & (lengths != 0)]).size:
        raise ValueError(f"some rows hold {length} values, and others {odd[0]}")
    places = pa.array(np.cumsum(lengths) - length + index, mask=lengths == 0)
    return pc.list_flatten(vectors).take(places)


def _is_plain_integer(column: Column) -> bool:
    return type(column) is np.ndarray and column.dtype.kind == "i" and column.ndim == 1


def _integers(array: pa.Array, is_typed: bool) -> pa.Array | None:
    """The values as exact integers, or None unless all of them are."""
    if _is_text(array):
        if is_typed or not pc.all(pc.match_substring_regex(array, _INTEGER)).as_py():
            return None
    elif pa.types.is_floating(array.type) and not pc.all(pc.equal(pc.floor(array), array)).as_py():
        return None
    try:
        return array.cast(_EXACT_INTEGER)
    except pa.ArrowInvalid:
        return None


def _as_bytes(array: pa.Array) -> pa.Array:
    return (array if _is_text(array) else array.cast(pa.string())).cast(pa.large_binary())


def _is_text(array: pa.Array) -> bool:
    return any(word in str(array.type) for word in ("string", "binary"))


def _values_and_mask(column: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Split a numpy or astropy array, of shape (rows,) or (rows, 1), from its mask."""
    if column.size != len(column):
        raise ValueError(f"each row holds {column[0].size} values, not one")
    mask = getattr(column, "mask", None)
    values = np.asarray(getattr(column, "unmasked", column)).reshape(-1)
    return values, np.asarray(mask).reshape(-1) if mask is not None and mask.any() else None


def _as_arrow(column: Column) -> pa.Array:
    """A column of one value a row, in a type that Arrow's functions take."""
    array = _any_arrow(column)
    if pa.types.is_nested(array.type):
        raise ValueError("each row holds several values, not one")
    if pa.types.is_dictionary(array.type):
        return _as_arrow(array.dictionary).take(array.indices)
    if pa.types.is_string_view(array.type):
        return array.cast(pa.large_string())
    return array.cast(pa.large_binary()) if pa.types.is_binary_view(array.type) else array


def _any_arrow(column: Column) -> pa.Array:
    if isinstance(column, np.ndarray):
        return _numpy_to_arrow(*_values_and_mask(column))
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        column = pa.array(column, from_pandas=True)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _numpy_to_arrow(values: NDArray[Any], mask: NDArray[np.bool_] | None) -> pa.Array:
    if values.dtype.kind in "SUT":  # Arrow would cut fixed-width bytes at a zero
        values = values.astype(object)
    elif not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    if mask is not None and values.dtype.kind == "f":
        mask = mask | np.isnan(values)
    try:
        return pa.array(values, mask=mask, from_pandas=True)
    except OverflowError, pa.ArrowInvalid, pa.ArrowTypeError:  # huge integers, or mixed types
        if all(isinstance(cell, int) and 0 <= cell < 2**64 for cell in values):
            return pa.array(values, pa.uint64(), mask=mask)
        return pa.array([None if cell is None else str(cell) for cell in values], mask=mask)
