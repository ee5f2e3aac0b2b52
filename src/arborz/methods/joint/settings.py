"""The settings of the joint method's training."""

from dataclasses import dataclass, fields, replace

import numpy as np

from arborz.errors import require
from arborz.limits import MAX_BANDS

BACKTEST_STEPS = 1200
SMALL_SAMPLE = 3000  # galaxies
OPTIMISM_GALAXIES, OPTIMISM_BANDS = 10_000, 5
BIN_MULTIPLE = 192  # the forest sums this many bins at a time
MOST_LEAVES = 256  # a leaf's number is one byte


@dataclass(frozen=True)
class JointSettings:
    """How the joint method trains. A model's record keeps them, and estimation needs none.

    The method chooses its smoothing, its number of rounds and its calibration on holdouts, so these
    seldom need changing.

    Attributes
    ----------
    depth_range : float
        The copies that the networks learn from are up to this many magnitudes shallower than the
        training set.
    same_depth_share, gap_share : float
        The share of the copies that get no further noise, and the share that may lose bands.
    even_losses, slight_share, even_share
        These hold where the training set's own errors scatter. Of the noisier copies,
        `slight_share` lose about the same depth in every band, from the first to the second of
        `even_losses`, in magnitudes. Of the others, `even_share` do so from the second to the last.
    gauge_steps : int
        The depth gauge learns from twice as many batches as a network, up to this many. With 0
        there is no gauge.
    gauge_slight_share : float
        The `slight_share` of the gauge's copies.
    new_field_share, new_field_correlation : float
        This share of the gauge's copies get errors like those of another field, which are only this
        closely correlated with their own.
    bootstrap_sizes, moved_shares, move_correlations : tuple of float
        For training sets of these sizes: the share of the copies that are moved along the locus,
        and how closely a moved one stays correlated with its parent.
    least_shortage : float
        Copies like the target are made if at least this share of it lacks spectra.
    moving_share, drift_share, move_scatter : float
        This share of those copies is moved in redshift. For m magnitudes of dimming, ln z rises by
        `drift_share` of its trend with magnitude, and scatters by `move_scatter` sqrt(m).
    backtest : bool
        Whether a backtest sets the weights where only copies cover.
    hidden_layers : tuple of int
        The nodes in each hidden layer of a network, multiples of 16.
    step_sizes, steps : tuple of float
        For training sets of these sizes, the number of batches that a network learns from.
    unmoved_steps_share : float
        The share of those steps, at the start, in which no copy is moved.
    specialist_share : float
        Each network takes this share of those steps again for each gap; with 0 there are no
        specialists.
    specialist_optimism : float
        Specialists partly learn their galaxies by heart, which lowers those galaxies' mean of
        |PIT - 1/2| by this much. With under five bands left, it falls as the square of their
        number; and beyond 10,000 galaxies, as the inverse square root of theirs.
    network_rate, weight_decay : float
        AdamW's greatest learning rate, and its weight decay.
    small_set_rate, rate_sizes
        The rate is `small_set_rate` up to the first of these numbers of galaxies, and
        `network_rate` from the second. A small set's few steps warm up too quickly for the latter.
    mixture_share, mixture_allowance, mixture_rounds
        If at most `mixture_rounds` trees help, Gaussian mixtures get this weight in the first
        guess, unless that raises the holdouts' log loss by more than the allowance.
    trust, floor : float
        Boosting starts from N(z) (floor + guess / N(z)) ** trust.
    n_bins : int
        Redshift bins, a multiple of 192.
    fine_bins, fine_rows, fine_width
        A sample of at most `fine_rows` rows gets `fine_bins` bins instead, if the first guess's
        typical PDF has a standard deviation under `fine_width` bins. More bins take more memory.
    equal_width_share : float
        The bins are equally filled by a blend of N(z) with this share of a flat distribution.
        Equal counts alone leave a huge last bin.
    n_features, n_levels : int
        The directions along which a tree may cut, and the quantiles at which it may cut each.
    max_leaves, max_depth, min_leaf_weight
        The bounds on a tree. Weight is counted in galaxies.
    split_penalty : float
        The L2 penalty that is added to the hessian when splits are compared.
    search_rows, feature_groups : int
        A split is chosen on at most this many of a leaf's rows, among this many random groups of
        features.
    basis_cycles : tuple of two floats
        Splits are chosen on the gradients along a few cosines of the bin number, drawn afresh in
        each round. They have from the first to the second number of cycles over all bins.
    ridge : float
        The L2 penalty on a leaf's values.
    largest_step : float
        The bound on a leaf's Newton step, in log probability.
    learning_rate : float
        The shrinkage of that step.
    n_folds, holdout_share, holdout_galaxies
        Tuning uses this many holdouts, each of this share of the galaxies, up to this many. A
        small sample holds out up to twice the share. Each holdout has its own network.
    refit_share : float
        If a holdout has at least this share of the galaxies, the forest is grown afresh on all.
    pilot_smoothing : float
        The first penalty that is tried on the differences between a leaf's neighbouring bins.
    aim_rounds, aim_share, rounds_exponent
        The best number of rounds grows as the smoothing to the power `rounds_exponent`, and more
        of both is slightly better. If the pilot stops before `aim_share` of `aim_rounds`, the
        smoothing is raised toward what would reach `aim_rounds`.
    max_rounds, rounds_per_check, least_gain
        Early stopping. Further rounds count only if they lower the holdouts' log loss by
        `least_gain`: trees that gain less slow estimation, and do not help the CDE loss.
    blurs : tuple of float
        The Gaussian blurs that calibration tries, in median bin widths.
    powers : tuple of float
        The ascending powers on P / N(z) between which calibration interpolates.
    pit_width : float
        The holdouts' mean of |PIT - 1/2| that the power aims at. A uniform PIT has 1/4, but the
        final model has both networks and all rows, so it misses by less than a fold's does.
    usual_power, usual_power_weight : float
        The power is drawn toward this one, as if this many galaxies had shown it. This and
        `pit_width` hold for a full forest; with no trees they would be 1 and 1/4.
    """

    depth_range: float = 2.5
    same_depth_share: float = 0.45
    gap_share: float = 0.15
    even_losses: tuple[float, ...] = (0.03, 0.19, 1.2)
    slight_share: float = 0.2
    even_share: float = 0.5
    gauge_steps: int = 8000
    gauge_slight_share: float = 0.75
    new_field_share: float = 0.3
    new_field_correlation: float = 0.44
    bootstrap_sizes: tuple[float, ...] = (500, 4000, 9000, 100_000)
    moved_shares: tuple[float, ...] = (0.95, 0.7, 0.3, 0.1)
    move_correlations: tuple[float, ...] = (0.3, 0.75, 0.9, 0.95)

    least_shortage: float = 0.03
    moving_share: float = 0.6
    drift_share: float = 1.0
    move_scatter: float = 0.13
    backtest: bool = True

    hidden_layers: tuple[int, ...] = (64, 64, 64)
    step_sizes: tuple[float, ...] = (100, 2000, 9000, 100_000, 1_000_000)
    steps: tuple[float, ...] = (200, 500, 4200, 10_000, 20_000)
    unmoved_steps_share: float = 0.2
    specialist_share: float = 0.13
    specialist_optimism: float = 0.0113
    network_rate: float = 0.01
    weight_decay: float = 0.035
    small_set_rate: float = 0.006
    rate_sizes: tuple[float, ...] = (2000, 9000)
    mixture_share: float = 0.4
    mixture_allowance: float = 0.008
    mixture_rounds: int = 50
    trust: float = 1.0
    floor: float = 0.002

    n_bins: int = 192
    fine_bins: int = 384
    fine_rows: int = 400_000
    fine_width: float = 1.25
    equal_width_share: float = 0.25
    n_features: int = 128
    n_levels: int = 32

    max_leaves: int = MOST_LEAVES
    max_depth: int = 8
    min_leaf_weight: float = 15.0
    split_penalty: float = 3.0
    search_rows: int = 8192
    feature_groups: int = 3
    basis_cycles: tuple[float, ...] = (0.5, 12.0)
    ridge: float = 0.075
    largest_step: float = 1.5
    learning_rate: float = 0.3

    n_folds: int = 2
    holdout_share: float = 0.1
    holdout_galaxies: int = 5000
    refit_share: float = 0.07
    pilot_smoothing: float = 40.0
    aim_rounds: int = 140
    aim_share: float = 0.7
    rounds_exponent: float = 0.6
    max_rounds: int = 240
    rounds_per_check: int = 10
    least_gain: float = 0.002

    blurs: tuple[float, ...] = (0, 0.5, 0.75, 1, 1.5, 2, 3, 4)
    powers: tuple[float, ...] = (0.9, 1.05, 1.2, 1.4)
    pit_width: float = 0.253
    usual_power: float = 1.12
    usual_power_weight: float = 800.0

    def __post_init__(self) -> None:
        # The kernels check no bounds.
        depth_shares: tuple[str, ...] = ("slight_share", "even_share", "gauge_slight_share")
        depth_shares += ("new_field_share", "new_field_correlation")
        may_be_zero: tuple[str, ...] = (
            "fine_rows",
            "equal_width_share",
            "refit_share",
            "least_gain",
            "blurs",
        )
        may_be_zero += ("same_depth_share", "gap_share", "moved_shares", "weight_decay", "trust")
        may_be_zero += ("least_shortage", "moving_share", "drift_share", "move_scatter")
        may_be_zero += ("specialist_share", "mixture_share", "mixture_allowance")
        may_be_zero += ("gauge_steps", "specialist_optimism", *depth_shares)
        for each in (each for each in fields(self) if each.type is not bool):
            values = np.ravel(getattr(self, each.name))
            is_whole = each.type in (int, tuple[int, ...])
            if isinstance(each.default, tuple):
                require(np.ndim(getattr(self, each.name)) == 1, f"{each.name} must be a sequence")
            require(
                len(values)
                and values.dtype.kind in ("iu" if is_whole else "iuf")
                and np.isfinite(values).all()
                and (values >= 0 if each.name in may_be_zero else values > 0).all(),
                f"{each.name} must be {'a whole number' if is_whole else 'finite and'} "
                f"above zero, not {getattr(self, each.name)!r}",
            )
        shares = "equal_width_share", "same_depth_share", "gap_share", *depth_shares
        for name in (*shares, "move_correlations"):
            require(np.max(getattr(self, name)) <= 1, f"{name} must be at most 1")
        for name in ("bootstrap_sizes", "step_sizes", "rate_sizes", "powers", "even_losses"):
            require((np.diff(getattr(self, name)) > 0).all(), f"{name} must ascend")
        for holds, rule in (
            (self.n_bins % BIN_MULTIPLE == 0, f"n_bins must be a multiple of {BIN_MULTIPLE}"),
            (self.fine_bins % BIN_MULTIPLE == 0, f"fine_bins must be a multiple of {BIN_MULTIPLE}"),
            (2 <= self.max_leaves <= MOST_LEAVES, f"max_leaves must be from 2 to {MOST_LEAVES}"),
            (2 <= self.n_levels <= 256, "n_levels must be from 2 to 256"),
            (max(self.trust, self.floor) < 10, "trust and floor must be under 10"),
            (len(self.basis_cycles) == 2, "basis_cycles must be two numbers"),
            (len(self.even_losses) == 3, "even_losses must be three numbers"),
            (len(self.rate_sizes) == 2, "rate_sizes must be two numbers"),
            (0.01 <= self.holdout_share <= 0.25, "holdout_share must be from 0.01 to 0.25"),
            (
                self.n_folds * self.holdout_share <= 0.5,
                "n_folds times holdout_share must be at most 0.5",
            ),
            (self.n_features >= 2 * MAX_BANDS, f"n_features must be at least {2 * MAX_BANDS}"),
            (not np.any(np.mod(self.hidden_layers, 16)), "hidden_layers must be multiples of 16"),
            (len(self.steps) == len(self.step_sizes), "steps needs one for each of step_sizes"),
            (
                len(self.moved_shares) == len(self.move_correlations) == len(self.bootstrap_sizes),
                "moved_shares and move_correlations need one for each of bootstrap_sizes",
            ),
            (self.n_folds >= 2, "n_folds must be at least 2"),
            (self.mixture_share < 1, "mixture_share must be under 1"),
            (self.unmoved_steps_share < 1, "unmoved_steps_share must be under 1"),
            (self.rounds_per_check <= self.max_rounds, "max_rounds must reach rounds_per_check"),
        ):
            require(holds, rule)

    def for_backtest(self) -> JointSettings:
        """The settings of the backtest's model, which is quick and always adapts."""
        steps = tuple(min(steps, BACKTEST_STEPS) for steps in self.steps)
        quick = replace(self, steps=steps, gauge_steps=min(self.gauge_steps, BACKTEST_STEPS))
        return replace(quick, least_shortage=0, backtest=False, refit_share=1, specialist_share=0)

    def holdout_size(self, n_galaxies: int) -> int:
        """The number of galaxies in each holdout."""
        share = self.holdout_share * np.clip(SMALL_SAMPLE / n_galaxies, 1, 2)
        return min(int(share * n_galaxies), self.holdout_galaxies)

    def network_steps(self, n_galaxies: float) -> int:
        """The number of batches that a network of this many galaxies learns from."""
        logs = np.log(n_galaxies), np.log(self.step_sizes), np.log(self.steps)
        return int(np.exp(np.interp(*logs)))

    def greatest_rate(self, n_galaxies: float) -> float:
        """The greatest learning rate of a network of this many galaxies."""
        rates = self.small_set_rate, self.network_rate
        return float(np.interp(np.log(n_galaxies), np.log(self.rate_sizes), rates))

    def specialist_steps(self, n_galaxies: float) -> int:
        """The number of batches that a specialist learns from."""
        return round(self.specialist_share * self.network_steps(n_galaxies))

    def optimism(self, n_galaxies: int, n_bands: int) -> float:
        """How much narrower the PIT is on the galaxies that specialists learnt these bands of."""
        factor = min(OPTIMISM_GALAXIES / n_galaxies, 1) ** 0.5
        return float(self.specialist_optimism * factor * min(n_bands / OPTIMISM_BANDS, 1) ** 2)

    @property
    def leaf_unit(self) -> float:
        """The score of one step of a leaf, which is stored as a byte."""
        return self.learning_rate * self.largest_step / 127
