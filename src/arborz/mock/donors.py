"""The real SDSS galaxies that lend their spectra. `donors.md` credits them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from arborz.engine.arrays import Array

DONOR_TABLE = Path(__file__).with_name("donors.npz")

SIMILAR_LUMINOSITY = 0.25  # magnitudes, either way
MIN_CHOICE = 50  # donors; the window widens where real galaxies are rare
SHARE_JITTER = 0.25  # standard deviation of the log of each template's share


@dataclass(frozen=True)
class Donors:
    """Template fits to real galaxies, brightest first, and what those fits miss.

    Attributes
    ----------
    luminosity : ndarray, shape (donors,)
        Absolute magnitudes, as `universe` defines them.
    shares : ndarray, shape (donors, templates)
        The fraction of the luminosity in each template.
    residual_wavelengths : ndarray, shape (SDSS bands,)
        Rest-frame wavelengths, in angstroms.
    residual_widths : ndarray, shape (SDSS bands,)
        The rms of observed minus fitted magnitudes at those wavelengths.
    """

    luminosity: Array
    shares: Array
    residual_wavelengths: Array
    residual_widths: Array

    @classmethod
    def load(cls) -> Donors:
        """Read the table that ships with the package."""
        with np.load(DONOR_TABLE) as table:
            return cls(**{name: table[name].astype(float) for name in table})

    def similar_to(self, luminosity: Array) -> tuple[Array, Array]:
        """Return, for each luminosity, the start and stop of the donors that it draws from."""
        below, rank, above = (
            np.searchsorted(self.luminosity, luminosity + offset)
            for offset in (-SIMILAR_LUMINOSITY, 0, SIMILAR_LUMINOSITY)
        )
        nearest = np.clip(rank - MIN_CHOICE // 2, 0, len(self.luminosity) - MIN_CHOICE)
        return np.minimum(below, nearest), np.maximum(above, nearest + MIN_CHOICE)

    def perturbed(self, index: Array, rng: np.random.Generator) -> Array:
        """Return new spectra near those of the given donors, so that none is seen twice."""
        shares = self.shares[index]
        shares *= np.exp(SHARE_JITTER * rng.standard_normal(shares.shape))
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def scatter(self, rest_wavelengths: Array) -> Array:
        """Return how far, in magnitudes, real galaxies stray from any mix of the templates."""
        return np.interp(rest_wavelengths, self.residual_wavelengths, self.residual_widths)
