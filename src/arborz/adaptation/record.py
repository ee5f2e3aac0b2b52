"""What a model remembers of its adaptation to a target, and how it tells of it."""

from dataclasses import dataclass

from arborz.errors import require

SHOWN_SCORES = {"cde": "CDE loss", "nll": "log loss", "nmad": "scatter", "out15": "outliers"}


@dataclass(frozen=True)
class Backtest:
    """How a model of the brighter spectra did on the fainter ones.

    Attributes
    ----------
    cut
        The reference magnitude between the two.
    n_galaxies
        The faint galaxies that were scored.
    with_copies, without_copies
        The figures of `metrics.score_pdfs`.
    foreseen
        The figures with copies, had the redshifts been drawn from the PDFs themselves.
    copies_alone
        The figures with no weight on the networks that saw no copies.
    """

    cut: float
    n_galaxies: int
    with_copies: dict[str, float]
    without_copies: dict[str, float]
    foreseen: dict[str, float]
    copies_alone: dict[str, float]


@dataclass(frozen=True)
class Adaptation:
    """What was done for a target.

    Attributes
    ----------
    spectra_range
        The reference magnitudes of the brightest and the faintest spectra.
    curves
        The name of each band's filter curve, with "" for a stand-in. Empty if there were none.
    n_simulated
        The user's simulated galaxies among the donors.
    weights
        Where only copies cover: of the network that saw them, the others, and the trees.
    backtest
        None if there were too few spectra for one.
    losing_share, saving_gain
        No copies are used if, alone, they worsen the backtest's CDE loss by over this share, unless
        they lower its log loss by this much. The CDE loss hardly sees the outliers that they mend.
    """

    spectra_range: tuple[float, ...]
    curves: tuple[str, ...]
    n_simulated: int
    weights: tuple[float, ...]
    backtest: Backtest | None
    losing_share: float = 0.05
    saving_gain: float = 0.1

    def __post_init__(self) -> None:
        require(
            (len(self.spectra_range), len(self.weights)) == (2, 3),
            "the record of the adaptation is malformed",
        )

    @property
    def copies_lost(self) -> bool:
        """Whether the backtest found the spectra alone so much better that no copies are used."""
        if self.backtest is None:
            return False
        alone, without = self.backtest.copies_alone, self.backtest.without_copies
        is_blunter = alone["cde"] - without["cde"] > self.losing_share * abs(without["cde"])
        return is_blunter and without["nll"] - alone["nll"] < self.saving_gain

    def description(self) -> dict[str, str]:
        """Titled lines for a person."""
        if self.copies_lost:
            copies = "not used, since in the backtest the spectra alone did far better"
        elif not self.curves:
            copies = "dimmed only; with filter_list they would be moved in redshift too"
        elif all(self.curves):
            copies = f"dimmed, and moved in redshift through {', '.join(self.curves)}"
        else:
            copies = (
                "dimmed, and moved in redshift through typical bands of these letters; "
                "with filter_list the real curves would move them more truly"
            )
        adapted, plain, trees = self.weights
        lines = {
            "copies": copies,
            "simulations": f"{self.n_simulated:,} galaxies" if self.n_simulated else "",
            "beyond spectra": f"weights {adapted:.2f} on the network that saw the copies, "
            f"{plain:.2f} on the spectra's own, and {trees:.2f} on the trees",
            "backtest": "not made, since there are too few spectra",
        }
        if self.copies_lost:
            del lines["beyond spectra"]
        if (test := self.backtest) is not None:
            figures = ", ".join(
                f"{name} {test.with_copies[key]:.3g} ({test.without_copies[key]:.3g})"
                for key, name in SHOWN_SCORES.items()
            )
            lines["backtest"] = (
                f"trained to magnitude {test.cut:.2f}, on {test.n_galaxies:,} fainter spectra, "
                f"with copies (and without): {figures}"
            )
        return lines
