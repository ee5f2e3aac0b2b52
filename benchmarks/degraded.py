"""Four ways in which a spectroscopic training set falls short of the survey."""

import numpy as np
import pandas as pd
from rail.creation.degraders.quantityCut import QuantityCut
from rail.creation.degraders.spectroscopic_degraders import LineConfusion


def bright_cut(table, options):
    """Only the brighter 40% in the reference band."""
    band = options["ref_band"]
    cuts = {band: (0.0, float(np.quantile(table[band], 0.4)))}
    stage = QuantityCut.make_stage(name="cut", cuts=cuts, output_mode="return")
    return _rows(table, stage(pd.DataFrame({band: table[band]})).data.index)


def colour_selection(table, options):
    """Spectra succeed for 5% of the bluest in the third colour, rising to all of the reddest."""
    blue, red = options["bands"][2:4]
    rank = pd.Series(table[blue] - table[red]).rank(pct=True).to_numpy()
    return _rows(table, np.random.default_rng(0).random(len(rank)) < 0.05 + 0.95 * rank**2)


def wrong_redshifts(table, options):
    """In 5% of the spectra, [O III] is taken for [O II]."""
    stage = LineConfusion.make_stage(
        name="confusion",
        true_wavelen=5007.0,
        wrong_wavelen=3727.0,
        frac_wrong=0.05,
        seed=0,
        output_mode="return",
    )
    confused = stage(pd.DataFrame({"redshift": table["redshift"]})).data
    return table | {"redshift": confused["redshift"].to_numpy()}


def few_rows(table, options):
    """1,000 galaxies at random."""
    return _rows(table, np.random.default_rng(0).permutation(len(table["redshift"]))[:1000])


DEGRADATIONS = {
    "bright cut": bright_cut,
    "colour selection": colour_selection,
    "5% wrong": wrong_redshifts,
    "1,000 rows": few_rows,
}


def _rows(table, rows):
    return {name: column[rows] for name, column in table.items()}
