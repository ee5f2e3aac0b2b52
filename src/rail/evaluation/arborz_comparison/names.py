"""Where a set of PDFs is, and what to call it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rail.core.data import DataHandle

from arborz.errors import require
from rail.arborz_io.model_handle import is_unset


def path_of(source: Any) -> str | None:
    """Return the file to read `source` from, or None if it is in memory."""
    if isinstance(source, DataHandle):
        # RAIL's estimators leave their last chunk in the handle, marked as partial.
        in_memory = is_unset(source.path) or (source.has_data and not source.partial)
        return None if in_memory else os.path.expandvars(source.path)
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def estimator_names(pdfs: Sequence[Any], given: Sequence[Any]) -> list[str]:
    """Return the names given, checked, or else the plainest names that tell the PDFs apart."""
    if not given:
        paths = [path_of(source) or getattr(source, "tag", "estimator") for source in pdfs]
        stems = [Path(path).stem.removeprefix("output_") for path in paths]
        numbered = [f"{stem} {number}" for number, stem in enumerate(stems, start=1)]
        given = next(names for names in (stems, paths, numbered) if len(set(names)) == len(pdfs))
    names = [str(name) for name in given]
    require(len(names) == len(pdfs), f"names has {len(names)} entries for {len(pdfs)} sets of PDFs")
    require(len(set(names)) == len(names), f"names must differ: {names}")
    for name in names:
        require(name.strip() and name.isprintable(), f"names: {name!r} is not one line of text")
    return names
