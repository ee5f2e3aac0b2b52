"""The outputs of a comparison or a validation as RAIL holds them, and writing all or none."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import qp
from pyarrow import csv
from rail.core.data import DataHandle

from arborz.storage.files import atomic_paths
from arborz.storage.hdf5_layout import Hdf5Layout
from rail.arborz_io.point_table import point_table

if TYPE_CHECKING:
    from arborz.evaluation.comparison import Comparison


class ArborZReportHandle(DataHandle):
    """An HTML page, held as a string."""

    suffix = "html"
    interactive_type = "str"

    @classmethod
    def _read(cls, path: str, **kwargs: Any) -> str:
        return Path(path).read_text(encoding="utf-8")

    @classmethod
    def _write(cls, data: str, path: str, **kwargs: Any) -> None:
        Path(path).write_text(data, encoding="utf-8")


class ArborZScoresHandle(DataHandle):
    """A table held as a list of dicts. JSON keeps a name such as =1+1 from becoming a formula."""

    suffix = "json"
    interactive_type = "list[dict]"

    @classmethod
    def _read(cls, path: str, **kwargs: Any) -> Any:
        return json.loads(Path(path).read_bytes())

    @classmethod
    def _write(cls, data: list[dict[str, Any]], path: str, **kwargs: Any) -> None:
        Path(path).write_text(json.dumps(data, indent=2, allow_nan=False) + "\n")


class ArborZListHandle(DataHandle):
    """A list of galaxies in a CSV file, held as a dict of columns whose first is `id`."""

    suffix = "csv"
    interactive_type = "dict"

    @classmethod
    def _read(cls, path: str, **kwargs: Any) -> dict[str, Any]:
        table = csv.read_csv(path)
        return {name: table[name].to_numpy() for name in table.column_names}

    @classmethod
    def _write(cls, data: dict[str, Any], path: str, **kwargs: Any) -> None:
        with point_table(Path(path), data, list(data)) as append:
            append(data)


def nz_ensemble(comparison: Comparison) -> qp.Ensemble:
    """Return one histogram for the truth, three for each estimator and one for each N(z)."""
    sample = comparison.sample
    names, sources, cells, counts = map(np.array, zip(*comparison.distributions(), strict=True))
    ancil = {
        "estimator": names,
        "source": sources,
        "chi2_counts": counts,
        "chi2_edges": np.tile(sample.edges, (len(names), 1)),
    }
    return qp.hist.create_ensemble(sample.cell_edges, cells.astype(float), ancil=ancil)


def write_together(handles: Sequence[DataHandle], metadata: dict[str, str] | None = None) -> None:
    """Write each handle's data to its path. If one write fails, no file is replaced.

    `metadata`, from `provenance.record`, goes into each qp file.
    """
    with atomic_paths(*(handle.path for handle in handles)) as temporaries:
        for handle, temporary in zip(handles, temporaries, strict=True):
            write_output(handle, temporary, metadata)


def write_output(handle: DataHandle, path: Path, metadata: dict[str, str] | None) -> None:
    """Write a handle's data to `path`, with `metadata` if it is a qp file."""
    if isinstance(handle.data, qp.Ensemble):
        _write_ensemble(handle.data, path, metadata)
    else:
        handle._write(handle.data, path)


def _write_ensemble(ensemble: qp.Ensemble, path: Path, metadata: dict[str, str] | None) -> None:
    """Write what `ensemble.write_to` would, but without crashing on a full disk."""
    tables = ensemble.build_tables(encode=True, ext="hdf5")
    datasets = {
        f"{group}/{name}": tables[group][name] for group in tables for name in tables[group]
    }
    with path.open("wb") as file:
        Hdf5Layout({}, 0, datasets, metadata).finish(file)
