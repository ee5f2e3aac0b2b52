"""What the classifier and the summarizers share: a trained model, and the spectra behind it."""

import dataclasses
import os
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np
from ceci.config import StageParameter as Param
from rail.core.data import DataHandle

from arborz.engine.arrays import Array
from arborz.errors import require
from arborz.photometry import dust
from arborz.photometry.columns import Photometry
from arborz.photometry.error_search import in_training_columns
from rail.arborz_io.catalogue import open_catalogue
from rail.arborz_io.handles import is_unset
from rail.arborz_io.model_handle import open_model
from rail.arborz_stages import options
from rail.arborz_stages.informer import read_groups
from rail.arborz_stages.job import EstimationJob, adapted_model
from rail.arborz_stages.option_values import ESTIMATOR_DEFAULTS, GRID, SENTINELS, fill_unset
from rail.arborz_stages.photometry_options import in_training_unit
from rail.arborz_stages.tomography.base import TARGET_OPTIONS, TomographyStage
from rail.arborz_stages.tomography.target import Target

if TYPE_CHECKING:
    from arborz.tomography.calibration import Tomography

MODEL_OPTIONS = {
    **TARGET_OPTIONS,
    **options.COMMON,
    **options.shared_but_unset("bands", *SENTINELS, *GRID, "filter_list"),
    "usecols": options.Unsettable(list, "The target's bands as TXPipe gives them. It beats bands."),
    "use_errors": options.of_estimator(
        "use_errors", "False reads no errors of the target, and assumes the training set's depth."
    ),
    "dereddened": options.of_estimator("dereddened", "The target is dereddened already."),
    "spectra": options.Unsettable(
        str, "The catalogue that the model was trained on, unless it comes as spec_input."
    ),
    "spec_groupname": options.Unsettable(str, "The spectra's table, if their file holds several."),
    "spec_weightcol": options.Unsettable(str, "The spectra's column of weights."),
    "redshift_err_col": options.Unsettable(str, "The spectra's column of errors of the redshifts."),
    "group_col": options.Unsettable(str, "The spectra's column that one galaxy's rows share."),
    "seed": Param(int, 0, msg="Seed of the folds and the realisations."),
}


class TrainedStage(TomographyStage):
    """A stage of tomography that is given an ordinary ArborZ model. Its `input` is the target."""

    path_or_data_options = ("spectra",)

    def open_model(self, tag: str = "model", **kwargs: Any) -> None:
        """Take note of a model, which is loaded when the stage runs, and never by pickle."""
        if not is_unset(source := kwargs.get(tag)):
            self.config[tag] = os.fspath(source) if isinstance(source, os.PathLike) else source
        if isinstance(source := self.config.get(tag), DataHandle):
            self.set_data(tag, source, do_read=False)  # links the stages, for a saved pipeline

    def get_config_dict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Return the options for a saved pipeline, where a handle must give way to its path."""
        saved = super().get_config_dict(*args, **kwargs)
        return {name: getattr(value, "path", value) for name, value in saved.items()}

    def _sources(self) -> list[Any]:
        return [*super()._sources(), *(self.config.filter_list or ())]

    def _new_job(self, stack: ExitStack) -> EstimationJob:
        """Load the model, and check that the target suits it."""
        from arborz.model import Model

        self.open_model()
        self._output_paths()
        source = self.config.get("model")
        source = self.get_handle("model", allow_missing=True) if is_unset(source) else source
        self.model = open_model(source, Model).model
        given = self.config.to_dict() | {"bands": self.config.usecols or self.config.bands}
        tag = options.rail_defaults(given["bands"]) if options.tag_is_active() else {}
        given = fill_unset({**ESTIMATOR_DEFAULTS, **given}, tag) | options.passed_on()
        given["redshift_col"] = ""  # the target's own are never read
        target = stack.enter_context(self._open_input())
        return EstimationJob(adapted_model(self.model, given), target, given, self.n_threads)

    def _prepare(
        self, job: EstimationJob, target: Target, spectra: Any, **request: Any
    ) -> Tomography:
        """Hold the model against its own spectra, which have the columns that it was trained on."""
        from arborz import ArborZ

        config, stored, theirs = self.config, self.model.photometry, job.model.photometry
        ebv_col = stored.training_ebv_col
        training = dust.with_dereddening(stored, ebv_col, is_dereddened=not ebv_col)
        estimator = ArborZ(
            method=self.model.method,
            joint=self.model.record.joint_settings,
            **{name: getattr(training, name) for name in _PHOTOMETRY},
            use_errors=bool(training.err_bands),
            band_a_env=training.band_a_env or theirs.band_a_env or None,
            target_ebv_col=theirs.ebv_col,
            target_dereddened=not theirs.ebv_col,
            filter_list=config.filter_list or (),
            random_state=config.seed,
            n_threads=self.n_threads,
            **dataclasses.asdict(job.model.grid),
        )
        with open_catalogue(spectra, config.spec_groupname) as catalogue:
            catalogue.require_rows()
            X = catalogue.read(training.columns)
            columns: dict[str, Any] = {
                argument: catalogue.read([config[option]]).ravel()
                for argument, option in _NUMBERS.items()
                if not is_unset(config[option])
            }
            if not is_unset(config.field_col):
                columns["fields"] = catalogue.read_ids(config.field_col)
            groups = read_groups(catalogue, config.group_col)
        sample = _as_training(target.sample(list(theirs.columns)), theirs, training)
        if "edges" not in request:
            bins = target.sample_bins()
            request["target_bins"] = np.zeros(len(sample), int) if bins is None else bins
        return estimator.tomography(
            X,
            target=sample,
            groups=groups,
            n_target=target.catalogue.n_rows,
            target_weights=target.sample_weights(),
            model=self.model.adapted(training),
            progress=self._show_progress(0, 0.5),
            **columns,
            **request,
        )


# The arguments of ArborZ, and of its `tomography`, with the fields and options that give them.
_PHOTOMETRY = (
    *("bands", "ref_band", "mag_limits", *SENTINELS, "flux_zero_point"),
    *("err_bands", "extra_columns", "ebv_col"),
)
_NUMBERS = {"y": "redshift_col", "sample_weight": "spec_weightcol", "y_err": "redshift_err_col"}


def _as_training(raw: Array, theirs: Photometry, training: Photometry) -> Array:
    """Rewrite a target's columns with the errors and the unit of the training set."""
    ours = dataclasses.replace(training, ebv_col=theirs.ebv_col, band_a_env=theirs.band_a_env)
    raw = in_training_columns(raw, theirs, ours)
    marks = [raw[:, : len(ours.bands)] == getattr(theirs, name) for name in SENTINELS]
    for name, is_marked in zip(SENTINELS, marks, strict=True):
        raw[:, : len(ours.bands)][is_marked] = getattr(ours, name)
    if theirs.flux_zero_point == ours.flux_zero_point:
        return raw
    require(
        theirs.flux_zero_point is not None,
        "the model was trained on fluxes, so its calibration needs the target in fluxes too",
    )
    return in_training_unit(raw, theirs.flux_zero_point or 0, ours)
