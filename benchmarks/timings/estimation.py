"""How fast the estimator is, in this process, with the dc2 model."""

import functools
import gc
import os
import statistics
from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np
import peers
import qp
from rail.interfaces import PZFactory

from arborz.evaluation.metrics import score_pdfs
from timings import many_bands
from timings.workbench import timed

CHUNK_ROWS = 10_000
FULL_RATE, RELEASE = "ArborZ", "release 0.1.0, ignoring errors"


def against_peers(bench):
    """From an HDF5 catalogue with errors to a closed qp file with 301 grid points."""
    n_rows, flexzboost = bench.sizes.headline, bench.trained("FlexZBoost")
    few = bench.galaxies(n_rows // 100)
    with (
        bench.file(bench.galaxies(n_rows)) as plain,
        bench.file(bench.galaxies(n_rows, uneven=True), name="uneven") as uneven,
        bench.file(bench.galaxies(n_rows, "mag_g_lsst"), name="gaps") as gaps,
        bench.file(bench.galaxies(10), name="first") as first,
    ):
        ours = {
            FULL_RATE: lambda: bench.estimate(plain),
            "reading and writing alone": lambda: _floor(bench, plain),
            "0 to 1.5 magnitudes shallower": lambda: bench.estimate(uneven),
            "packed_interp": lambda: bench.estimate(plain, output_form="packed_interp"),
            "every galaxy lacks g": lambda: bench.estimate(gaps),
            "with zbest": lambda: bench.estimate(plain, calculated_point_estimates=["zbest"]),
            RELEASE: lambda: bench.released.estimate(plain, first),
        }
        contenders = {name: (n_rows, work) for name, work in ours.items()}
        contenders["FlexZBoost"] = _peer(flexzboost, few)
        yield from _in_turns(bench, contenders, "FlexZBoost", FULL_RATE)


def against_gpz(bench):
    """The same, beside GPz."""
    n_rows = bench.sizes.headline
    with bench.file(bench.galaxies(n_rows)) as path:
        contenders = {
            FULL_RATE: (n_rows, lambda: bench.estimate(path)),
            "GPz": _peer(bench.trained("GPz"), bench.galaxies(n_rows // 20)),
        }
        yield from _in_turns(bench, contenders, "GPz")


def thirty_bands(bench):
    """30 bands with errors, each unobserved in a random fifth of the galaxies."""
    survey = bench.catalogues["bands30"] = many_bands.catalogue(bench.dc2, bench.folder)
    model, n_rows = bench.trained(name="bands30").model, bench.sizes.headline // 4

    def galaxies(n_rows, name):
        return bench.file(many_bands.with_gaps(bench.galaxies(n_rows, catalogue=survey)), name=name)

    with (
        galaxies(n_rows, "many") as many,
        galaxies(n_rows // 50, "few") as few,
        galaxies(10, "first") as first,
    ):
        bench.estimate(first, model)
        contenders = {
            FULL_RATE: (n_rows, lambda: bench.estimate(many, model)),
            RELEASE: (n_rows // 50, lambda: bench.released.estimate(few, first, "bands30")),
        }
        yield from _in_turns(bench, contenders, RELEASE)


def model_size(bench):
    """The file of the dc2 model."""
    for name, model in (FULL_RATE, bench.model()), (RELEASE, bench.released.model()):
        yield {"model": name, "MB": Path(model).stat().st_size / 1e6}


def _peer(run, table):
    return len(table["redshift"]), lambda: run.estimate(table)


def _in_turns(bench, contenders, yardstick, *others):
    """Rates, and their ratios to those of `yardstick` and `others`: medians over the rounds.

    A contender is a number of rows and a function that returns the seconds for them. They take
    turns, since a shared machine's speed drifts within a minute.
    """
    rates = defaultdict(list)
    for _ in range(bench.sizes.rounds):
        for name, (n_rows, work) in contenders.items():
            _clear_disk(bench.output)
            rates[name].append(n_rows / work())
    for name, rate in rates.items():
        ratios = np.divide(rate, rates[yardstick])
        yield {
            "work": name,
            "rows": contenders[name][0],
            "galaxies/s": np.median(rate),
            f"over {yardstick}": np.median(ratios),
            "in the worst round": ratios.min(),
            "in the best": ratios.max(),
            **{f"over {other}": np.median(np.divide(rate, rates[other])) for other in others},
        }


def _clear_disk(output):
    """Or the last contender's gigabytes would be written, or freed, during the next one's turn."""
    gc.collect()  # the last stage holds its output open, and a file is freed only once it is closed
    output.unlink(missing_ok=True)
    os.sync()


def _floor(bench, catalogue):
    """The seconds to read `catalogue` and write a file like the stage's, computing nothing."""
    with bench.file(bench.galaxies(CHUNK_ROWS), name="chunk") as path:
        bench.estimate(path)
        with h5py.File(bench.output) as file:
            chunk = {
                f"{group}/{name}": column[:]
                for group in ("data", "ancil")
                for name, column in file[group].items()
            }

    def copy():
        with h5py.File(catalogue) as source, h5py.File(bench.output, "w") as file:
            inputs = list(source["photometry"].values())
            n_rows = len(inputs[0])
            outputs = [
                (file.create_dataset(name, (n_rows, *rows.shape[1:]), rows.dtype), rows)
                for name, rows in chunk.items()
            ]
            for start in range(0, n_rows, CHUNK_ROWS):
                read = [column[start : start + CHUNK_ROWS] for column in inputs]
                for dataset, rows in outputs:
                    dataset[start : start + CHUNK_ROWS] = rows[: len(read[0])]

    return timed(copy)


def single_galaxy(bench):
    """One galaxy through `PZFactory.estimate_single_pz`: the median of 21 calls."""
    table = bench.galaxies(21)
    for algorithm in ("ArborZ", "FlexZBoost"):
        estimator = peers.stage_classes(algorithm)[1]
        options = {"output_mode": "return", "output": str(bench.output)}  # FlexZBoost's fastest
        stage = PZFactory.build_stage_instance(
            "single", estimator, bench.trained(algorithm).model, **options
        )
        galaxies = ({name: column[[row]] for name, column in table.items()} for row in range(21))
        seconds = [
            timed(functools.partial(PZFactory.estimate_single_pz, stage, galaxy))
            for galaxy in galaxies
        ]
        yield {"algorithm": algorithm, "milliseconds": 1000 * statistics.median(seconds)}


def other_cases(bench):
    """Both methods through the stage, with every band and with one missing from every galaxy."""
    for method in ("joint", "classic"):
        model = bench.model(method)
        for n_rows in (bench.sizes.small, bench.sizes.large // 4):
            rates = []
            for without in (None, "mag_g_lsst"):
                with bench.file(bench.galaxies(n_rows, without)) as path:
                    rates.append(n_rows / bench.estimate(path, model))
            yield {
                "method": method,
                "rows": n_rows,
                "galaxies/s": rates[0],
                "galaxies/s without g": rates[1],
                "times slower": rates[0] / rates[1],
            }


def compact_output(bench):
    """Each output form: its size and rate, and its scores on the dc2 test set as qp reads it."""
    z, grid, n_rows = bench.dc2.table("test")["redshift"], bench.dc2.grid, bench.sizes.large // 2
    for form in ("interp", "packed_interp", "quant", "points"):
        with bench.file(bench.galaxies(n_rows)) as path:
            seconds = bench.estimate(path, output_form=form)
            size = Path(bench.output).stat().st_size
        row = {"output_form": form, "bytes a galaxy": size / n_rows, "galaxies/s": n_rows / seconds}
        if form != "points":
            bench.estimate(bench.dc2.test, output_form=form)
            pdf = np.nan_to_num(qp.read(str(bench.output)).pdf(grid))
            scores = score_pdfs(pdf, grid, z)
            row |= {name: f"{scores[name]:.4f}" for name in ("cde", "nll", "pit_ks", "chi2")}
        yield row
