"""The networks for missing bands."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arborz import ArborZ
from arborz.engine.network.fitting import random_network
from arborz.evaluation.metrics import cumulative, truth_terms
from arborz.methods.joint import training
from arborz.methods.joint.density_network import N_OUTPUTS, DensityNetwork
from arborz.methods.joint.specialist_calibration import with_uniform_pit
from arborz.methods.joint.specialists import Specialists

SLOPES = np.array([1, 2, 3])


def linear(n_rows, seed):
    """Three bands are each linear in z, so any of them leave a Gaussian posterior."""
    rng = np.random.default_rng(seed)
    z = rng.normal(1, 0.2, n_rows).clip(0.05, 1.95)
    return rng.normal(22 + np.outer(z, SLOPES), 0.1), z


@pytest.fixture(scope="module")
def uncalibrated(tiny_joint):
    """An estimator, and the arguments with which its specialists would have been calibrated."""
    calls = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "with_uniform_pit", lambda *a: calls.append(a) or a[0])
        joint = replace(tiny_joint, steps=(400,), specialist_share=0.3, mixture_share=0)
        return ArborZ(zmax=2.0, joint=joint).fit(*linear(2000, 0)), *calls[0]


def holding(forest, specialists):
    return replace(forest, first_guess=replace(forest.first_guess, specialists=specialists))


def pit_after_calibrating(uncalibrated, gap, **changes):
    fitted, specialists, forest, *training_set = uncalibrated
    changed = replace(specialists, **changes)
    forest = holding(forest, with_uniform_pit(changed, holding(forest, changed), *training_set))
    model = replace(fitted.model_, classifier=replace(fitted.model_.classifier, forest=forest))
    (X, z), points = linear(10_000, 1), model.grid.points
    X[:, gap] = np.nan
    pdf = model.estimate(X).pdf
    return truth_terms(pdf, cumulative(pdf, points), points, z).pit


def test_each_network_has_a_specialist_for_each_band_and_each_two_neighbours(uncalibrated):
    specialists = uncalibrated[1]
    assert sorted(specialists.gaps) == [0b001, 0b010, 0b011, 0b100, 0b110]
    assert {len(team) for team in specialists.teams} == {2}


def test_every_specialist_finds_the_known_posterior_of_its_gap(uncalibrated):
    _, specialists, _, prepared, _ = uncalibrated
    for gap, team in zip(specialists.gaps, specialists.teams, strict=True):
        X, lacks = linear(1000, 1)[0], gap >> np.arange(3) & 1 > 0
        precision = 1 / 0.2**2 + np.sum(SLOPES[~lacks] ** 2) / 0.1**2
        true = (1 / 0.2**2 + (X[:, ~lacks] - 22) @ SLOPES[~lacks] / 0.1**2) / precision
        X[:, lacks] = np.nan
        fluxes = prepared.denoiser.fluxes(prepared.task.sample.photometry.measure(X))
        for network in team:
            shares, means, _ = network.gaussians(prepared.denoiser.inputs(fluxes))
            assert np.median(abs((shares * means).sum(axis=0) - true)) < 0.2 / np.sqrt(precision)


def test_calibration_undoes_an_offset(uncalibrated):
    teams = uncalibrated[1].teams
    moved = tuple(tuple(replace(n, z_centre=n.z_centre + 0.015) for n in team) for team in teams)
    # Left as it is, that offset would lower the mean PIT by about 0.15.
    pit = pit_after_calibrating(uncalibrated, 0, teams=moved)
    assert pit.mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("gap", [[0], [1, 2]])
@pytest.mark.parametrize("error", [0.7, 1.3])
def test_calibration_gives_each_gap_its_own_width(uncalibrated, gap, error):
    # Left as they are, the widths would be 0.02 to 0.03 off, in opposite ways.
    trusts = tuple(error if each.bit_count() == 1 else 1 / error for each in uncalibrated[1].gaps)
    pit = pit_after_calibrating(uncalibrated, gap, trusts=trusts)
    assert np.mean(abs(pit - 0.5)) == pytest.approx(0.25, abs=0.012)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 7), min_size=1, max_size=40), st.sampled_from([(), (0.1, 0.9)]))
def test_teams_take_over_as_they_would_one_galaxy_at_a_time(gaps, shares):
    rng = np.random.default_rng(0)
    networks = (random_network((6, 16, N_OUTPUTS), np.zeros(N_OUTPUTS), rng) for _ in range(6))
    first, second, general = np.reshape([DensityNetwork(n, 1.0, 0.5) for n in networks], (3, 2))
    by_gap = {0b001: (first, 0.8), 0b110: (second, 1.2)}
    teams = tuple(first), tuple(second)
    specialists = Specialists(teams, tuple(by_gap), (0.8, 1.2), 3, 3, shares=shares)
    inputs = rng.uniform(0, 0.9, (len(gaps), 6)).astype(np.float32)
    inputs[:, 3:][np.array(gaps)[:, None] >> np.arange(3) & 1 > 0] = 1
    before = rng.uniform(0.2, 1, (2, len(gaps))).astype(np.float32)

    pdfs = np.array(specialists.take_over(tuple(general), inputs, factors := before.copy()))
    for row, gap in enumerate(gaps):
        team, trust = by_gap.get(gap, (general, 1))
        wanted = [network.gaussians(inputs[[row]]) for network in team]
        np.testing.assert_array_equal(pdfs[..., [row]], wanted)
        weights = before[:, row]
        if shares and gap in by_gap:
            weights = np.multiply(shares, weights.sum())
        np.testing.assert_allclose(factors[:, row], trust * weights, rtol=1e-6)
