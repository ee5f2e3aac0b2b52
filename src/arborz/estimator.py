"""ArborZ as a scikit-learn estimator."""

import logging
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from arborz import tables
from arborz.classic_options import ClassicOptions
from arborz.engine.arrays import Array
from arborz.engine.threads import thread_count
from arborz.errors import ArborZError, require
from arborz.evaluation.metrics import cumulative, truth_terms
from arborz.evaluation.settings import ComparisonSettings
from arborz.grid import Grid
from arborz.limits import DEFAULT_FOLDS
from arborz.methods.classic import training as classic_training
from arborz.methods.joint import training as joint_training
from arborz.methods.joint.classifier import FluxClassifier
from arborz.methods.joint.settings import JointSettings
from arborz.model import Model
from arborz.pdfs.summaries import Estimates
from arborz.photometry import dust
from arborz.photometry.census import RETRAIN, Census
from arborz.photometry.measurements import Measurements
from arborz.table_reader import TableReader
from arborz.tomography import cross_fitting
from arborz.tomography.calibration import Tomography
from arborz.tomography.preparation import TargetSample, prepare
from arborz.tomography.request import DEFAULT_SAMPLES, Request
from arborz.training.job import TrainingJob
from arborz.training.labels import is_measured
from arborz.training.sample import select
from arborz.training.target_sample import select_target
from arborz.training.task import Fit, Task
from arborz.training.train import train
from arborz.validation.folds import divide, field_numbers
from arborz.validation.result import Validation, validate

log = logging.getLogger("arborz")

MAX_FORESTS = 64
PREDICTIONS = ("point", "pdf")


def _ignore(fraction_done: float) -> None:
    pass


