"""ArborZ's RAIL stages: photometric redshift PDFs from boosted decision trees."""

import dataclasses
import logging
from typing import Any

from ceci.config import StageParameter as Param

from arborz.classic_options import ClassicOptions
from arborz.grid import Grid
from arborz.photometry.columns import ErrorPolicy, Photometry
from arborz.spectra.filters import filters_of, is_installed
from rail.arborz_io.catalogue import Catalogue, open_catalogue
from rail.arborz_io.handles import is_unset
from rail.arborz_stages import options
from rail.arborz_stages.estimator import BaseEstimator
from rail.arborz_stages.informer import BaseInformer, Labelled
from rail.arborz_stages.photometry_options import coefficients, curves, with_dust
from rail.arborz_stages.samples import SampleReader

CLASSIC_OPTIONS = options.from_dataclass(ClassicOptions, "For classic only. ")


class ArborZInformer(BaseInformer):
    """Train ArborZ's boosted trees on galaxies with known redshifts.

    Attributes
    ----------
    summary : list of str
        The last model's description, but for the lines on its target, which training logs.
    """

    name = "ArborZInformer"
    interactive_function = "arborz_informer"
    path_or_data_options = ("target_sample", "simulations")
    config_options = BaseInformer.config_options | dict(
        method=Param(str, "joint", msg="joint, which tunes itself, or classic, the paper's."),
        n_forests=Param(int, 1, msg="Joint: forests to average; more are slower, a little better."),
        target_sample=options.Unsettable(
            str, "Joint: catalogue of the target. Copies fill the gaps where it has no spectra."
        ),
        simulations=options.Unsettable(
            str, "Joint: a simulated catalogue with redshifts, whose galaxies serve as copies."
        ),
        **options.shared_but_unset("filter_list"),
        default_filter_list=options.Unsettable(
            list, "Curves to use if they are installed. Unset: the catalogue tag's."
        ),
        target_ebv_col=options.Unsettable(
            str, "Column of E(B-V) of target_sample and later targets. Unset: ebv_col."
        ),
        target_dereddened=Param(
            bool, False, msg="target_sample and later targets are dereddened already."
        ),
        redshift_err_col=options.Unsettable(
            str, "Joint: column of the redshifts' errors. A missing, zero or negative one is exact."
        ),
        **CLASSIC_OPTIONS,
    )

    summary: list[str]

    def _error_policy(self) -> ErrorPolicy:
        return "optional" if self.config.method == "joint" else "required"

    def _train(self, photometry: Photometry, grid: Grid, galaxies: Labelled) -> Any:
        estimator = self._estimator(photometry, grid)
        model = estimator.fit(**self._fit_arguments(photometry, galaxies)).model_
        logged = tuple(model.record.target_description())  # by the training itself
        lines = model.describe().splitlines()
        self.summary = [line for line in lines if not line.startswith(logged)]
        self._report(self.summary)
        return model

    def _estimator(self, photometry: Photometry, grid: Grid) -> Any:
        from arborz import ArborZ

        given = self._options()
        classic = {name: self.config[name] for name in CLASSIC_OPTIONS}
        return ArborZ(
            method=self.config.method,
            bands=photometry.bands,
            ref_band=given["ref_band"],
            mag_limits=photometry.mag_limits,
            nondetect_val=photometry.nondetect_val,
            nonobserved_val=photometry.nonobserved_val,
            flux_zero_point=photometry.flux_zero_point,
            err_bands=photometry.err_bands,
            use_errors=False if photometry.error_policy == "declined" else None,
            extra_columns=photometry.extra_columns,
            classic=ClassicOptions(**classic),
            n_forests=self.config.n_forests,
            random_state=self.config.seed,
            n_threads=self.n_threads,
            filter_list=curves(given),
            ebv_col=photometry.ebv_col,
            band_a_env=coefficients(given, photometry.bands),
            target_ebv_col=None if is_unset(given["target_ebv_col"]) else given["target_ebv_col"],
            target_dereddened=given["target_dereddened"],
            **dataclasses.asdict(grid),
        )

    def _fit_arguments(self, photometry: Photometry, galaxies: Labelled) -> dict[str, Any]:
        config, target, simulations = self.config, None, None
        if not (is_unset(config.target_sample) and is_unset(config.simulations)):
            with self._open_input() as training:
                stated = training.flux_zero_point(photometry.bands)
            reader = SampleReader(photometry, stated, self._options())
            if not is_unset(config.target_sample):
                with open_catalogue(config.target_sample, config.hdf5_groupname) as catalogue:
                    target = reader.target(catalogue, self._for_target(photometry))
            if not is_unset(config.simulations):
                with open_catalogue(config.simulations, config.hdf5_groupname) as catalogue:
                    simulations = reader.simulations(catalogue)
            self._tell_of_absent_curves()
        return {
            "X": galaxies.columns,
            "y": galaxies.z,
            "sample_weight": galaxies.weights,
            "target": target,
            "progress": self.progress,
            "groups": galaxies.groups,
            "y_err": galaxies.z_errors,
            "simulations": simulations,
        }

    def _check(self, catalogue: Catalogue) -> tuple[Photometry, dict[str, str]]:
        photometry, names = super()._check(catalogue)
        if self.config.filter_list:
            filters_of(photometry.bands, curves(self._options()))
        self._for_target(photometry)
        return photometry, names

    def _sources(self) -> list[Any]:
        return [*super()._sources(), *(self.config.filter_list or ())]

    def _for_target(self, training: Photometry) -> Photometry:
        column, is_dereddened = self.config.target_ebv_col, self.config.target_dereddened
        return with_dust(training, self._options(), column, is_dereddened)

    def _tell_of_absent_curves(self) -> None:
        given = self._options()
        tags = () if given["filter_list"] else given["default_filter_list"] or ()
        if absent := [name for name in tags if name and not is_installed(name)]:
            logging.getLogger("arborz").warning(
                f"the catalogue tag's curves {', '.join(absent)} are not installed, so the names "
                "of those bands decide; filter_list can give the curves' files"
            )


class ArborZEstimator(BaseEstimator):
    """Estimate a redshift PDF for each galaxy with a trained ArborZ model."""

    name = "ArborZEstimator"
    interactive_function = "arborz_estimator"
    path_or_data_options = ("prior",)
    config_options = BaseEstimator.config_options | {
        "prior": options.Unsettable(
            str, "qp file of an N(z) to put in place of the training N(z)."
        ),
        "use_errors": options.of_estimator(
            "use_errors", "False reads no errors, and assumes the training set's depth."
        ),
    }

    def _model_class(self) -> type[Any]:
        from arborz.model import Model

        return Model
