"""The network, its gradients and its PDFs, against numpy, scipy and finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import norm

from arborz.engine.network.fitting import Trainer, random_network
from arborz.engine.network.layers import BLOCK_ROWS, activate, apply_layer
from arborz.methods.joint.density_network import DensityNetwork
from arborz.methods.joint.label_likelihood import LabelLikelihood
from arborz.methods.joint.network_guess import NetworkGuess, _add_log_ratios, _slopes_and_roots
from arborz.training.mistakes import Mistakes

seeds = st.integers(0, 10_000)
Z_CENTRE, Z_SCALE = 0.9, 0.4


def floats(values):
    return np.ascontiguousarray(values, np.float32)


def activation(x, ramp=5.0):
    t = np.clip(0.5 + x / ramp, 0, 1)
    return x * (3 * t**2 - 2 * t**3)


def outputs_of(layers, inputs):
    for layer in layers[:-1]:
        inputs = activation(inputs @ layer[:-1] + layer[-1])
    return inputs @ layers[-1][:-1] + layers[-1][-1]


def density(outputs, z, z_errors=0.0):
    """At z, of shape (N, points), for each row of outputs."""
    logits, means, log_widths = (outputs[:, None, k : k + 5] for k in (0, 5, 10))
    widths = np.hypot(Z_SCALE * np.exp(log_widths), np.reshape(z_errors, (-1, 1, 1)))
    terms = norm.pdf(z[:, :, None], Z_CENTRE + Z_SCALE * means, widths)
    return (softmax(logits, axis=2) * terms).sum(axis=2)


def network(rng):
    bias = np.r_[np.zeros(5), np.linspace(-1, 1, 5), np.full(6, -1)]
    return random_network((3, 16, 32, 16), bias, rng)


@given(seeds, st.integers(1, 20), st.integers(1, 70), st.sampled_from([16, 48]))
def test_apply_layer(seed, n_rows, n_inputs, width):
    rng = np.random.default_rng(seed)
    inputs = floats(rng.normal(size=(n_rows, n_inputs)))
    layer = floats(rng.normal(size=(n_inputs + 1, width)))
    outputs = np.full((n_rows + 6, width), 7, np.float32)
    apply_layer(inputs, layer, outputs[:n_rows])
    np.testing.assert_allclose(outputs[:n_rows], inputs @ layer[:-1] + layer[-1], atol=1e-4)
    assert (outputs[n_rows:] == 7).all()


@given(seeds, st.floats(1, 8))
def test_activate(seed, ramp):
    values = floats(np.random.default_rng(seed).normal(0, 3, (5, 32)))
    x, slopes, alone = values.astype(float), np.empty_like(values), values.copy()
    activate(values, ramp, slopes)
    activate(alone, ramp, slopes[:0])
    differences = (activation(x + 1e-6, ramp) - activation(x - 1e-6, ramp)) / 2e-6
    np.testing.assert_allclose(values, activation(x, ramp), atol=1e-5)
    np.testing.assert_allclose(slopes, differences, atol=1e-4)
    np.testing.assert_array_equal(alone, values)


def test_a_network_gives_each_row_the_same_bits_in_any_place():
    rng = np.random.default_rng(0)
    net, inputs = network(rng), rng.normal(size=(BLOCK_ROWS + 11, 3))
    outputs, order = net.outputs(inputs), rng.permutation(len(inputs))
    np.testing.assert_allclose(outputs, outputs_of(net.layers, inputs), atol=1e-5)
    for rows in order, order[:1], order[:7]:
        np.testing.assert_array_equal(net.outputs(inputs[rows]), outputs[rows])


@given(seeds)
def test_slopes_and_roots(seed):
    rng = np.random.default_rng(seed)
    shares, variances = rng.dirichlet(np.ones(5), 9).T, rng.uniform(1e-4, 1, (5, 9))
    # The table runs from 1 to 3, and some of the means lie beyond each end.
    cells, blurs = rng.integers(-4, 12, (5, 9)), rng.uniform(0, 0.1, 9)
    means = 1 + (cells + rng.uniform(0.01, 0.99, cells.shape)) / 4
    slopes, roots = _slopes_and_roots(
        *map(floats, (shares, means, variances)), 1.0, 4.0, floats(blurs)
    )
    widths = np.sqrt(variances + blurs[cells.clip(0, 8)])
    np.testing.assert_allclose(roots, (0.3944 * shares / widths) ** (1 / 32), rtol=1e-5)
    np.testing.assert_allclose(slopes, np.sqrt(roots / 67) / widths, rtol=1e-5)


@given(seeds, st.booleans())
def test_add_log_ratios(seed, adds):
    rng, centres, floor = np.random.default_rng(seed), np.linspace(0, 3, 64), 0.002
    shares = rng.dirichlet(np.ones(5), 9).T
    means, widths = rng.uniform(0, 3, (5, 9)), rng.uniform(0.05, 1, (5, 9))
    nz, factors, before = rng.uniform(0.1, 1, 64), rng.uniform(1, 9, 9), rng.normal(size=(9, 64))
    roots = (0.3944 * shares / widths) ** (1 / 32)
    arrays = map(floats, (means, np.sqrt(roots / 67) / widths, roots, centres, 1 / nz))
    _add_log_ratios(*arrays, floor, floats(factors), adds, scores := floats(before))
    found = (np.exp((scores - adds * before) / factors[:, None]) - floor) * nz

    standard = (centres - means[..., None]) / widths[..., None]
    curves = 0.3944 * np.maximum(1 - standard**2 / 67, 0) ** 32
    twin, exact = (
        np.einsum("cn,cnk->nk", shares / widths, c) for c in (curves, norm.pdf(standard))
    )
    np.testing.assert_allclose(found, twin, rtol=5e-4, atol=1e-6)
    assert (abs(found - exact) < 0.015 * exact.max(axis=1, keepdims=True)).all()


@given(seeds, st.sampled_from([1, 16, 37]))
def test_outputs_stand_for_gaussians(seed, n_rows):
    rng = np.random.default_rng(seed)
    outputs = floats(rng.normal(0, 4, (n_rows, 16)))
    pdfs = DensityNetwork(network(rng), Z_CENTRE, Z_SCALE).gaussians_of(outputs)
    logits, means, log_widths = outputs.T[:15].reshape(3, 5, n_rows)
    np.testing.assert_allclose(pdfs.shares, softmax(logits, axis=0), rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(pdfs.means, Z_CENTRE + Z_SCALE * means, atol=1e-5)
    widths = Z_SCALE * np.exp(log_widths.clip(-7, 1.5))
    np.testing.assert_allclose(pdfs.variances, widths**2, rtol=1e-4)


def test_the_guess_is_the_geometric_mean_of_the_networks_pdfs():
    rng, edges = np.random.default_rng(0), np.linspace(0, 2, 193)
    nets, inputs, nz = (network(rng), network(rng)), rng.normal(size=(7, 3)), rng.uniform(1, 2, 192)
    members = tuple(DensityNetwork(net, Z_CENTRE, Z_SCALE) for net in nets)
    guess, units = NetworkGuess(members, edges, nz, trust=0.8, floor=0.1), rng.uniform(1, 2, 7)
    centres = (edges[None, 1:] + edges[:-1]) / 2
    logs = [np.log(density(outputs_of(net.layers, inputs), centres) / nz + 0.1) for net in nets]
    scores = guess.scores(inputs, units) * units[:, None]
    np.testing.assert_allclose(scores, 0.8 * np.mean(logs, axis=0), atol=0.02)


@pytest.mark.parametrize("z_error", [0, 0.2])
def test_gradients_agree_with_finite_differences_of_the_likelihood(z_error):
    rng, n_rows = np.random.default_rng(0), 40
    start, inputs = network(rng), floats(rng.normal(size=(n_rows, 3)))
    z, z_errors = floats(rng.uniform(0.1, 2, n_rows)), floats(z_error * rng.random(n_rows))
    ratios, shares = np.array([1, 1.34, 0.57]), np.array([0.7, 0.1, 0.05, 0.15])
    mistakes = Mistakes(ratios, shares, np.array([0.0, 1, 2]), np.array([0.7, 0.3]), flat_share=0)

    def by_kind(layers):
        lines = density(outputs_of(layers, inputs), (1 + z[:, None]) / ratios - 1, z_errors)
        return shares * np.column_stack([lines / ratios, np.where(z < 1, 0.7, 0.3)])

    trainer = Trainer(start, n_rows)
    pdfs = DensityNetwork(start, Z_CENTRE, Z_SCALE).gaussians_of(trainer.forward(inputs))
    labels = LabelLikelihood(pdfs, z, z_errors, mistakes)
    layers = [layer.astype(float) for layer in start.layers]
    terms = by_kind(layers)
    np.testing.assert_allclose(labels.chances.T, terms / terms.sum(axis=1)[:, None], atol=1e-5)
    for layer, gradient in zip(layers, trainer.gradients(labels.gradient(Z_SCALE)), strict=True):
        for row in (0, 2, -1):  # the last is the bias
            for column in range(16):
                losses = []
                for step in (1e-5, -1e-5):
                    layer[row, column] += step
                    losses.append(-np.log(by_kind(layers).sum(axis=1)).mean())
                    layer[row, column] -= step
                slope = (losses[0] - losses[1]) / 2e-5
                assert gradient[row, column] == pytest.approx(slope, rel=1e-3, abs=1e-6)


def test_steps_are_those_of_adamw_with_a_clipped_gradient():
    rng = np.random.default_rng(0)
    trainer, mean, squares = Trainer(network(rng), 8), 0, 0

    def flat(layers):
        return np.concatenate([layer.ravel() for layer in layers]).astype(float)

    weights = flat(trainer.network().layers)
    for n, size in enumerate((0.01, 100, 0.03), start=1):
        trainer.forward(floats(rng.normal(size=(8, 3))))
        slopes = floats(rng.normal(0, size, (8, 16)))
        gradient = flat(trainer.gradients(slopes))
        gradient *= min(1, 2 / np.linalg.norm(gradient))
        mean, squares = 0.9 * mean + 0.1 * gradient, 0.99 * squares + 0.01 * gradient**2
        step = mean / (1 - 0.9**n) / np.sqrt(squares / (1 - 0.99**n))
        weights -= 0.01 * (step + 0.5 * weights)
        trainer.step(slopes, learning_rate=0.01, weight_decay=0.5)
    errors = abs(flat(trainer.network().layers) - weights)
    assert np.quantile(errors, 0.98) < 1e-4  # where the gradient is next to 0, epsilon counts
