"""ArborZ and its peers behind one interface, each run as a RAIL stage with its defaults."""

import contextlib
import importlib
import io
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import h5py
import joblib
import numpy as np
import qp
import release

from arborz import Flags
from arborz.evaluation.metrics import normalise, score_pdfs, trapezoid_weights
from arborz.flags import OUT_OF_TRAINING

STAGES = {
    "ArborZ": ("arborz", "ArborZ"),
    "FlexZBoost": ("flexzboost", "FlexZBoost"),
    "GPz": ("gpz", "GPz"),
    "kNN": ("k_nearneigh", "KNearNeigh"),
    "BPZ": ("bpz_lite", "BPZlite"),
}
# With their defaults, the peers take a minute on any number of rows.
QUICK_PEERS = {
    "FlexZBoost": {"max_basis": 3, "nbump": 2, "nsharp": 2},
    "GPz": {"max_iter": 3},
    "kNN": {"ngrid_sigma": 1, "nneigh_min": 3, "nneigh_max": 3},
}
TOMOGRAPHIC_BINS = 5
DISTRUSTED = OUT_OF_TRAINING | Flags.NOISIER_THAN_TRAINING


def stage_classes(algorithm):
    """The informer and the estimator class of one of `STAGES`."""
    module_name, prefix = STAGES[algorithm]
    module = importlib.import_module(f"rail.estimation.algos.{module_name}")
    return getattr(module, f"{prefix}Informer"), getattr(module, f"{prefix}Estimator")


def write_table(table, path):
    with h5py.File(path, "w") as file:
        for name, column in table.items():
            file[f"photometry/{name}"] = column
    return str(path)


def for_peers(table, options):
    """The table and options as the peers need them.

    They have no notion of an unobserved band, so it becomes a non-detection, and they insist on
    error columns, so a catalogue without any gets constant ones.
    """
    table, options = dict(table), dict(options)
    for band in options["bands"]:
        table[band] = np.where(table[band] == -99, 99, table[band])
    if not options["err_bands"]:
        options["err_bands"] = [f"err_{band}" for band in options["bands"]]
        table |= {name: np.full(len(table["redshift"]), 0.1) for name in options["err_bands"]}
    options["replace_error_vals"] = [0.1] * len(options["bands"])
    return table, options


def worst_bin_bias(pdf, grid, z):
    """The largest error of a stack's mean, over 1 + z, among equally filled bins of the mode."""
    means = normalise(pdf, grid) @ (grid * trapezoid_weights(grid))
    bins = np.array_split(
        np.argsort(np.nan_to_num(pdf).argmax(axis=1), kind="stable"), TOMOGRAPHIC_BINS
    )
    return max(abs(means[rows].mean() - z[rows].mean()) / (1 + z[rows].mean()) for rows in bins)


def bpz_data(folder):
    """BPZ's templates and filters, linked where it can write its tables of fluxes."""
    from rail.utils.path_utils import RAILDIR

    if not folder.exists():
        folder.mkdir()
        for name in ("SED", "FILTER"):
            (folder / name).symlink_to(
                Path(RAILDIR, "rail/examples_data/estimation_data/data", name)
            )
    return str(folder)


class Runs:
    """Trains each algorithm once for each distinct training set, in a scratch folder."""

    def __init__(self, folder, quick=False):
        self.folder, self.quick, self._trained = folder, quick, {}

    def trained(self, algorithm, catalogue, table, target=None, **options):
        """A `Run` trained on `table`. ArborZ may also get the photometry of a `target`."""
        key = joblib.hash((algorithm, catalogue.options, table, target, options))
        if key not in self._trained:
            run = Run(algorithm, catalogue.options, Path(tempfile.mkdtemp(dir=self.folder)))
            if algorithm == "BPZ":
                run.options = run.options | {"bpz_ref_data_path": bpz_data(self.folder / "bpz")}
            if target is not None:
                unlabelled = {name: target[name] for name in target if name != "redshift"}
                options["target_sample"] = write_table(unlabelled, run.folder / "target.hdf5")
            if self.quick:
                options |= QUICK_PEERS.get(algorithm, {})
            run.train(table, **options)
            self._trained[key] = run
        return self._trained[key]


@dataclass
class Run:
    """Trains and runs one algorithm from HDF5 files to a closed qp file, in `folder`."""

    algorithm: str
    options: dict
    folder: Path
    training_seconds: float | None = None

    @property
    def model(self):
        return str(self.folder / f"{self.algorithm}.pkl")

    @property
    def output(self):
        return str(self.folder / f"{self.algorithm}.hdf5")

    def train(self, table, **options):
        """Write `model`, and note the seconds that it took."""
        self.training_seconds = self._time(stage_classes(self.algorithm)[0], table, **options)

    def estimate(self, table, **options):
        """Write `output`, and return the seconds that it took."""
        return self._time(stage_classes(self.algorithm)[1], table, output=self.output, **options)

    def scores(self, z):
        """Score `output` against the true redshifts."""
        grid = np.linspace(self.options["zmin"], self.options["zmax"], self.options["nzbins"])
        ensemble, flagged = qp.read(self.output), ""
        pdf = ensemble.pdf(grid)
        if self.algorithm == "ArborZ":
            flagged = f"{np.mean(ensemble.ancil['flags'] & DISTRUSTED > 0):.1%}"
        bin_bias = worst_bin_bias(pdf, grid, z)
        return score_pdfs(pdf, grid, z) | {"bin_bias": bin_bias, "flagged": flagged}

    def test(self, table):
        """Estimate a table, and return its scores."""
        self.estimate(table)
        return self.scores(table["redshift"])

    def _time(self, stage_class, table, **options):
        options = self.options | options
        if self.algorithm != "ArborZ":
            table, options = for_peers(table, options)
        path = write_table(table, self.folder / "input.hdf5")
        started = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            stage = stage_class.make_stage(name="run", input=path, model=self.model, **options)
            stage.run()
            stage.finalize()
        return time.perf_counter() - started


def release_scores(catalogue, train, test, checkout, scratch):
    """The scores on `test` of release 0.1.0, trained on `train`."""
    run = Run(release.NAME, catalogue.options, Path(tempfile.mkdtemp(dir=scratch)))
    environment = os.environ | release.environment(checkout, scratch)
    for stage, table, files in (
        ("ArborZInformer", train, {}),
        ("ArborZEstimator", test, {"output": run.output}),
    ):
        files |= {"input": write_table(table, run.folder / "input.hdf5"), "model": run.model}
        command = release.stage_command(stage, catalogue.options, run.folder, **files)
        subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    return run.scores(test["redshift"])
