"""The catalogues, models and clocks that the sections share."""

import contextlib
import io
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import catalogues
import numpy as np
import peers
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from astropy.table import Table

from rail.estimation.algos.arborz import ArborZEstimator

METHODS = ("joint", "classic")
FORMATS = ("hdf5", "parquet", "fits", "csv", "txt")


@dataclass(frozen=True)
class Sizes:
    """Numbers of rows, and the rounds of the headline timing."""

    training: int | None  # None: the whole training set
    scaling: tuple[int, int]
    small: int
    large: int
    headline: int
    memory: tuple[int, int]
    rounds: int


FULL = Sizes(None, (50_000, 500_000), 10_000, 1_000_000, 2_000_000, (1_000_000, 10_000_000), 5)
SMALL = Sizes(300, (500, 1_000), 500, 5_000, 10_000, (5_000, 10_000), 1)
# With their defaults, the peers take a minute on any number of rows.
QUICK_PEERS = {"FlexZBoost": {"max_basis": 3, "nbump": 2, "nsharp": 2}, "GPz": {"max_iter": 3}}


class Workbench:
    """Makes each model and input once, in a scratch folder. No timing outlives the run."""

    def __init__(self, folder, catalogue_folder, sizes):
        self.folder, self.sizes = folder, sizes
        self.catalogues = {
            name: catalogues.load(name, catalogue_folder)
            for name in catalogues.names(catalogue_folder)
        }
        self.dc2 = self.catalogues["dc2"]
        self.output = folder / "output.hdf5"
        self._trained, self._compiled = {}, set()

    def trained(self, algorithm="ArborZ", name="dc2", **options):
        """A trained `peers.Run`, and the seconds that its training took."""
        if algorithm == "ArborZ":
            options = {"method": "joint"} | options
            self.compile(options["method"])
        key = (algorithm, name, *sorted(options.items()))
        if key not in self._trained:
            catalogue = self.catalogues[name]
            run = self._new_run(algorithm, catalogue)
            table = sample(catalogue.table("train"), self.sizes.training)
            if self.sizes is SMALL:
                options |= QUICK_PEERS.get(algorithm, {})
            self._trained[key] = run, run.train(table, **options)
        return self._trained[key]

    def model(self, method="joint"):
        return self.trained(method=method)[0].model

    def compile(self, method):
        """Use every kernel once, so that no timing includes compilation."""
        if method not in self._compiled:
            self._compiled.add(method)
            run = self._new_run("ArborZ", self.dc2)
            run.train(sample(self.dc2.table("train"), 300), method=method)
            run.estimate(self.galaxies(100, without="mag_g_lsst"), output_form="quant")

    def _new_run(self, algorithm, catalogue):
        folder = self.folder / f"run{len(list(self.folder.glob('run*')))}"
        folder.mkdir()
        return peers.Run(algorithm, catalogue.options, folder)

    def galaxies(self, n_rows, without=None, catalogue=None, errors=False):
        """A test set repeated to any length, with a little noise so that no two rows are equal."""
        catalogue = catalogue or self.dc2
        source, bands = catalogue.table("test"), catalogue.options["bands"]
        random = np.random.default_rng(0)
        rows = random.integers(len(source["redshift"]), size=n_rows)
        names = [*bands, "redshift", *(catalogue.options["err_bands"] if errors else [])]
        table = {"object_id": np.arange(n_rows)} | {name: source[name][rows] for name in names}
        for band in bands:
            noise = 0.01 * random.standard_normal(n_rows, np.float32)
            table[band] += np.where(np.abs(table[band]) == 99, 0, noise)
        if without is not None:
            table[without][:] = -99
        return table

    @contextlib.contextmanager
    def file(self, table, suffix="hdf5"):
        """The table as a file, which is removed afterwards."""
        path = self.folder / f"catalogue.{suffix}"
        if suffix == "hdf5":
            peers.write_table(table, path)
        elif suffix == "parquet":
            pyarrow.parquet.write_table(pa.table(table), path)
        elif suffix == "fits":
            Table(table, copy=False).write(path)
        else:
            style = {"delimiter": "," if suffix == "csv" else " ", "quoting_header": "none"}
            pyarrow.csv.write_csv(pa.table(table), path, pyarrow.csv.WriteOptions(**style))
        yield path
        path.unlink()
        self.output.unlink(missing_ok=True)

    def estimate(self, path, model=None, **options):
        """The seconds that the stage takes, from the model and catalogue files to a closed file."""
        options |= {"model": model or self.model(), "output": self.output}
        self.output.unlink(missing_ok=True)
        return timed(lambda: ArborZEstimator.make_stage(**options).estimate(path))

    def process(self, *command, **environment):
        """Run a command in the scratch folder. Return its seconds and its peak memory in MB."""
        self.output.unlink(missing_ok=True)
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        result = subprocess.run(
            [sys.executable, Path(__file__).with_name("measure.py"), *map(str, command)],
            cwd=self.folder,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise RuntimeError(f"{command} failed:\n{result.stdout}{result.stderr}")
        seconds, megabytes = map(float, result.stdout.splitlines()[-1].split())
        return seconds, megabytes

    def stage_process(self, stage, **options):
        """Run one ArborZ stage as ceci would, in a process of its own."""
        flags = [f"--{name}={value}" for name, value in options.items()]
        (self.folder / "empty.yml").write_text("{}")
        module = f"rail.estimation.algos.arborz.{stage}"
        return self.process(sys.executable, "-m", "ceci", module, "--config=empty.yml", *flags)


def sample(table, n_rows):
    rows = np.random.default_rng(0).permutation(len(table["redshift"]))[:n_rows]
    return {name: column[np.sort(rows)] for name, column in table.items()}


def timed(work):
    with contextlib.redirect_stdout(io.StringIO()):
        started = time.perf_counter()
        work()
        return time.perf_counter() - started
