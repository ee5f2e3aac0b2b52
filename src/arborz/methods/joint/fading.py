"""How the trees give way to the first guess as a galaxy gets noisier.

The trees learn the sharp structure that shows at the training depth. Noise blurs it, and then the
networks, which have seen every depth, know better.
"""

import math
from dataclasses import dataclass

import numpy as np

from arborz.engine.arrays import Array, check_array
from arborz.engine.compiled import kernel
from arborz.errors import require


@dataclass(frozen=True)
class Fading:
    """The weights of the first guess and of the trees in a galaxy's scores, and a shift of them.

    With s the noise levels and log error ratios, and k their `sensitivities`, a galaxy is clear to
    the degree c = 1 / (1 + sum of k s^2). Each weight runs from the forest's power at c = 1 to its
    noisy value at c = 0: the trees' in step with c, and the first guess's with c ** `guess_order`.

    Attributes
    ----------
    first_level
        The place of the first noise level among the inputs.
    sensitivities
        Shape (noise levels,).
    noisy_guess_weight, noisy_tree_weight
        The weights at c = 0.
    noisy_shift
        Shape (bins,), float32. The scores gain 1 - c times this.
    guess_order
        A sharpening that suits the training depth is too much after only a little noise.
    """

    first_level: int
    sensitivities: Array
    noisy_guess_weight: float
    noisy_tree_weight: float
    noisy_shift: Array
    guess_order: int = 4

    def __post_init__(self) -> None:
        check_array("sensitivities", self.sensitivities, np.float64, None)
        check_array("noisy_shift", self.noisy_shift, np.float32, None)
        require(
            self.first_level >= 0
            and (self.sensitivities >= 0).all()
            and 0 < self.noisy_guess_weight < 10
            and 0 < self.noisy_tree_weight < 10
            and 0 < self.guess_order < 10,
            "the trees fade by a malformed rule",
        )

    def clearness(self, inputs: Array) -> Array:
        """Shape (N,): each galaxy's c."""
        return np.asarray(1 / (1 + noisiness(inputs, self.first_level, self.sensitivities)))

    def weights(self, clearness: Array, power: float) -> tuple[Array, Array]:
        """Each galaxy's weight of the first guess, and of the trees."""
        guess, trees = self.noisy_guess_weight, self.noisy_tree_weight
        sharpened = np.asarray(math.prod([clearness] * self.guess_order))  # quicker than a power
        return guess + (power - guess) * sharpened, trees + (power - trees) * clearness


def noisiness(inputs: Array, first_level: int, sensitivities: Array) -> Array:
    """Shape (N,): the sum of k s^2, over the inputs s from `first_level` on, each with its k."""
    sensitivities = sensitivities[: max(inputs.shape[1] - first_level, 0)]
    return _weighted_squares(np.ascontiguousarray(inputs, np.float32), first_level, sensitivities)


@kernel
def _weighted_squares(inputs: Array, first: int, weights: Array) -> Array:
    sums = np.zeros(len(inputs))
    for k in range(len(weights)):
        column, weight = np.uintp(first + k), weights[k]
        for i in range(len(inputs)):
            sums[i] += weight * inputs[i, column] ** 2
    return sums
