"""Read a prior N(z) from a qp file or Ensemble."""

from typing import Any

import numpy as np
import qp
from numpy.typing import NDArray
from rail.core.data import DataHandle

from arborz.errors import ArborZError
from arborz.grid import Grid
from rail.arborz_io.handles import path_of
from rail.arborz_io.pdf_forms import refuse_points


def read_prior(source: Any, grid: Grid) -> NDArray[np.float64]:
    """Return N(z) on the grid's points. Several distributions (bootstrap samples) are averaged."""
    if path := path_of(source):
        refuse_points(path, f"prior: {path}")
        try:
            source = qp.read(path)
        except (OSError, KeyError, ValueError, RuntimeError) as error:
            raise ArborZError(f"prior: cannot read {path} as a qp file ({error})") from error
    elif isinstance(source, DataHandle):
        source = source.data
    refuse_points(source, "prior")
    if not isinstance(source, qp.Ensemble):
        raise ArborZError(f"prior must be a qp file or Ensemble, not {type(source).__name__}")
    return np.asarray(np.atleast_2d(source.pdf(grid.points)).mean(axis=0), dtype=np.float64)
