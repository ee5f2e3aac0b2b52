"""What calibration keeps of the target's sample, and of spectra that are observed like it."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from arborz.adaptation.backtest import draw_redshifts
from arborz.engine.arrays import Array
from arborz.engine.threads import row_blocks
from arborz.methods.joint.classifier import FluxClassifier
from arborz.model import Model
from arborz.pdfs.summaries import Estimates
from arborz.photometry.measurements import Measurements
from arborz.tomography.binning import BEYOND_SPECTRA, risks
from arborz.tomography.features import MOMENTS, Features, variances
from arborz.validation.out_of_fold import OutOfFold
from arborz.validation.reobserved import reobserved
from arborz.validation.wrong_redshifts import judge

# Each spectrum is observed several times, so that the noise of the target's depth averages out.
DRAWS, CHUNK_ROWS = 60_000, 25_000


@dataclass(frozen=True)
class Galaxies:
    """N galaxies, each with a PDF and a redshift. Index it as an array to take some of them.

    Attributes
    ----------
    places : ndarray of shape (N, 3)
        The mode, the risk and the reference magnitude, in which spectra are matched to a bin.
    expected : ndarray of shape (N, features)
        The means of the `Features` under each PDF.
    residuals : ndarray of shape (N, features)
        The features at the redshift, less those.
    z : ndarray
        That of the spectrum. For a target galaxy, one that was drawn from its PDF.
    weights : ndarray
        The user's.
    beyond : ndarray
        From 0 where there are spectra enough, to 1 where there are none.
    parents : ndarray of int
        The galaxy, which all observations of one share.
    chance_right : ndarray
        The probability that the redshift is no mistake.
    fields : ndarray of int
        The field on the sky, from 0.
    """

    places: Array
    expected: Array
    residuals: Array
    z: Array
    weights: Array
    beyond: Array
    parents: Array
    chance_right: Array
    fields: Array

    def __len__(self) -> int:
        return len(self.z)

    def __getitem__(self, rows: Array) -> Self:
        return replace(self, **{each.name: getattr(self, each.name)[rows] for each in fields(self)})

    @property
    def risks(self) -> Array:
        """Those of `binning.risks`."""
        return self.places[:, 1]

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """One after another."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @classmethod
    def unchecked(cls, expected: Array) -> Self:
        """One galaxy, a standard deviation from its mean, for which no spectra stand."""
        deviation, one, zero = np.sqrt(variances(expected)), np.ones(1), np.zeros(1, int)
        residuals = np.zeros((1, len(expected)))
        residuals[0, MOMENTS] = deviation, 2 * expected[0] * deviation
        places = np.full((1, 3), -1.0)
        return cls(places, expected[None], residuals, expected[:1], one, one, zero, one, zero)

    @classmethod
    def of(cls, model: Model, galaxies: Measurements, estimates: Estimates, z: Array) -> Self:
        """Reduce `estimates`. It is `model` that says where spectra are lacking."""
        classifier, features = model.classifier, Features(model.grid)
        assert isinstance(classifier, FluxClassifier)
        inputs = classifier.denoiser.inputs(classifier.denoiser.fluxes(galaxies))
        flags, expected = estimates.summaries["flags"], features.of(estimates.pdf)
        shortages = 0 if classifier.gaps is None else classifier.gaps.shortages(inputs)
        places = (
            estimates.summaries["zmode"],
            risks(estimates.pdf, model.grid.points, flags),
            classifier.denoiser.filtered_magnitudes(inputs),
        )
        return cls(
            np.column_stack(places),
            expected,
            features.at(z) - expected,
            z,
            np.ones(len(z)),
            np.maximum(shortages, flags & BEYOND_SPECTRA.value > 0).astype(np.float32),
            np.arange(len(z)),
            np.ones(len(z), np.float32),
            np.zeros(len(z), int),
        )


def target_galaxies(
    model: Model, target: Measurements, estimates: Estimates, rng: np.random.Generator
) -> Galaxies:
    """The target's sample, with redshifts drawn from its PDFs."""
    z = draw_redshifts(estimates.pdf, model.grid.points, rng)
    return Galaxies.of(model, target, estimates, z)


def held_out_spectra(
    model: Model,
    out_of_fold: OutOfFold,
    field_numbers: Array,
    target: Measurements,
    n_threads: int,
    rng: np.random.Generator,
) -> Galaxies:
    """The training galaxies at the target's depth, with PDFs from models that have not seen them.

    Parameters
    ----------
    model : Model
        That of all the spectra.
    out_of_fold : OutOfFold
        The spectra, and the model without each fold.
    field_numbers : ndarray of int
        The field of each row of the training sample.
    target : Measurements
        Galaxies whose depths and gaps are copied.
    n_threads, rng
        The number of threads changes no result.
    """
    sample, features = out_of_fold.job.sample, Features(model.grid)
    assert isinstance(model.classifier, FluxClassifier)
    denoiser = model.classifier.denoiser
    chance_right = np.nan_to_num(1 - judge(sample, out_of_fold.estimates, model.grid).chance_wrong)
    labels = sample.draw_redshifts(rng)
    chosen = np.tile(rng.permutation(len(sample)), -(-DRAWS // len(sample)))

    def observe(rows: Array) -> Galaxies:
        seen = reobserved(sample.measurements[rows], target, denoiser, rng)
        estimates = out_of_fold.estimate_again(rows, seen, n_threads)
        # The flags must mean what they do for the target.
        flags = model.adapted(seen.photometry).estimate(seen, n_threads).summaries["flags"]
        estimates.summaries["flags"] = flags
        galaxies, errors = Galaxies.of(model, seen, estimates, labels[rows]), sample.drawn_errors
        typical = variances(galaxies.expected).mean()
        return replace(
            galaxies,
            residuals=features.at(labels[rows], errors[rows]) - galaxies.expected,
            weights=sample.weights[rows] * typical / (typical + errors[rows] ** 2),
            parents=sample.parents[rows],
            chance_right=chance_right[rows],
            fields=field_numbers[rows],
        )

    return Galaxies.joined([observe(chosen[rows]) for rows in row_blocks(len(chosen), CHUNK_ROWS)])
