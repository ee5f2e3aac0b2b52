"""The calibrated N(z), as qp and sacc hold them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import qp
from rail.core.data import DataHandle

from arborz.engine.arrays import Array

if TYPE_CHECKING:
    from arborz.tomography.distributions import Distributions

TRACER_NAME = "source_{}"  # as TXPipe names them


class ArborZSaccHandle(DataHandle):
    """A `sacc.Sacc`, in its FITS format."""

    suffix = "sacc"
    interactive_type = "sacc.Sacc"

    @classmethod
    def _read(cls, path: str, **kwargs: Any) -> Any:
        import sacc

        return sacc.Sacc.load_fits(path)

    @classmethod
    def _write(cls, data: Any, path: str, **kwargs: Any) -> None:
        data.save_fits(str(path), overwrite=True)


def best_estimates(nz: Distributions, total_weight: float) -> qp.Ensemble:
    """Return one row for each bin. `total_weight` includes that of the galaxies in no bin."""
    ancil = {
        "bin_idx": np.arange(len(nz.densities)),
        "n_objects": nz.n_objects,
        "share": nz.weights / total_weight,
        "mean": nz.means,
        "mean_error": nz.mean_errors,
        "width": nz.widths,
        "width_error": nz.width_errors,
        **{f"mean_error_{source}": errors for source, errors in nz.budget.items()},
        "n_spectra": nz.n_spectra,
        "beyond_spectra": nz.beyond_spectra,
    }
    if nz.binning is not None:
        edges = np.array(nz.binning.edges)
        ancil |= {"z_low": edges[:-1], "z_high": edges[1:]}
    if nz.precision is not None:
        ancil |= {"kept_share": nz.kept_shares, "reached": nz.reached}
    return _ensemble(nz.z, nz.densities, ancil)


def realisations(nz: Distributions) -> qp.Ensemble:
    """Return all of the first bin's realisations, then all of the second's, and so on."""
    bins, numbers = np.indices(nz.samples.shape[:2]).reshape(2, -1)
    ancil = {"bin_idx": bins, "i_realization": numbers}
    return _ensemble(nz.z, nz.samples.reshape(-1, len(nz.z)), ancil)


def tracers(nz: Distributions) -> Any:
    """Return a `sacc.Sacc` with an NZ tracer for each bin that has galaxies."""
    import sacc

    data = sacc.Sacc()
    for index in np.flatnonzero(nz.weights):
        data.add_tracer("NZ", TRACER_NAME.format(index), nz.z, nz.densities[index])
    return data


def _ensemble(z: Array, densities: Array, ancil: dict[str, Array]) -> qp.Ensemble:
    # They are normalised already, and qp would refuse an empty bin.
    return qp.interp.create_ensemble(z, densities, norm=False, warn=False, ancil=ancil)
