"""Collect an estimator's output chunk by chunk, in a qp file or in memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from qp.utils.dictionary import make_len_equal

from arborz.errors import ArborZError
from rail.arborz_io.page_cache import written_through
from rail.arborz_io.pdf_forms import PdfForm, Tables

Destination = Mapping[str, Mapping[str, Any]]  # like Tables, with arrays or HDF5 datasets


def write_rows(destination: Destination, start: int, rows: Tables) -> None:
    for group, columns in rows.items():
        for name, values in columns.items():
            destination[group][name][start : start + len(values)] = values


def allocate_arrays(template: Tables, n_rows: int) -> Tables:
    """Return room in memory for `n_rows` rows like those of `template`."""
    return {
        group: {name: np.empty((n_rows, *row.shape[1:]), row.dtype) for name, row in rows.items()}
        for group, rows in template.items()
    }


@contextmanager
def allocate_file(
    path: str, form: PdfForm, template: Tables, n_rows: int, comm: Any = None
) -> Iterator[Destination]:
    """Yield the datasets of a new file for `n_rows` rows like those of `template`.

    qp's "meta" group comes last, so qp cannot open a file whose writer was killed. A failure
    removes the file. Under MPI every rank must enter, and every rank must leave the same way.
    """
    if comm is not None and not h5py.get_config().mpi:
        raise ArborZError("running under MPI needs an h5py built with MPI; see docs/scale.md")
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    file = h5py.File(path, "w", **({} if comm is None else {"driver": "mpio", "comm": comm}))
    try:
        with file, written_through(Path(path)) if comm is None else nullcontext():
            yield {
                group: {
                    name: file.create_dataset(
                        f"{group}/{name}" if form.has_pdfs else name,
                        (n_rows, *row.shape[1:]),
                        row.dtype,
                    )
                    for name, row in rows.items()
                }
                for group, rows in template.items()
            }
            if form.has_pdfs:
                for name, values in make_len_equal(form.assemble(template).metadata).items():
                    file[f"meta/{name}"] = values
    except BaseException:
        Path(path).unlink(missing_ok=True)
        raise
