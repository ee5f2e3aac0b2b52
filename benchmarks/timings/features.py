"""Every feature through every interface, on a small and a large LSST mock."""

import functools

import degraded
import numpy as np
import peers
import qp

from arborz import ArborZ
from arborz.evaluation import report
from arborz.evaluation.comparison import compare
from arborz.evaluation.sources import TabulatedPdfs
from arborz.mock import SURVEYS, make_mock
from arborz.model_file import save
from arborz.pdfs.extra_summaries import ExtraSummaries
from arborz.pdfs.least_risk import zbest
from rail.creation.engines.arborz_mock import ArborZMockCreator
from rail.estimation.algos.arborz import ArborZEstimator, ArborZInformer
from rail.estimation.algos.arborz_tomography import ArborZTomography
from rail.evaluation.arborz_compare import ArborZComparison
from rail.evaluation.arborz_validate import ArborZValidation
from timings.interfaces import Job, through_each

LSST = SURVEYS["lsst"]
OPTIONS = {
    "bands": list(LSST.mag_columns),
    "err_bands": list(LSST.err_columns),
    "ref_band": "mag_i",
    "zmax": 3.0,
    "nzbins": 301,
}
GRID_FLAGS = ["--zmax=3", "--nzbins=301"]
EXTINCTIONS = [4.8, 3.6, 2.7, 2.1, 1.6, 1.3]


class Mocks:
    """Makes each table once, and writes the files of one job at a time."""

    def __init__(self, bench):
        self.bench, self._rng = bench, np.random.default_rng(0)
        self.draw = functools.cache(lambda n_rows, seed: make_mock("lsst", n_rows, seed))

    def spectra(self, n_rows):
        """6% have a wrong redshift, and a fifth have one with an error."""
        table = degraded.wrong(self.draw(n_rows, 1), 0.06, self._rng)
        errors = np.where(np.arange(n_rows) % 5, 0, 0.01 * table["redshift"])
        return table | {"redshift": self._rng.normal(table["redshift"], errors), "z_err": errors}

    def survey(self, n_rows):
        """Uneven and shallower, with positions and a little dust."""
        table = degraded.patchy(self.draw(n_rows, 2), OPTIONS, self._rng)
        ra, dec, ebv = self._rng.uniform(0, [[360], [60], [0.01]], (3, n_rows))
        return table | {"ra": ra, "dec": -dec, "ebv": ebv}

    def file(self, table, name):
        return peers.write_table(table, self.bench.folder / f"{name}.hdf5")

    @functools.cached_property
    def fitted(self):
        spectra = self.draw(self.bench.sizes.small, 1)
        return ArborZ(**OPTIONS).fit(spectra, spectra["redshift"])

    @functools.cached_property
    def model(self):
        save(self.fitted.model_, path := str(self.bench.folder / "lsst.pkl"))
        return path


def estimate(mocks, n_rows, options=None, flags=(), library=ArborZ.estimate, blanked=()):
    survey = mocks.survey(n_rows) | {band: np.full(n_rows, -99.0) for band in blanked}
    inputs = {"model": mocks.model, "input": mocks.file(survey, "survey")}
    command = None if flags is None else ["estimate", *inputs.values(), "-oout/pdfs.hdf5", *flags]
    work = library and functools.partial(library, mocks.fitted, survey)
    return Job(ArborZEstimator, inputs, options or {}, command, work)


def estimate_without_g(mocks, n_rows):
    return estimate(mocks, n_rows, blanked=["mag_g"])


def estimate_packed(mocks, n_rows):
    options = {"output_form": "packed_interp"}
    return estimate(mocks, n_rows, options, ["--output-form=packed_interp"], None)


def estimate_zbest(mocks, n_rows):
    def library(fitted, survey):
        zbest(fitted.predict_pdf(survey), fitted.model_.grid)

    return estimate(mocks, n_rows, {"calculated_point_estimates": ["zbest"]}, None, library)


def estimate_to_publish(mocks, n_rows):
    by_band = dict(zip(OPTIONS["bands"], EXTINCTIONS, strict=True))
    options = {"ebv_col": "ebv", "band_a_env": by_band, "carry_columns": ["ra", "dec"]}
    options |= {"intervals": True, "second_peak": True, "p_above": [1.0, 2.0]}
    flags = ["--ebv-col=ebv", f"--band-a-env={','.join(map(str, EXTINCTIONS))}", "--carry=ra,dec"]
    flags += ["--intervals", "--second-peak", "--p-above=1,2"]

    def library(fitted, survey):
        dereddening = ArborZ(**OPTIONS, target_ebv_col="ebv", band_a_env=by_band)
        dereddening.model_ = fitted.model_
        estimates = dereddening.estimate(survey)
        ExtraSummaries(True, True, [1.0, 2.0]).compute(estimates, fitted.model_.grid)

    return estimate(mocks, n_rows, options, flags, library)


