"""Bringing the description of an older model up to date, one version at a time.

A step knows only the two versions that it joins. It imports no class and no default: the numbers
that the older code used are written out, so that its models keep their PDFs.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from arborz.storage.description import Entry

Changes = dict[str, Callable[[dict[str, Entry]], dict[str, Entry]]]
"""For the parts of each tag, what turns their fields into those of the next version."""


def migrate(description: Entry, version: int) -> Entry:
    """The description of a model of format `version`, in the form of the current one."""
    for step in STEPS[version - 1 :]:
        description = step(description)
    return description


def _entries(**values: Any) -> dict[str, Entry]:
    return {name: _entry(value) for name, value in values.items()}


def _entry(value: Any) -> Entry:
    if isinstance(value, tuple):
        return {"tuple": [_entry(item) for item in value]}
    return value if isinstance(value, dict) else {"value": value}


def _part(tag: str, **values: Any) -> Entry:
    return {"part": tag, "fields": _entries(**values)}


# Version 1 named classes, and left its numbers in the code.

_V1_VETTING = _part(
    "vetting",
    magnitude_reach=15.0,
    # Version 1 took sentinels among fluxes for non-detections. These are version 2's first rules.
    negative_reach=30.0,
    limit_offsets=(-5.0, 10.0),
    codes=(
        *(9.99, 9.999, 99.0, 99.9, 99.99, 99.999, 999.0, 999.9, 999.99, 999.999),
        *(9999.0, 9999.9, 9999.99, 99999.0, 999999.0),
    ),
    least_repeats=8,
    least_excess=5.0,
    neighbours=10,
    neighbour_quantile=0.8,
    most_sentinels=5,
    bright_quantile=0.999,
)
_V1_CUTOFFS = _part("mixture_cutoffs", least_membership=2e-3, reach=4.0)
_V1_MARGINALISER = _part(
    "marginaliser",
    draws_for_one=8,
    draws_for_more=16,
    noise_left=0.8,
    floor=1e-9,
    cutoffs=_V1_CUTOFFS,
)
_V1_SUMMARIES = _part(
    "summary_settings", odds_window=0.06, peak_share=0.1, peak_contrast=2.0, lost_share=0.01
)
# Each class's tag, and the fields that it gains.
_V1_CLASSES = {
    "Model": _part("model", summary_settings=_V1_SUMMARIES, fingerprints=None),
    "Record": _part(
        "record", joint_settings=None, wrong_share=None, copied_share=0.0, adaptation=None
    ),
    "Grid": _part("grid"),
    "Photometry": _part(
        "photometry",
        inverse_variances=(),
        sentinels=(),
        vetting=_V1_VETTING,
        error_policy="required",
        ebv_col=None,
        band_a_env=(),
        training_ebv_col=None,
    ),
    "ColourLocus": _part("colour_locus", widths=0.0, rows=170.0, lost_shares=0.0),
    "Coverage": _part(
        "coverage",
        faint_scale=2.0,
        bright_scale=10.0,
        colour_scale=6.0,
        flat_scale=3.0,
        keeps_means=False,
    ),
    "Scaling": _part("scaling", error_reach=2.0),
    "RedshiftBins": _part(
        "redshift_bins",
        tail_share=0.002,
        floor_share=1e-5,
        least_cell_share=1e-6,
        least_prior_ratio=1e-6,
    ),
    "Mixture": _part("mixture"),
    "Binning": _part("binning"),
    "Trees": _part("trees"),
    "JointForest": _part("joint_forest", fading=None, gap_weights=()),
    "FirstGuess": _part("mixture_guess", trust=0.75, floor=0.01, cutoffs=_V1_CUTOFFS),
    "ClassicForests": _part("classic_forests"),
    "BinForests": _part("bin_forests"),
    "ScoreDensities": _part("score_densities", lowest_log_odds=-40.0),
    "Committee": _part(
        "committee",
        max_magnitude_error=1.0,
        flat_share=1e-6,
        reach=10.0,
        least_width=0.5,
        summary_settings=_V1_SUMMARIES,
    ),
    "Inputs": _part("committee_inputs"),
    "Networks": _part("committee_networks"),
}


def _from_version_1(entry: Entry) -> Entry:
    if "class" not in entry:
        return entry
    name, added = entry["class"], _V1_CLASSES[entry["class"]]
    fields = {field: _from_version_1(value) for field, value in entry["fields"].items()}
    if name == "Coverage":
        fields["outlier_limit"] = fields.pop("most_surprising")
    if name == "Model":
        moved = {field: fields.pop(field) for field in ("scaling", "mixture", "forest")}
        fields["classifier"] = _part("colour_classifier", **moved, marginaliser=_V1_MARGINALISER)
    return {"part": added["part"], "fields": fields | added["fields"]}


# Version 2 kept the mixtures at every magnitude, and excused no colour by the error ratios.

_V2_GAINS = {
    "blended_guess": _entries(reference_bounds=(), reference_sensitivity=0.0),
    "colour_outliers": _entries(ratio_weight=0.0),
}


# Version 3 had no depth gauge, one learning rate, and a laxer backtest.

_V3_GAINS = {
    "adaptation": _entries(losing_share=0.1, saving_gain=1e9),
    "denoiser": _entries(gauge=None, gauge_range=(-1.0, 1.5)),
    "joint_settings": _entries(
        even_share=0.0, gauge_steps=0, small_set_rate=0.006, rate_sizes=(2000.0, 9000.0)
    ),
}


# In version 4, one specialist for each gap took the place of the last network, with one trust.
# No copy had a slight loss of depth.


def _with_teams(guess: dict[str, Entry]) -> dict[str, Entry]:
    if "part" not in guess["specialists"]:
        return guess
    kept, fields = guess["networks"]["tuple"][:-1], dict(guess["specialists"]["fields"])
    lone, share, trust = fields.pop("networks")["tuple"], fields.pop("share"), fields.pop("trust")
    fields |= _entries(
        teams=tuple((*kept, network) for network in lone),
        trusts=(trust,) * len(lone),
        shares=(*((1 - share["value"]) / len(kept) for _ in kept), share),
    )
    return guess | {"specialists": {"part": "specialists", "fields": fields}}


_V4_SETTINGS = _entries(
    even_losses=(0.03, 0.19, 1.2),
    slight_share=0.0,
    gauge_slight_share=0.0,
    new_field_share=1.0,
    new_field_correlation=0.98,
    specialist_optimism=0.01,
)
_V4_CHANGES: Changes = {
    "network_guess": _with_teams,
    "joint_settings": lambda fields: fields | _V4_SETTINGS,
}


def _changed(changes: Changes, entry: Entry) -> Entry:
    if "part" not in entry:
        return entry
    fields = {field: _changed(changes, value) for field, value in entry["fields"].items()}
    return entry | {"fields": changes.get(entry["part"], dict)(fields)}


def _gaining(gains: dict[str, dict[str, Entry]]) -> Changes:
    return {tag: partial(dict, **gained) for tag, gained in gains.items()}


STEPS: tuple[Callable[[Entry], Entry], ...] = (
    _from_version_1,
    partial(_changed, _gaining(_V2_GAINS)),
    partial(_changed, _gaining(_V3_GAINS)),
    partial(_changed, _V4_CHANGES),
)
"""The first step takes version 1 to 2, and so on. Adding one raises the format's version."""
