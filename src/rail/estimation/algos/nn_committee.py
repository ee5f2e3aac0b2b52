"""RAIL stages for the paper's rival, a committee of neural networks in the manner of ANNz."""

from dataclasses import replace
from typing import Any

import numpy as np
from ceci.config import StageParameter as Param

from arborz.errors import require
from arborz.grid import Grid
from arborz.photometry.band_names import reference_band
from arborz.photometry.columns import Photometry
from arborz.training import sample
from rail.arborz_stages import options
from rail.arborz_stages.estimator import BaseEstimator
from rail.arborz_stages.informer import BaseInformer, Labelled


class NNCommitteeInformer(BaseInformer):
    """Train a committee of small neural networks on galaxies of known redshift."""

    name = "NNCommitteeInformer"
    interactive_function = "nn_committee_informer"
    config_options = BaseInformer.config_options | {
        "preset": Param(str, "annz", msg="annz, d1 (larger networks) or cc2 (d1 on colours)."),
        "hidden_layers": options.Unsettable(
            list, "Nodes in each hidden layer. Unset: the preset's."
        ),
        "n_networks": Param(int, 5, msg="Networks in the committee."),
        "use_errors": Param(bool, True, msg="Carry err_bands, if there are any, into the errors."),
        "calibrate_errors": Param(
            bool, True, msg="Fit the noise term's scale, and a floor, to held-out galaxies."
        ),
    }

    def _options(self) -> dict[str, Any]:
        given = super()._options()
        errors = given["err_bands"] or given["default_err_bands"]
        return given | {"use_errors": bool(given["use_errors"] and errors)}

    def _train(self, photometry: Photometry, grid: Grid, galaxies: Labelled) -> Any:
        from arborz.methods.committee.training import PRESETS, train_committee

        config = self.config
        name = config.preset.lower()
        require(name in PRESETS, f"preset must be one of {', '.join(PRESETS)}, not {config.preset}")
        preset = PRESETS[name]
        if config.hidden_layers is not None:
            preset = replace(preset, hidden_layers=tuple(config.hidden_layers))
        if self._options()["ref_band"] is None:
            detected = np.isfinite(photometry.measure(galaxies.columns).stated_magnitudes)
            best = reference_band(photometry.bands, detected.mean(axis=0))
            photometry = replace(photometry, ref_band=best)
        return train_committee(
            sample.select(
                galaxies.columns, galaxies.z, galaxies.weights, photometry, grid, galaxies.groups
            ),
            grid,
            preset,
            config.n_networks,
            config.calibrate_errors,
            config.seed,
            self.progress,
        )


class NNCommitteeEstimator(BaseEstimator):
    """Give each galaxy a Gaussian PDF from a committee of neural networks."""

    name = "NNCommitteeEstimator"
    interactive_function = "nn_committee_estimator"

    def _model_class(self) -> type[Any]:
        from arborz.methods.committee.model import Committee

        return Committee