def train(mocks, n_rows):
    spectra = mocks.spectra(n_rows)
    path = mocks.file(spectra, "spectra")
    return Job(
        ArborZInformer,
        {"input": path},
        OPTIONS | {"redshift_err_col": "z_err"},
        ["train", path, "-oout/model.pkl", "--redshift-err-col=z_err", *GRID_FLAGS],
        lambda: ArborZ(**OPTIONS).fit(spectra, spectra["redshift"], y_err=spectra["z_err"]),
    )


def train_for_a_fainter_target(mocks, n_rows):
    spectra = degraded.brightest(mocks.draw(2 * n_rows, 1), "mag_i", 0.5)
    survey = mocks.survey(5 * n_rows)
    path, target = mocks.file(spectra, "spectra"), mocks.file(survey, "survey")
    return Job(
        ArborZInformer,
        {"input": path},
        OPTIONS | {"target_sample": target},
        ["train", path, "-oout/model.pkl", "--target-sample", target, *GRID_FLAGS],
        lambda: ArborZ(**OPTIONS).fit(spectra, spectra["redshift"], target=survey),
    )


def validate(mocks, n_rows):
    spectra = mocks.spectra(n_rows)
    path = mocks.file(spectra, "spectra")
    return Job(
        ArborZValidation,
        {"input": path},
        OPTIONS,
        ["validate", path, "-oout", *GRID_FLAGS],
        lambda: ArborZ(**OPTIONS).validate(spectra, spectra["redshift"]).report(),
    )


def tomography(mocks, n_rows):
    spectra, survey = mocks.draw(mocks.bench.sizes.small // 2, 1), mocks.survey(n_rows)
    inputs = {"input": mocks.file(spectra, "spectra"), "target": mocks.file(survey, "survey")}

    def library():
        calibration = ArborZ(**OPTIONS).tomography(spectra, spectra["redshift"], survey)
        calibration.add(tally := calibration.new_tally(), survey)
        calibration.distributions(tally)

    command = ["nz", *inputs.values(), "-oout", *GRID_FLAGS]
    return Job(ArborZTomography, inputs, OPTIONS, command, library)


def compare_two(mocks, n_rows):
    survey = mocks.survey(n_rows)
    inputs, sources = {"truth": mocks.file(survey, "survey")}, {}
    for slot, use_errors in {"pdfs_1": "true", "pdfs_2": "false"}.items():
        mocks.bench.estimate(inputs["truth"], mocks.model, use_errors=use_errors)
        inputs[slot] = str(mocks.bench.output.replace(mocks.bench.folder / f"{slot}.hdf5"))
        sources[slot] = TabulatedPdfs(qp.read(inputs[slot]).objdata["yvals"], mocks.fitted.grid_)

    def library():
        report.render(compare(survey["redshift"], sources))

    return Job(ArborZComparison, inputs, {}, ["compare", *inputs.values(), "-oout"], library)


def mock(mocks, n_rows):
    return Job(
        ArborZMockCreator,
        {},
        {"survey": "des", "n_samples": n_rows},
        ["mock", "des", "--rows", n_rows, "-oout/mock.hdf5"],
        lambda: make_mock("des", n_rows),
    )


def _rows(bench, features, sizes):
    bench.compile("joint")
    mocks = Mocks(bench)
    for feature in features:
        for n_rows in sizes:
            work = {"work": feature.__name__.replace("_", " "), "rows": n_rows}
            yield work | through_each(bench, feature(mocks, n_rows))


def on_surveys(bench):
    """Seconds for work on a survey. The command and ceci include their start-up."""
    sizes = bench.sizes
    features = estimate, estimate_without_g, estimate_packed, estimate_zbest, estimate_to_publish
    yield from _rows(bench, (*features, tomography, mock), (sizes.small, sizes.large))
    yield from _rows(bench, [compare_two], (sizes.small, sizes.large // 4))


def on_spectra(bench):
    """Seconds for work on spectra. The command and ceci include their start-up."""
    sizes = max(bench.sizes.small // 10, 200), 2 * bench.sizes.small
    yield from _rows(bench, (train, train_for_a_fainter_target, validate), sizes)
