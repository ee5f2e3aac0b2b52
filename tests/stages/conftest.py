import numpy as np
import pytest
import tables_io
from rail.core.common_params import SHARED_PARAMS, set_param_defaults
from rail.utils import catalog_utils

from rail.estimation.algos.arborz import ArborZEstimator


@pytest.fixture(scope="session")
def galaxies(dc2_test):
    """Every 40th galaxy of the test set. The arrays are read-only, so a stage cannot alter them."""
    table = {name: column[::40].copy() for name, column in dc2_test.items()}
    for column in table.values():
        column.flags.writeable = False
    return table


@pytest.fixture(scope="session")
def few_labelled(dc2_train):
    return {name: column[::40].copy() for name, column in dc2_train.items()}


@pytest.fixture(scope="session")
def galaxies_path(galaxies, tmp_path_factory):
    path = tmp_path_factory.mktemp("catalogue") / "galaxies.hdf5"
    tables_io.write({"photometry": galaxies}, str(path))
    return path


@pytest.fixture(scope="session")
def expected(small_model, galaxies):
    """What the library says of `galaxies`, with no stage in between."""
    columns = [galaxies[band] for band in small_model.photometry.bands]
    return small_model.estimate(np.column_stack(columns).astype(float))


@pytest.fixture
def estimate(small_model):
    """Run an estimator in memory, and return its Ensemble."""

    def run(table, **options):
        options = {"model": small_model, "output_mode": "return"} | options
        return ArborZEstimator.make_stage(**options).estimate(table).data

    return run


@pytest.fixture
def apply_tag():
    """Apply catalogue tags, which change global state, and undo them after the test."""
    defaults = SHARED_PARAMS.to_dict()
    yield catalog_utils.apply_defaults
    catalog_utils.clear()
    set_param_defaults(**defaults)


@pytest.fixture(scope="session")
def spelled():
    """Rename a DC2 table's bands with a template such as "{}_cModelMag"."""

    def rename(table, template, nondetect_val=99.0):
        bands = {template.format(band): table[f"mag_{band}_lsst"] for band in "ugrizy"}
        return {name: np.where(mag == 99, nondetect_val, mag) for name, mag in bands.items()}

    return rename
