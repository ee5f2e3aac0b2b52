"""The ways in which a training set and a survey differ. Each function returns a new table."""

import contextlib
import io

import numpy as np
import pandas as pd

NOT_DETECTED, NOT_OBSERVED = 99, -99
MAGNITUDES_PER_E_FOLD = 2.5 / np.log(10)
LINES = {"O II": 3727, "O III": 5007, "H alpha": 6563}
SPECTROSCOPIC_SURVEYS = ("zCOSMOS", "VVDSf02", "DEEP2_LSST")


def take(table, rows):
    return {name: column[rows] for name, column in table.items()}


def brightest(table, band, share):
    return take(table, detections(table, band) <= np.nanquantile(detections(table, band), share))


def detections(table, band):
    """The band's magnitudes, with NaN for sentinels."""
    return np.where(abs(table[band]) < 90, table[band], np.nan)


# Photometry


def fluxes(table, options):
    """Fluxes and errors, each of shape (N, bands). Magnitude 0 is a flux of 1; a gap is NaN."""
    magnitudes, errors = (
        np.column_stack([table[name] for name in options[names]]).astype(float)
        for names in ("bands", "err_bands")
    )
    undetected = magnitudes == NOT_DETECTED
    flux = 10 ** (-0.4 * np.where(abs(magnitudes) < 90, magnitudes, np.nan))
    sigma = flux * errors / MAGNITUDES_PER_E_FOLD
    # A non-detection's error column may hold its 1-sigma limit.
    is_limit = (errors > 15) & (errors < 40)
    limits = np.where(is_limit, 10 ** (-0.4 * errors.clip(15, 40)), np.nanmedian(sigma, axis=0))
    return np.where(undetected, 0, flux), np.where(undetected, limits, sigma)


def with_fluxes(table, options, flux, sigma):
    """Write fluxes as DC2 does: one below zero is magnitude 99, and its error the 1-sigma limit."""
    seen = np.where(flux > 0, flux, np.nan)
    cases = [flux > 0, flux <= 0]
    magnitudes = np.select(cases, [-2.5 * np.log10(seen), NOT_DETECTED], NOT_OBSERVED)
    errors = [MAGNITUDES_PER_E_FOLD * sigma / seen, -2.5 * np.log10(sigma)]
    columns = np.vstack([magnitudes.T, np.select(cases, errors, NOT_OBSERVED).T]).astype(np.float32)
    return table | dict(zip([*options["bands"], *options["err_bands"]], columns, strict=True))


def shallower(table, options, magnitudes, rng):
    """Add the noise that raises a band's median error by `magnitudes`: one, or (N, bands)."""
    flux, sigma = fluxes(table, options)
    added = np.nanmedian(sigma, axis=0) * np.sqrt(10 ** (0.8 * magnitudes) - 1)
    flux += added * rng.standard_normal(flux.shape)
    return with_fluxes(table, options, flux, np.hypot(sigma, added))


def misstated(table, options, factor):
    """The same fluxes, with errors that are `factor` times the true ones."""
    flux, sigma = fluxes(table, options)
    return with_fluxes(table, options, flux, factor * sigma)


def patchy(table, options, rng):
    """Up to 1.5 magnitudes shallower: up to 0.75 for a galaxy, and as much again for each band."""
    losses = rng.uniform(0, 0.75, (len(table["redshift"]), 1 + len(options["bands"])))
    return shallower(table, options, losses[:, :1] + losses[:, 1:], rng)


def dimmed(training, target, options, n_rows, rng):
    """Copies of training galaxies, each with a target galaxy's magnitude and errors.

    A copy's donor is any brighter training galaxy, and keeps its colours and its redshift.
    """
    band = options["ref_band"]
    ours, theirs = detections(training, band), detections(target, band)
    models = rng.choice(np.flatnonzero(np.isfinite(theirs)), n_rows)
    by_magnitude = np.argsort(ours)
    n_brighter = np.searchsorted(ours[by_magnitude], theirs[models])
    donors = by_magnitude[rng.integers(np.maximum(n_brighter, 1))]
    factors = 10 ** (0.4 * (ours[donors] - theirs[models]))[:, None]
    flux, sigma = (factors * part[donors] for part in fluxes(training, options))
    wanted = np.maximum(fluxes(target, options)[1][models], sigma)
    flux += np.sqrt(wanted**2 - sigma**2) * rng.standard_normal(flux.shape)
    return with_fluxes(take(training, donors), options, flux, wanted)


# Redshifts


def wrong(table, share, rng):
    """Of the wrong redshifts, two thirds mistake [O II] for another line or the reverse."""
    z = table["redshift"]
    ratios = rng.choice([LINES["O III"], LINES["H alpha"]], len(z)) / LINES["O II"]
    confused = (1 + z) * ratios ** rng.choice([-1, 1], len(z)) - 1
    is_line = (rng.random(len(z)) < 2 / 3) & (confused > 0) & (confused < z.max())
    mistaken = np.where(is_line, confused, rng.uniform(z.min(), z.max(), len(z)))
    return table | {"redshift": np.where(rng.random(len(z)) < share, mistaken, z)}


def small_fields(table, rng, n_fields=4, thickness=0.01, contrast=0.7):
    """Half of the galaxies, from pencil beams that each have their own walls and voids."""
    z = table["redshift"]
    slabs = (z / thickness).astype(int)
    densities = rng.lognormal(0, contrast, (n_fields, slabs.max() + 1))
    weights = densities[rng.integers(n_fields, size=len(z)), slabs]
    return take(table, rng.choice(len(z), len(z) // 2, replace=False, p=weights / weights.sum()))


def spectroscopic(table, rng):
    """The galaxies with a spectrum, if each of RAIL's models of three surveys sees half of them."""
    from rail.creation.degraders import spectroscopic_selections

    frame, rows = pd.DataFrame(table), []
    for survey in SPECTROSCOPIC_SURVEYS:
        selector = getattr(spectroscopic_selections, f"SpecSelection_{survey}").make_stage(
            name=survey, downsample=False, seed=int(rng.integers(2**31)), output_mode="return"
        )
        with contextlib.redirect_stdout(io.StringIO()):
            selected = selector(frame).data.index.to_numpy()
        rows.append(selected[rng.random(len(selected)) < 0.5])
    return take(table, np.unique(np.concatenate(rows)))
