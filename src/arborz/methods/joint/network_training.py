"""Training the networks of the first guess, and with them the shares of wrong redshifts."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from arborz.adaptation.pool import PoolMaker
from arborz.engine.arrays import Array
from arborz.engine.mixture.gaussians import Mixture
from arborz.engine.network.fitting import Trainer, learning_rates, random_network
from arborz.engine.threads import made_ahead
from arborz.methods.joint.batches import BATCH_ROWS, BATCHES_AT_ONCE, Batch, Batches
from arborz.methods.joint.copies import Labelled, SmoothedBootstrap
from arborz.methods.joint.density_network import N_GAUSSIANS, N_OUTPUTS, DensityNetwork
from arborz.methods.joint.label_likelihood import LabelLikelihood, Verdicts
from arborz.methods.joint.settings import JointSettings
from arborz.photometry.denoising import Denoiser
from arborz.training.mistakes import Mistakes, second_solution

JUDGED_ROWS = 20_000  # at a time
WARM_UP_SHARE = 0.25  # of the unmoved steps, over which the learning rate rises; it then falls
SEARCH_SHARE = 0.4  # of them, after which unlisted mistakes are sought
MISTAKE_MEMORY = 30  # batches


@dataclass(frozen=True)
class TrainedNetwork:
    """A `network`, the `mistakes` that it found among its labels, and the `batches` it saw last.

    `mixture` is that of the `SmoothedBootstrap` behind those batches, if there was one.
    """

    network: DensityNetwork
    mistakes: Mistakes
    batches: Batches
    mixture: Mixture | None = None

    def judge(self, inputs: Array, z: Array, z_errors: Array, rng: np.random.Generator) -> Verdicts:
        """Weigh labels `z`, with their errors, against the galaxies' inputs."""
        parts = []
        for start in range(0, len(z), JUDGED_ROWS):
            rows = slice(start, start + JUDGED_ROWS)
            pdfs = self.network.gaussians(inputs[rows])
            labels = LabelLikelihood(pdfs, z[rows], z_errors[rows], self.mistakes)
            drawn = np.where(z_errors[rows] > 0, labels.draw_redshifts(rng), z[rows])
            parts.append([labels.chances[0], labels.sharpness, drawn])
        return Verdicts(*np.hstack(parts))


def train_network(
    galaxies: Labelled,
    inputs: Array,
    weights: Array,
    directions: Array,
    denoiser: Denoiser,
    settings: JointSettings,
    rng: np.random.Generator,
    progress: Callable[[float], object],
    n_steps: int,
    pool_maker: PoolMaker | None = None,
    n_threads: int = 1,
) -> TrainedNetwork:
    """Train on `n_steps` batches of copies of the galaxies, each with fresh noise.

    The first steps see the galaxies where they are. They find the wrong labels. The other steps
    see a `SmoothedBootstrap`, whose parameters these are, and the copies of `pool_maker`.
    """
    n_unmoved = round(settings.unmoved_steps_share * settings.network_steps(weights.sum()))
    n_early = round(SEARCH_SHARE * n_unmoved)
    greatest_rate = settings.greatest_rate(weights.sum())
    rates = learning_rates(greatest_rate, WARM_UP_SHARE * n_unmoved, n_steps)

    start = _untrained(galaxies.z, denoiser.n_inputs, settings, rng)
    learner = Learner(start, Mistakes.usual(galaxies.z), settings.weight_decay)
    batches = Batches(lambda rows, _: galaxies[rows], weights, None, denoiser, settings)
    learner.learn(batches.endless(rng), rates[:n_early])
    pdfs = learner.network.gaussians(inputs[:JUDGED_ROWS])
    if (far := second_solution(galaxies.z[:JUDGED_ROWS], pdfs.peaks)) is not None:
        # No Gaussian reaches so far, so the network would never learn that those labels are right.
        start = _untrained(galaxies.z, denoiser.n_inputs, settings, rng, far)
        learner = Learner(start, Mistakes.usual(galaxies.z), settings.weight_decay)
        learner.learn(batches.endless(rng), rates[:n_early])
    learner.mistakes = learner.mistakes.with_common_shifts(galaxies.z[:JUDGED_ROWS], pdfs.peaks)
    learner.learn(batches.endless(rng), rates[n_early:n_unmoved])

    pilot = TrainedNetwork(learner.network, learner.mistakes, batches)
    verdicts = pilot.judge(inputs, galaxies.z, galaxies.z_errors, rng)
    bootstrap = SmoothedBootstrap(
        galaxies, inputs, weights, verdicts, directions, denoiser, settings, rng
    )
    pool = pool_maker.make(galaxies, inputs, weights, verdicts, rng) if pool_maker else None
    batches = replace(batches, copies_of=bootstrap.copies, pool=pool)
    learner.mistakes, source = learner.mistakes.without_rare_lines(), batches.endless(rng)
    source = made_ahead(source, BATCHES_AT_ONCE, n_threads)
    for done, part in enumerate(np.array_split(rates[n_unmoved:], 10), 1):
        learner.learn(source, part, shapes_mistakes=True)
        progress(done / 10)
    return TrainedNetwork(learner.network, learner.mistakes, batches, bootstrap.mixture)


