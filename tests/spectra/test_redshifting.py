"""Templates seen through filters, and galaxies moved in redshift, beside direct integration."""

import numpy as np
import pytest

from arborz.spectra.filters import filters_of, rail_data
from arborz.spectra.redshifting import FittedSpectra
from arborz.spectra.templates import redshift_rows, template_fluxes

BANDS = [f"mag_{band}_lsst" for band in "ugrizy"]
N_GALAXIES = 200


@pytest.fixture(scope="module")
def integrated():
    """The AB fluxes of template k at redshift z, from the files. There is no Lyman forest."""
    spectra = [
        np.loadtxt(path, usecols=(0, 1)).T for path in sorted(rail_data("SED").glob("*.sed"))
    ]
    wavelengths = np.arange(3000.0, 11_500, 2)
    curves = [np.loadtxt(rail_data("FILTER") / f"DC2LSST_{band}.res").T for band in "ugrizy"]
    responses = np.array([np.interp(wavelengths, *curve, 0, 0) for curve in curves])

    def fluxes(k, z):
        per_wavelength = np.interp(wavelengths / (1 + z), *spectra[k])
        return responses @ (per_wavelength * wavelengths) / (responses @ (1 / wavelengths))

    return fluxes


def colours(flux):
    return 2.5 * np.diff(np.log10(flux), axis=-1)


def fitted(flux, z, bands=BANDS, variance=None):
    variance = (0.005 * flux) ** 2 if variance is None else variance
    return FittedSpectra(flux, variance, z, np.ones(len(z)), filters_of(bands), 1.5)


@pytest.fixture(scope="module")
def galaxies(integrated):
    rng = np.random.default_rng(0)
    kinds, z = rng.integers(39, size=N_GALAXIES), rng.uniform(0.1, 0.9, N_GALAXIES)
    flux = np.array(list(map(integrated, kinds, z, strict=True)))
    return kinds, z, flux / flux[:, 3:4]


@pytest.mark.parametrize("z", [0, 0.43, 1.2])
def test_template_fluxes_are_the_integrals(integrated, z):
    table = template_fluxes(filters_of(BANDS), 1.2)[redshift_rows(np.array(z))]
    misses = abs(colours(table) - colours([integrated(k, z) for k in range(len(table))]))
    assert np.median(misses) < 0.003
    assert misses.max() < 0.06


def test_the_forest_dims_only_what_lies_below_lyman_alpha(integrated):
    """At z = 3.6 Lyman alpha takes about 0.45 magnitudes from g, and the bluer lines 0.2."""
    table = template_fluxes(filters_of(BANDS), 3.6)[-1, :, 1:]
    added = colours(table) - colours([integrated(k, 3.6)[1:] for k in range(len(table))])
    assert np.median(added, axis=0) == pytest.approx([0.65, 0, 0, 0], abs=0.1)


@pytest.mark.parametrize("bands", [BANDS, ["u", "g", "r", "i_psf", "i_model", "y"]])
def test_a_move_of_zero_keeps_fluxes_that_no_template_has(galaxies, bands):
    _, z, flux = galaxies
    odd = flux * np.random.default_rng(1).lognormal(0, 0.1, flux.shape)
    kept = fitted(odd, z, bands).fluxes_at(np.arange(N_GALAXIES), z)
    np.testing.assert_allclose(kept, odd, rtol=0.01)


@pytest.mark.parametrize("unobserved", [[], [2]])
def test_a_galaxy_moves_to_its_templates_colours(galaxies, integrated, unobserved):
    kinds, z, flux = galaxies
    seen, variance = flux.copy(), (0.005 * flux) ** 2
    seen[:, unobserved], variance[:, unobserved] = 0, 1e30
    moved = fitted(seen, z, variance=variance).fluxes_at(np.arange(N_GALAXIES), z + 0.3)
    true = colours(list(map(integrated, kinds, z + 0.3, strict=True)))
    assert abs(colours(moved) - true).mean() < 0.25 * abs(colours(flux) - true).mean()
