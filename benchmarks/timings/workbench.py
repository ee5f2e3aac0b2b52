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
import degraded
import numpy as np
import peers
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from astropy.table import Table

from rail.estimation.algos.arborz import ArborZEstimator
from timings.released import Released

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


FULL = Sizes(None, (50_000, 500_000), 10_000, 1_000_000, 2_000_000, (1_000_000, 10_000_000), 3)
SMALL = Sizes(300, (500, 1_000), 500, 5_000, 10_000, (5_000, 10_000), 1)


class Workbench:
    """Makes each model and input once, in a scratch folder. No timing outlives the run."""

    def __init__(self, folder, catalogue_folder, sizes, released=None):
        self.folder, self.sizes = folder, sizes
        self.catalogues = {
            name: catalogues.load(name, catalogue_folder)
            for name in catalogues.names(catalogue_folder)
        }
        self.dc2 = self.catalogues["dc2"]
        self.output = folder / "output.hdf5"
        self.released = Released(self, released)
        self._runs, self._compiled = peers.Runs(folder, quick=bool(sizes.training)), set()

    def trained(self, algorithm="ArborZ", name="dc2", brightest=None, **options):
        """A trained `peers.Run`. All sections of a run share it, so no peer trains twice."""
        if algorithm == "ArborZ":
            options = {"method": "joint"} | options
            self.compile(options["method"])
            if options["method"] == "classic":  # as in the paper
                options["use_errors"] = False
        table = self.training_set(name)
        if brightest:
            table = degraded.brightest(table, self.catalogues[name].options["ref_band"], brightest)
        return self._runs.trained(algorithm, self.catalogues[name], table, **options)

    def training_set(self, name):
        return catalogues.sample(self.catalogues[name].table("train"), self.sizes.training)

    def model(self, method="joint"):
        return self.trained(method=method).model

    def compile(self, method):
        """Use every kernel once, so that no timing includes compilation."""
        if method not in self._compiled:
            self._compiled.add(method)
            table = catalogues.sample(self.dc2.table("train"), 200)
            run = self._runs.trained("ArborZ", self.dc2, table, method=method)
            run.estimate(self.galaxies(100, without="mag_g_lsst"), output_form="quant")
            extras = {"output_form": "packed_interp", "calculated_point_estimates": ["zbest"]}
            run.estimate(self.galaxies(100), **extras)

    def galaxies(self, n_rows, without=None, catalogue=None, uneven=False):
        """A test set with its errors, repeated to any length. A little noise makes each row new."""
        catalogue, random = catalogue or self.dc2, np.random.default_rng(0)
        source, bands = catalogue.table("test"), catalogue.options["bands"]
        if uneven:
            source = degraded.patchy(source, catalogue.options, random)
        rows = random.integers(len(source["redshift"]), size=n_rows)
        names = [*bands, *catalogue.options["err_bands"], "redshift"]
        table = {"object_id": np.arange(n_rows)} | {name: source[name][rows] for name in names}
        for band in bands:
            noise = 0.01 * random.standard_normal(n_rows, np.float32)
            table[band] += np.where(np.abs(table[band]) == 99, 0, noise)
        if without is not None:
            table[without][:] = -99
        return table

    @contextlib.contextmanager
    def file(self, table, suffix="hdf5", name="catalogue"):
        """The table as a file, which is removed afterwards."""
        path = self.folder / f"{name}.{suffix}"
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


def timed(work):
    with contextlib.redirect_stdout(io.StringIO()):
        started = time.perf_counter()
        work()
        return time.perf_counter() - started
