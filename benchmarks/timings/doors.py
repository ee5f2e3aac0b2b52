"""The estimator's file formats, memory and start-up, and dask."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset

from timings.workbench import FORMATS

DASK_EXAMPLE = Path(__file__).resolve().parents[2] / "examples/dask/estimate_parts.py"


def formats(bench):
    """Each format through the stage, in galaxies a second."""
    tables = {n_rows: bench.galaxies(n_rows) for n_rows in (bench.sizes.small, bench.sizes.large)}
    for suffix in FORMATS:
        row = {"format": suffix}
        for n_rows, table in tables.items():
            with bench.file(table, suffix) as path:
                row[f"{n_rows:,} rows"] = n_rows / bench.estimate(path)
        yield row


def memory(bench, suffixes=FORMATS[:1]):
    """Peak memory of the stage's process, in MB, writing full PDFs."""
    model = bench.model()
    tables = {n_rows: bench.galaxies(n_rows) for n_rows in bench.sizes.memory}
    for suffix in suffixes:
        row = {"format": suffix}
        for n_rows, table in tables.items():
            with bench.file(table, suffix) as path:
                _, row[f"{n_rows:,} rows"] = bench.stage_process(
                    "ArborZEstimator", model=model, input=path, output=bench.output
                )
        yield row


def memory_of_other_formats(bench):
    """The same for the formats other than HDF5."""
    return memory(bench, FORMATS[1:])


def start_up(bench):
    """Seconds from start to end, with compiled code cached: medians of turns with the release."""
    with bench.file(bench.galaxies(10)) as path:
        jobs = {
            "arborz estimate, 10 galaxies": lambda m: ("estimate", m, path, "-o", bench.output),
            "arborz info": lambda m: ("info", m),
            "arborz --help": lambda m: ("--help",),
        }
        versions = (bench.model(), {}), (bench.released.model(), bench.released.environment)
        for name, arguments in jobs.items():
            turns = [
                [bench.process("arborz", *arguments(model), **env)[0] for model, env in versions]
                for _ in range(2 + bench.sizes.rounds)
            ]
            ours, theirs = np.median(turns[1:], axis=0)  # the first turn may compile
            yield {"job": name, "seconds": ours, "release 0.1.0": theirs, "ratio": ours / theirs}


def dask(bench):
    """Seconds for the dask example on four Parquet parts, with two workers, start-up included."""
    parts, pdfs = bench.folder / "parts", bench.folder / "pdfs"
    for n_rows in (bench.sizes.small, bench.sizes.large):
        sizes = {"max_rows_per_file": n_rows // 4, "max_rows_per_group": n_rows // 4}
        table = pa.table(bench.galaxies(n_rows))
        pyarrow.dataset.write_dataset(table, parts, format="parquet", **sizes)
        arguments = DASK_EXAMPLE, bench.model(), parts, pdfs, "--workers=2"
        yield {"rows": n_rows, "seconds": bench.process(sys.executable, *arguments)[0]}
        shutil.rmtree(parts)
        shutil.rmtree(pdfs)
