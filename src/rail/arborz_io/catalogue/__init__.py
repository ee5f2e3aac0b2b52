"""One reader for every catalogue, in a file or in memory, a chunk at a time."""

import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from arborz.errors import ArborZError

from .arrays import open_in_memory
from .base import Catalogue, Chunk, naming_the_file

__all__ = ["Catalogue", "Chunk", "open_catalogue"]

_HDF5_SUFFIXES = {".hdf5", ".h5", ".hf5", ".hd5", ".hdf"}


def open_catalogue(source: Any, groupname: str | None = None) -> Catalogue:
    """Open a path, a table in memory or a RAIL data handle.

    `groupname` names the HDF5 group, FITS extension or dict entry that holds the table. It is
    needed only where the source holds several.
    """
    if hasattr(type(source), "has_data"):  # a DataHandle; importing that class takes seconds
        if source.has_data and not source.partial:
            source = source.data
        elif source.path in (None, "None"):
            raise ArborZError(f"no catalogue was given for '{source.tag}'")
        else:
            source = os.path.expandvars(source.path)
    if not isinstance(source, str | os.PathLike):
        return open_in_memory(source, groupname)

    path = Path(source).expanduser()
    if not path.exists():
        raise ArborZError(f"{path}: no such file")
    with naming_the_file(str(path)):
        return _open_file(path, groupname)


def _open_file(path: Path, groupname: str | None) -> Catalogue:
    """Go by the file's signature, since each format is saved under many suffixes."""
    from .parquet import SIGNATURE, ParquetCatalogue

    if path.is_dir():
        return ParquetCatalogue(path)
    if not path.is_file():
        raise ArborZError(f"{path} is a pipe or a device, and a catalogue is read more than once")
    with pa.input_stream(path) as stream:
        signature = stream.read(9)
    if not signature:
        raise ArborZError(f"{path} is empty: it has no rows")
    if signature.startswith(SIGNATURE):
        return ParquetCatalogue(path)
    if signature.startswith(b"\x89HDF") or path.suffix.lower() in _HDF5_SUFFIXES:
        from .hdf5 import open_hdf5

        return open_hdf5(path, groupname)
    if signature == b"SIMPLE  =":
        from .fits import open_fits

        return open_fits(path, groupname)
    from .text import TextCatalogue

    return TextCatalogue(path)
