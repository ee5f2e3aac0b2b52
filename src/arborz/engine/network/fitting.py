"""Training a network by back-propagation and AdamW (Loshchilov and Hutter, arXiv:1711.05101)."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from arborz.engine.arrays import Array
from arborz.engine.compiled import kernel
from arborz.engine.lanes import (
    LANES,
    aligned,
    aligned_empty,
    aligned_zeros,
    load,
    multiply_add,
    spread,
    store,
    total,
)
from arborz.engine.network.layers import Network, activate, apply_layer

Arrays = tuple[Array, ...]

MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.99
LARGEST_GRADIENT = 2.0  # in norm; one absurd galaxy must not undo the training


def random_network(sizes: Sequence[int], output_bias: Array, rng: np.random.Generator) -> Network:
    """A network of these sizes, inputs first, whose outputs start near `output_bias`."""
    layers = [rng.uniform(-1.5, 1.5, (a + 1, b)) / np.sqrt(a) for a, b in pairwise(sizes)]
    layers[-1] *= 0.2
    layers[-1][-1] = output_bias
    return Network(tuple(layer.astype(np.float32) for layer in layers))


def learning_rates(greatest: float, n_warm_up: float, n_steps: int) -> Array:
    """A rate for each step. They rise over the first `n_warm_up`, and then fall to zero."""
    steps = np.arange(n_steps) + 0.5
    return np.asarray(greatest * np.minimum(steps / (n_warm_up + 1), 1 - steps / n_steps))


class Trainer:
    """Improves a copy of a network. Call `forward`, then `step`, for each batch.

    Parameters
    ----------
    start : Network
        The weights to start from.
    batch_size : int
        The rows of every batch.

    Attributes
    ----------
    n_steps : int
        The steps so far.
    """

    def __init__(self, start: Network, batch_size: int) -> None:
        # All layers are views of one array, so that one pass updates them.
        self._weights = aligned(np.concatenate([layer.ravel() for layer in start.layers]))
        self._gradient, self._mean, self._squares = aligned_zeros((3, len(self._weights)))
        ends = np.cumsum([layer.size for layer in start.layers])[:-1]
        self._layers, self._gradients = (
            tuple(
                part.reshape(layer.shape)
                for part, layer in zip(np.split(whole, ends), start.layers, strict=True)
            )
            for whole in (self._weights, self._gradient)
        )
        widths = [layer.shape[1] for layer in start.layers]
        self._values, self._slopes = (
            tuple(aligned_empty((batch_size, width)) for width in widths) for _ in range(2)
        )
        # `apply_layer` reads a last row as a bias, which here stays zero.
        self._deltas = tuple(aligned_zeros((batch_size + 1, width)) for width in widths)
        self._inputs, self._ramp, self.n_steps = np.empty(0), float(start.ramp), 0

    def network(self) -> Network:
        """The network as it is now."""
        return Network(tuple(layer.copy() for layer in self._layers), self._ramp)

    def forward(self, inputs: Array) -> Array:
        """The outputs for a batch of float32 inputs. The next call overwrites them."""
        self._inputs = np.ascontiguousarray(inputs)
        _forward(self._inputs, self._layers, self._ramp, self._values, self._slopes)
        return self._values[-1]

    def gradients(self, output_gradient: Array) -> tuple[Array, ...]:
        """The loss's gradient in each layer, from that in the outputs of the last `forward`."""
        kept = self._inputs, self._values, self._slopes
        _backward(output_gradient, self._layers, *kept, self._deltas, self._gradients)
        return self._gradients

    def step(self, output_gradient: Array, learning_rate: float, weight_decay: float) -> None:
        """Move the weights down the gradient of the loss."""
        self.gradients(output_gradient)
        self.n_steps = n = self.n_steps + 1
        unbiasing = math.sqrt(1 - SQUARES_MOMENTUM**n) / (1 - MOMENTUM**n)
        rate, decay = learning_rate * unbiasing, 1 - learning_rate * weight_decay
        averages = self._mean, self._squares
        _update(self._weights, self._gradient, *averages, np.float32(rate), np.float32(decay))


# Each pass is one kernel: two threads that made many small calls would queue for the interpreter.


@kernel
def _forward(inputs: Array, layers: Arrays, ramp: float, values: Arrays, slopes: Arrays) -> None:
    for k in range(len(layers)):
        apply_layer(values[k - 1] if k else inputs, layers[k], values[k])
        if k < len(layers) - 1:
            activate(values[k], ramp, slopes[k])


@kernel
def _backward(
    output_gradient: Array,
    layers: Arrays,
    inputs: Array,
    values: Arrays,
    slopes: Arrays,
    deltas: Arrays,
    gradients: Arrays,
) -> None:
    """`deltas` takes the gradient in each layer's outputs, before their activation."""
    n_rows, last = len(inputs), deltas[len(layers) - 1]
    for i in range(n_rows):
        for j in range(last.shape[1]):
            last[i, j] = output_gradient[i, j]
    for k in range(len(layers) - 1, -1, -1):
        layer, delta, gradient = layers[k], deltas[k], gradients[k]
        n_inputs, width = len(layer) - 1, layer.shape[1]
        apply_layer((values[k - 1] if k else inputs).T, delta, gradient)
        for j in range(0, width, LANES):
            of_bias = spread(0.0)
            for i in range(n_rows):
                of_bias = of_bias + load(delta, i * width + j)
            store(gradient, n_inputs * width + j, of_bias)
        if k:
            transposed = np.zeros((width + 1, n_inputs), np.float32)
            for i in range(n_inputs):
                for j in range(width):
                    transposed[j, i] = layer[i, j]
            earlier, slope = deltas[k - 1], slopes[k - 1]
            apply_layer(delta[:n_rows], transposed, earlier)
            for at in range(0, slope.size, LANES):
                store(earlier, at, load(earlier, at) * load(slope, at))


@kernel
def _update(
    weights: Array,
    gradient: Array,
    mean: Array,
    squares: Array,
    rate: np.float32,
    decay: np.float32,
) -> None:
    norm = spread(0.0)
    for at in range(0, len(gradient), LANES):
        norm = multiply_add(load(gradient, at), load(gradient, at), norm)
    clipping = np.float32(LARGEST_GRADIENT / max(math.sqrt(total(norm)), LARGEST_GRADIENT))
    for i in range(len(weights)):
        # The offset keeps the averages of an idle weight from becoming denormal, which is slow.
        slope = clipping * gradient[i] + np.float32(1e-15)
        mean[i] += np.float32(1 - MOMENTUM) * (slope - mean[i])
        squares[i] += np.float32(1 - SQUARES_MOMENTUM) * (slope * slope - squares[i])
        weights[i] = decay * weights[i] - rate * mean[i] / (np.sqrt(squares[i]) + np.float32(1e-8))