class Learner:
    """A network in training, which allows for `mistakes` among its labels.

    Parameters
    ----------
    start : DensityNetwork
        The network to start from.
    mistakes : Mistakes
        `learn` changes their shares in place.
    weight_decay : float
        That of AdamW.
    """

    def __init__(self, start: DensityNetwork, mistakes: Mistakes, weight_decay: float) -> None:
        self.mistakes, self._start, self._weight_decay = mistakes, start, weight_decay
        self._trainer = Trainer(start.network, BATCH_ROWS)

    @property
    def network(self) -> DensityNetwork:
        """The network as it is now."""
        return replace(self._start, network=self._trainer.network())

    def step(self, batch: Batch, rate: float) -> LabelLikelihood:
        """Improve the network on one batch, and return what it made of the labels before."""
        pdfs = self._start.gaussians_of(self._trainer.forward(batch.inputs))
        labels = LabelLikelihood(pdfs, batch.z, batch.z_errors, self.mistakes)
        self._trainer.step(labels.gradient(self._start.z_scale), rate, self._weight_decay)
        return labels

    def learn(
        self, source: Iterator[Batch], rates: Iterable[float], shapes_mistakes: bool = False
    ) -> None:
        """Take a step at each rate, and learn the mistakes too."""
        for rate, batch in zip(rates, source, strict=False):
            chances = self.step(batch, rate).chances[:, : batch.n_real]
            if self._trainer.n_steps > MISTAKE_MEMORY:  # at first nothing looks wrong
                self.mistakes.learn(chances, 1 / MISTAKE_MEMORY)
            if shapes_mistakes:
                self.mistakes.learn_shape(chances, batch.z[: batch.n_real], 1 / MISTAKE_MEMORY)


def _untrained(
    z: Array,
    n_inputs: int,
    settings: JointSettings,
    rng: np.random.Generator,
    far: float | None = None,
) -> DensityNetwork:
    """Its Gaussians start broad, and spread over the redshifts. The last starts at any `far`."""
    bias = np.zeros(N_OUTPUTS)
    bias[N_GAUSSIANS : 3 * N_GAUSSIANS] = *np.linspace(-1, 1, N_GAUSSIANS), *[-0.6] * N_GAUSSIANS
    centre, scale = float(z.mean()), float(z.std()) + 1e-4
    if far is not None:
        bias[2 * N_GAUSSIANS - 1] = (far - centre) / scale
    network = random_network((n_inputs, *settings.hidden_layers, N_OUTPUTS), bias, rng)
    return DensityNetwork(network, centre, scale)
