"""What a model remembers of its training, and how it tells of it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from arborz.adaptation.record import Adaptation
from arborz.grid import Grid
from arborz.methods.joint.settings import JointSettings
from arborz.photometry.columns import Photometry

if TYPE_CHECKING:
    from arborz.photometry.coverage import Coverage


@dataclass(frozen=True)
class Record:
    """What a model remembers of its training.

    Attributes
    ----------
    method : str
        "joint" or "classic".
    n_galaxies : int
        The galaxies that it learnt from. A repeated one counts once.
    settings : dict
        The options, and what the method chose for itself.
    versions : dict
        Of the packages that trained the model.
    holdout_scores : dict
        Those of `metrics.score_pdfs`, for a forest that had not seen the holdout.
    importances : tuple of float
        For each band, then each extra column: the rise in the holdout's log loss without it.
    uncovered_share : float or None
        The share of the target sample, if one was given, that nothing covers.
    joint_settings : JointSettings or None
        How the joint method trained. None for the classic method, and in the oldest files.
    wrong_share : float or None
        The share of the training redshifts that the joint method found to be wrong.
    copied_share : float
        The share of the target sample that only copies cover.
    adaptation : Adaptation or None
        What was done for the target, if it needed anything.
    """

    method: str
    n_galaxies: int
    settings: dict[str, float]
    versions: dict[str, str]
    holdout_scores: dict[str, float] = field(default_factory=dict)
    importances: tuple[float, ...] = ()
    uncovered_share: float | None = None
    joint_settings: JointSettings | None = None
    wrong_share: float | None = None
    copied_share: float = 0.0
    adaptation: Adaptation | None = None

    def describe(
        self, photometry: Photometry, grid: Grid, coverage: Coverage, reading: dict[str, str]
    ) -> str:
        """The lines that `arborz info` prints for a model with these parts.

        `reading` holds the lines in which the classifier says how it reads the bands.
        """
        magnitudes = coverage.brightest, coverage.faintest
        brightest, faintest = self.adaptation.spectra_range if self.adaptation else magnitudes
        lines = {
            "method": self.method,
            "trained on": f"{self.n_galaxies:,} galaxies, with {photometry.ref_band} from "
            f"magnitude {brightest:.2f} to {faintest:.2f}",
            "wrong labels": "" if self.wrong_share is None else f"{self.wrong_share:.1%}",
            **photometry.description() | reading,
            "grid": grid.describe(),
            "settings": _listing(self.settings),
            "holdout scores": _listing(self.holdout_scores),
            "scored on": self._holdout_sample() if self.holdout_scores else "",
            "importance": _listing(
                dict(
                    zip(photometry.bands + photometry.extra_columns, self.importances, strict=False)
                )
            ),
            **self.target_description(),
            "made with": ", ".join(f"{name} {number}" for name, number in self.versions.items()),
        }
        return "\n".join(f"{title:<15} {text}" for title, text in lines.items() if text)

    def _holdout_sample(self) -> str:
        labels = "" if self.wrong_share is None else ", without the redshifts that seem wrong"
        return (
            f"held-out training galaxies at their own depth{labels}; a fainter or shallower "
            "target will score worse (see arborz validate)"
        )

    def target_description(self) -> dict[str, str]:
        """Titled lines on what covers the target sample. There are none if there was no target."""
        if self.uncovered_share is None:
            return {}
        by_spectra = 1 - self.copied_share - self.uncovered_share
        shares = (
            f"spectra cover {by_spectra:.1%}, only copies cover {self.copied_share:.1%}, and "
            f"nothing covers {self.uncovered_share:.1%}"
        )
        return {"target": shares} | (self.adaptation.description() if self.adaptation else {})


def _listing(values: dict[str, float]) -> str:
    return ", ".join(f"{name} ({value:.4g})" for name, value in values.items())
