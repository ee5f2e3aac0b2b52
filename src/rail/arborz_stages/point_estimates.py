"""The columns that RAIL's options can ask for, beyond those that every output has.

RAIL computes them through qp, and `zbest` one galaxy at a time, far slower than the PDFs
themselves. Rubin's catalogue tags ask for `zbest`, so it has to keep up.
"""

import numpy as np
from numpy.typing import NDArray

from arborz.grid import Grid
from rail.arborz_io.pdf_forms import Columns

RAIL_QUANTILES = {"z_q2p5": 0.025, "z_q16": 0.16, "z_q84": 0.84, "z_97p5": 0.975}
COLUMNS = ("zbest", *RAIL_QUANTILES, "z_mode", "z_mean", "z_median", "z_std")


def summary_stats(pdf: NDArray[np.float32], grid: Grid, summaries: Columns) -> Columns:
    """The columns of RAIL's `calc_summary_stats`, under RAIL's names."""
    from arborz.pdfs.extra_summaries import standard_deviations
    from arborz.pdfs.summaries import quantiles

    locations = quantiles(pdf, grid, np.array(list(RAIL_QUANTILES.values())))
    return {
        **dict(zip(RAIL_QUANTILES, locations.T, strict=True)),
        **{f"z_{name}": summaries[f"z{name}"] for name in ("mode", "mean", "median")},
        "z_std": standard_deviations(pdf, grid, summaries["zmean"]),
    }