@dataclass(eq=False, repr=False)
class ArborZ(RegressorMixin, BaseEstimator):
    """Redshift PDFs from boosted decision trees.

    X has one row for each galaxy. The columns of a plain array are the bands in order of
    wavelength, then any `err_bands`, then any `extra_columns`, then any `ebv_col`. From a
    DataFrame, an astropy Table, a dict or a record array they are taken by name, in any letter
    case, and never by position. The joint method reads a table's errors unasked, and a target may
    lack them: it is then assumed to be as deep as the training set.

    Parameters
    ----------
    method : {"joint", "classic"}, default="joint"
        The joint method tunes itself, and is the more accurate. The classic one is that of Gerdes
        et al. (2010).
    bands : sequence of str, optional
        The magnitude or flux columns, from blue to red. By default, every column of X but the
        redshift, the weights, the errors, `extra_columns`, a usual ID, ra, dec and field.
    ref_band : str, optional
        The band whose magnitude is an input beside the colours. By default it is i, else r, else
        the middle band, among those in which most galaxies are detected.
    mag_limits : mapping or sequence of float, optional
        Classic only: the magnitude that stands for a non-detection, by band. By default, the
        magnitude that 99.5% of the band's training detections are brighter than.
    nondetect_val : float, default=99
        The value that marks a band that was observed, but in which nothing was detected.
    nonobserved_val : float, default=-99
        The value that marks a band that was not observed, as NaN and masks also do.
    flux_zero_point : float, optional
        Set this if the bands hold fluxes. It is the AB magnitude of a unit flux: 31.4 for nJy.
    err_bands : sequence of str, default=()
        One error column for each band, or "(none)" for a band that lacks one. By default they are
        found by name in a table, and a plain array has none.
    extra_columns : sequence of str, default=()
        Further inputs, such as size, in any unit.
    zmin, zmax : float, default=0 and 3
        The ends of the grid on which PDFs are given. At most 2% of the training redshifts may lie
        beyond either.
    nzbins : int, default=301
        The number of points in that grid.
    classic : arborz.classic_options.ClassicOptions, optional
        The settings of the classic method. By default, the paper's.
    n_forests : int, default=1
        Forests that the joint method averages. Time grows in proportion, and accuracy a little.
    random_state : int, default=0
        The seed of every random choice. One seed gives one model.
    n_threads : int, optional
        By default NUMBA_NUM_THREADS, or else every usable core. It changes no result.
    joint : arborz.methods.joint.settings.JointSettings, optional
        The settings of the joint method, which seldom need changing.
    use_errors : bool, optional
        True insists on errors, and False reads none. By default the joint method reads any that it
        finds. The classic one reads only `err_bands`, and then needs a target of the same depth.
    filter_list : sequence of str, default=()
        Each band's filter curve, with which copies are moved in redshift: a name among RAIL's or
        kcorrect's curves, or the path of a text file. By default the bands' names decide.
    predicts : {"point", "pdf"}, default="point"
        What `predict` returns. With "pdf", scikit-learn's `cross_val_predict` gives PDFs.
    ebv_col : str, optional
        The column of E(B-V), by which the bands are dereddened. Targets must then have it too.
    band_a_env : mapping or sequence of float, optional
        Each band's extinction per unit of E(B-V). By default, what RAIL lists for its curve.
    target_ebv_col : str, optional
        The column of E(B-V) of `target`, and of what is estimated, if it is not `ebv_col`. With
        it, a model of dereddened spectra serves a target that is not dereddened.
    target_dereddened : bool, default=False
        Whether those galaxies are dereddened already, and so need no `ebv_col`.

    Attributes
    ----------
    model_ : arborz.model.Model
        The trained model. `arborz.model_file.save` stores it.
    grid_ : ndarray of shape (nzbins,)
        The redshifts at which `predict_pdf` gives the density.
    n_features_in_ : int
        The number of columns that the model reads.
    """

    method: str = "joint"
    bands: Sequence[str] | None = None
    ref_band: str | None = None
    mag_limits: Mapping[str, float] | Sequence[float] | None = None
    nondetect_val: float = 99.0
    nonobserved_val: float = -99.0
    flux_zero_point: float | None = None
    err_bands: Sequence[str] = ()
    extra_columns: Sequence[str] = ()
    zmin: float = 0.0
    zmax: float = 3.0
    nzbins: int = 301
    classic: ClassicOptions | None = None
    n_forests: int = 1
    random_state: int = 0
    n_threads: int | None = None
    joint: JointSettings | None = None
    use_errors: bool | None = None
    filter_list: Sequence[str] = ()
    predicts: str = "point"
    ebv_col: str | None = None
    band_a_env: dust.Coefficients = None
    target_ebv_col: str | None = None
    target_dereddened: bool = False

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        target: Any = None,
        progress: Callable[[float], object] | None = None,
        groups: Any = None,
        y_err: Any = None,
        simulations: Any = None,
    ) -> Self:
        """Train on galaxies of known redshift.

        Rows with no redshift, a placeholder for one, or no band are left out. Rounded redshifts and
        repeated galaxies are recognised. The logger "arborz" reports all of these.

        Parameters
        ----------
        X : array or table
            The galaxies' photometry.
        y : array of shape (N,)
            Their redshifts.
        sample_weight : array of shape (N,), optional
            Only the ratios matter. A row of zero weight is left out.
        target : array or table, optional
            Unlabelled galaxies, laid out like X. Where they lack spectra, the joint method fills
            the gaps with copies of the training galaxies.
        progress : callable, optional
            Is called with the fraction done.
        groups : array of shape (N,), optional
            Numbers or text. Rows that share one are one galaxy: it counts once, and is never both
            learnt from and held out.
        y_err : array of shape (N,), optional
            The standard deviation of each redshift, for the joint method. A missing, zero or
            negative one means that the redshift is exact.
        simulations : pair, optional
            The photometry of simulated galaxies, laid out like X, and their redshifts. The joint
            method treats them as copies: they fill gaps, and never judge the model.

        Returns
        -------
        self
        """
        job = self._job(X, y, sample_weight, target, groups, y_err, simulations)
        return self._holding(
            job.train_whole(thread_count(self.n_threads), progress or _ignore), job
        )

    def validate(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        target: Any = None,
        progress: Callable[[float], object] | None = None,
        groups: Any = None,
        y_err: Any = None,
        simulations: Any = None,
        fields: Any = None,
        n_folds: int = DEFAULT_FOLDS,
        tomo_edges: Sequence[float] = (),
    ) -> Validation:
        """Estimate each galaxy with a model that has not seen it, and score the PDFs.

        The repeats of a galaxy share its fold. The estimator itself is left as it was.

        Parameters
        ----------
        X, y, sample_weight, target, progress, groups, y_err, simulations
            As for `fit`. The weights also weight the scores. A target's scores are forecast.
        fields : array of shape (N,), optional
            Numbers or text. The rows that share one are held out together.
        n_folds : int, default=4
            Each costs most of one training. There are fewer if there are fewer fields.
        tomo_edges : sequence of float, optional
            The tomographic bins. By default, five that the redshifts would fill equally.

        Returns
        -------
        arborz.validation.result.Validation
        """
        n_threads = thread_count(self.n_threads)
        settings = ComparisonSettings(tomo_edges=tomo_edges, seed=self.random_state)
        job = self._job(
            X, y, sample_weight, target, groups, y_err, simulations, min(n_folds, n_threads)
        )
        folds = divide(job, n_folds, self.random_state, groups, fields)
        return validate(job, folds, settings, n_threads, progress or _ignore)

    def tomography(
        self,
        X: Any,
        y: Any,
        target: Any,
        *,
        edges: Sequence[float] | None = None,
        n_bins: int | None = None,
        precision: float | None = None,
        n_target: int | None = None,
        target_weights: Any = None,
        target_bins: Any = None,
        fields: Any = None,
        n_samples: int = DEFAULT_SAMPLES,
        model: Model | None = None,
        sample_weight: Any = None,
        progress: Callable[[float], object] | None = None,
        groups: Any = None,
        y_err: Any = None,
        simulations: Any = None,
    ) -> Tomography:
        """Train for a target, choose its tomographic bins, and prepare their calibration.

        The estimator itself is left as it was.

        Parameters
        ----------
        X, y, sample_weight, progress, groups, y_err, simulations
            As for `fit`.
        target : array or table
            The target, or a random sample of it. At most 100,000 rows are used.
        edges : sequence of float, optional
            The edges of the bins in `zmode`.
        n_bins : int, optional
            The number of equally filled bins instead; five if neither is given.
        precision : float, optional
            Drop the galaxies that cost the most, until the error of each bin's mean is at most
            this times 1 + z. A bin that cannot reach it keeps them all.
        n_target : int, optional
            The rows of the whole target, if `target` is a sample. `precision` needs it.
        target_weights : array of shape (M,), optional
            The weights of the rows of `target`.
        target_bins : array of shape (M,), optional
            Their bins from 0 by another classifier, negative for none. These are then calibrated.
        fields : array of shape (N,), optional
            Numbers or text: the field on the sky of each spectrum, for the sample variance.
        n_samples : int, default=100
            The number of realisations.
        model : arborz.model.Model, optional
            A trained model to use. If it was trained on other spectra, these judge it directly.

        Returns
        -------
        arborz.tomography.calibration.Tomography
        """
        n_threads, seed = thread_count(self.n_threads), self.random_state
        report = progress or _ignore
        require(
            self.method == "joint" and (not model or isinstance(model.classifier, FluxClassifier)),
            "tomography needs the joint method, and a model of release 0.2.0 or later",
        )
        require(target is not None, "tomography needs the target, or a sample of it")
        grid = Grid(self.zmin, self.zmax, self.nzbins)
        request = Request(
            grid, edges, n_bins, precision, n_target, n_samples, target_bins is not None
        )
        job = self._job(X, y, sample_weight, target, groups, y_err, simulations, min(2, n_threads))
        n_rows = len(TableReader(self).measure(target, job.sample.photometry))
        sample = TargetSample.draw(n_rows, target_weights, target_bins, request, seed)
        numbers = field_numbers(np.zeros(len(job.z)) if fields is None else fields, len(job.z))
        if model and not model.classifier.reads(job.sample.photometry):
            raise ArborZError(
                f"the model reads {', '.join(model.photometry.bands)}, but the spectra have "
                f"{', '.join(job.sample.photometry.bands)}"
            )
        places, are_new = cross_fitting.choose_spectra(job, model, seed)
        judges = cross_fitting.with_only(job, places)
        folds = None if are_new else cross_fitting.folds_of(judges, seed)

        model = model or job.train_whole(n_threads, lambda done: report(0.6 * done))
        fitted, settings = (
            copy(self)._holding(model.adapted(grid=grid), job),
            self.joint or JointSettings(),
        )
        if folds is None:
            held_out = cross_fitting.judged_by(fitted.model_, judges, n_threads)
        else:
            held_out = cross_fitting.cross_fitted(
                judges, folds, settings, n_threads, lambda done: report(0.6 + 0.4 * done)
            )
        spectra = held_out, numbers[job.sample.rows[places]]
        galaxies = fitted._measure(target), sample
        return prepare(
            fitted.model_, fitted.estimate, *spectra, *galaxies, request, seed, n_threads
        )

    def _holding(self, model: Model, job: TrainingJob) -> Self:
        self.model_ = model.adapted(TableReader(self).for_target(model.photometry))
        self.grid_, self.n_features_in_ = self.model_.grid.points, job.columns.shape[1]
        return self

    def _job(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        target: Any,
        groups: Any,
        y_err: Any,
        simulations: Any,
        n_at_once: int = 1,
    ) -> TrainingJob:
        """Read and check the arguments of `fit`. Memory must suffice for `n_at_once` trainings."""
        grid, n_threads = Grid(self.zmin, self.zmax, self.nzbins), thread_count(self.n_threads)
        require(
            self.predicts in PREDICTIONS,
            f'predicts must be "point" or "pdf", not {self.predicts!r}',
        )
        require(
            isinstance(self.random_state, int | np.integer) and 0 <= self.random_state < 2**32,
            f"the seed (random_state) must be a whole number from 0, not {self.random_state}",
        )
        require(y is not None, "fit requires y to be passed, but the target y is None")
        fit_method, row_bytes = self._method(n_threads)
        z = tables.as_floats(y, "y")
        weights = None if sample_weight is None else tables.as_floats(sample_weight, "the weights")
        z_errors = None if y_err is None else tables.as_floats(y_err, "y_err")
        reader, per_row = TableReader(self), (z, weights, z_errors)
        photometry, columns = reader.training(X, [a for a in per_row if a is not None], z_errors)
        z = tables.as_column(z, len(columns), "y")
        if weights is not None:
            weights = tables.as_column(weights, len(columns), "sample_weight")
        if z_errors is not None:
            z_errors = tables.as_column(z_errors, len(columns), "y_err")
            if self.method == "classic":
                log.warning("the classic method takes no account of the redshifts' errors")
        if target is not None:
            target = reader.in_training_columns(target, reader.for_target(photometry), "the target")
        if simulations is not None:
            require(len(simulations) == 2, "simulations must be a pair: photometry and redshifts")
            simulated = reader.simulated(simulations[0], photometry)
            labels = tables.as_floats(simulations[1], "the simulated redshifts")
            simulations = simulated, tables.as_column(labels, len(simulated), "simulations[1]")
        if self.method == "classic" and (target is not None or simulations is not None):
            log.warning("only the joint method makes copies; the classic one is not adapted")
        for name, column in zip(photometry.bands, columns.T, strict=False):
            require(not tables.agree(column, z), f"the band {name} holds the redshifts themselves")
        photometry = reader.with_reference_band(photometry, columns)

        row_bytes *= n_at_once
        sample = select(columns, z, weights, photometry, grid, groups, row_bytes, z_errors)
        seed, fitted = int(self.random_state), sample.photometry
        return TrainingJob(
            columns,
            z,
            sample,
            select_target(
                target, simulations, self.filter_list, fitted, grid, seed, reader.for_target(fitted)
            ),
            partial(train, grid=grid, method=self.method, fit_method=fit_method, seed=seed),
        )

    def estimate(self, X: Any, prior: Any = None) -> Estimates:
        """Estimate PDFs, with their summaries and flags.

        Undeclared sentinels, a missing E(B-V), and colours that are offset from the training set's
        are logged.

        Parameters
        ----------
        X : array or table
            The galaxies' photometry.
        prior : array of shape (nzbins,), optional
            An N(z) on `grid_` that replaces the training set's.

        Returns
        -------
        arborz.pdfs.summaries.Estimates
        """
        return self._estimate(self._measure(X), prior)

    def predict_pdf(self, X: Any) -> Array:
        """The density at each redshift of `grid_`, of shape (N, nzbins)."""
        return self.estimate(X).pdf

    def predict(self, X: Any) -> Array:
        """Each PDF's mode; for "classic", as in the paper, its mean. See also `predicts`."""
        if self.predicts == "pdf":
            return self.predict_pdf(X)
        return self.estimate(X).summaries["zmean" if self.method == "classic" else "zmode"]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the CDE loss, so that higher is better.

        Parameters
        ----------
        X : array or table
            The galaxies' photometry.
        y : array of shape (N,)
            Their redshifts. Rows with NaN, a failure code or a placeholder do not count.
        sample_weight : array of shape (N,), optional
            The weights of the mean.
        """
        galaxies = self._measure(X)
        z = tables.as_column(tables.as_floats(y, "y"), len(galaxies), "y")
        weights = np.ones(len(z)) if sample_weight is None else sample_weight
        weights = tables.as_column(
            tables.as_floats(weights, "the weights"), len(z), "sample_weight"
        )
        known = is_measured(z, galaxies.magnitudes, self.model_.grid)
        require(weights[known].any(), "no row has both a redshift and a weight")
        pdf = self._estimate(galaxies[known]).pdf
        terms = truth_terms(pdf, cumulative(pdf, self.grid_), self.grid_, z[known])
        return -float(np.average(terms.cde, weights=weights[known]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _measure(self, X: Any) -> Measurements:
        check_is_fitted(self)
        return TableReader(self).measure(X, self.model_.photometry)

    def _estimate(self, galaxies: Measurements, prior: Any = None) -> Estimates:
        model = self.model_
        theirs = replace(galaxies.photometry, sentinels=model.photometry.sentinels)
        if prior is not None or theirs != model.photometry:
            model = model.adapted(galaxies.photometry, prior=prior)
        estimates, census = model.estimate(galaxies, self.n_threads), Census(galaxies.photometry)
        census.add(galaxies, estimates.summaries["flags"])
        census.check("X")
        for line in census.warnings():
            log.warning(line)
        if model.record.uncovered_share is None and census.is_much_uncovered():
            self.model_.photometry.warn_once(RETRAIN)
        return estimates

    def _method(self, n_threads: int) -> tuple[Callable[[Task], Fit], int]:
        """The method's training, and the memory that it needs for each row."""
        require(1 <= self.n_forests <= MAX_FORESTS, f"n_forests must be from 1 to {MAX_FORESTS}")
        if self.method == "joint":
            settings = self.joint or JointSettings()
            row_bytes = joint_training.row_bytes(settings, self.n_forests, n_threads)
            fit = partial(joint_training.fit, settings=settings, n_forests=self.n_forests)
            return fit, row_bytes
        if self.method == "classic":
            return partial(classic_training.fit, options=self.classic or ClassicOptions()), 0
        raise ArborZError(f'method must be "joint" or "classic", not {self.method!r}')
