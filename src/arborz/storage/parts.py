"""The parts that a model file may hold, each under a tag that never changes.

To store a new class, make it a frozen dataclass and give it a line here. Its fields may hold
arrays, JSON values, other parts, and tuples of these. It checks its arrays in `__post_init__`, and
it keeps in its fields every number that it uses in estimation.

A class may move or be renamed freely: change its line. A new field, or any other change of one,
needs a step in `arborz.storage.migrations`.
"""

import pkgutil

from arborz.errors import require

# Named, not imported: most of these modules load numba.
PARTS = {
    "model": "arborz.model:Model",
    "record": "arborz.training.record:Record",
    "fingerprints": "arborz.training.fingerprints:Fingerprints",
    "grid": "arborz.grid:Grid",
    "photometry": "arborz.photometry.columns:Photometry",
    "vetting": "arborz.photometry.sentinels:Vetting",
    "colour_locus": "arborz.photometry.colour_locus:ColourLocus",
    "coverage": "arborz.photometry.coverage:Coverage",
    "scaling": "arborz.photometry.inputs:Scaling",
    "redshift_bins": "arborz.pdfs.bins:RedshiftBins",
    "summary_settings": "arborz.pdfs.summaries:SummarySettings",
    "mixture": "arborz.engine.mixture.gaussians:Mixture",
    "mixture_cutoffs": "arborz.engine.mixture.conditional:Cutoffs",
    "binning": "arborz.engine.trees.binning:Binning",
    "trees": "arborz.engine.trees.predictor:Trees",
    "colour_classifier": "arborz.methods.colour_classifier:ColourClassifier",
    "marginaliser": "arborz.methods.marginal:Marginaliser",
    "joint_forest": "arborz.methods.joint.forest:JointForest",
    "joint_settings": "arborz.methods.joint.settings:JointSettings",
    "mixture_guess": "arborz.methods.joint.mixture_guess:MixtureGuess",
    "blended_guess": "arborz.methods.joint.blended_guess:BlendedGuess",
    "network_guess": "arborz.methods.joint.network_guess:NetworkGuess",
    "density_network": "arborz.methods.joint.density_network:DensityNetwork",
    "specialists": "arborz.methods.joint.specialists:Specialists",
    "network": "arborz.engine.network.layers:Network",
    "gaps": "arborz.adaptation.gaps:Gaps",
    "adaptation": "arborz.adaptation.record:Adaptation",
    "backtest": "arborz.adaptation.record:Backtest",
    "fading": "arborz.methods.joint.fading:Fading",
    "flux_classifier": "arborz.methods.joint.classifier:FluxClassifier",
    "denoiser": "arborz.photometry.denoising:Denoiser",
    "depth_gauge": "arborz.photometry.depth_gauge:DepthGauge",
    "noise_model": "arborz.photometry.noise:NoiseModel",
    "colour_outliers": "arborz.photometry.colour_outliers:ColourOutliers",
    "classic_forests": "arborz.methods.classic.forest:ClassicForests",
    "bin_forests": "arborz.methods.classic.forest:BinForests",
    "score_densities": "arborz.methods.classic.calibration:ScoreDensities",
    "committee": "arborz.methods.committee.model:Committee",
    "committee_inputs": "arborz.methods.committee.model:Inputs",
    "committee_networks": "arborz.methods.committee.model:Networks",
}


def class_of(tag: str) -> type:
    """The class that has this tag. A file can ask for no other."""
    require(tag in PARTS, f"it holds an unknown part, {tag!r}; is it from a later release?")
    cls: type = pkgutil.resolve_name(PARTS[tag])
    return cls


def tag_of(cls: type) -> str:
    """The tag under which this class is stored."""
    name = f"{cls.__module__}:{cls.__qualname__}"
    for tag, known in PARTS.items():
        if known == name:
            return tag
    raise TypeError(f"{name} cannot be stored: give it a tag in {__name__}")
