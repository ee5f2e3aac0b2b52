"""The catalogues that the benchmarks run on: RAIL's `dc2`, and those in a folder of the user's.

The folder holds NAME_train.hdf5 and NAME_test.hdf5, each with a group `photometry`, and
catalogues.json, which gives the stage options of each NAME.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np


@dataclass(frozen=True)
class Catalogue:
    name: str
    train: str
    test: str
    options: dict
    """bands, err_bands, ref_band, mag_limits, zmin, zmax and nzbins."""

    @property
    def grid(self):
        return np.linspace(self.options["zmin"], self.options["zmax"], self.options["nzbins"])

    @property
    def library_options(self):
        """The options as `arborz.ArborZ` takes them, for magnitudes alone."""
        return {name: value for name, value in self.options.items() if name != "err_bands"}

    def table(self, part):
        """Every column of the "train" or "test" part."""
        with h5py.File(getattr(self, part)) as file:
            return {name: column[:] for name, column in file["photometry"].items()}

    def arrays(self, part):
        """The magnitudes and the redshifts of the "train" or "test" part."""
        table = self.table(part)
        X = np.column_stack([table[band] for band in self.options["bands"]])
        return X.astype(float), table["redshift"].astype(float)


def names(folder):
    """`dc2` and every catalogue in `folder`, which may be None."""
    return ["dc2", *(_listing(folder) if folder else [])]


def load(name, folder=None):
    if name != "dc2":
        paths = (str(Path(folder, f"{name}_{part}.hdf5").resolve()) for part in ("train", "test"))
        return Catalogue(name, *paths, _listing(folder)[name])

    from rail.core.common_params import SHARED_PARAMS
    from rail.utils.path_utils import find_rail_file

    pattern = "examples_data/testdata/test_dc2_{}_9816.hdf5"
    paths = (find_rail_file(pattern.format(part)) for part in ("training", "validation"))
    shared = ("bands", "err_bands", "ref_band", "mag_limits", "zmin", "zmax", "nzbins")
    return Catalogue(name, *paths, {option: SHARED_PARAMS[option] for option in shared})


def _listing(folder):
    return json.loads(Path(folder, "catalogues.json").read_text())
