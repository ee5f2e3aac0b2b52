"""The informer that ArborZ's methods and its rival share: catalogue in, model file out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from ceci.config import StageParameter as Param
from rail.core.data import ModelHandle, TableLike
from rail.estimation.informer import CatInformer

from arborz import limits, model_file
from arborz.engine.arrays import Array
from arborz.grid import Grid
from arborz.photometry.columns import ErrorPolicy, Photometry
from rail.arborz_io.catalogue import Catalogue
from rail.arborz_io.handles import is_unset
from rail.arborz_io.model_handle import SafeModelHandle
from rail.arborz_stages import mpi, options
from rail.arborz_stages.base import CatalogueStage, unregistered
from rail.arborz_stages.option_values import GRID, SENTINELS, fill_unset
from rail.arborz_stages.photometry_options import training_photometry


@dataclass(frozen=True)
class Labelled:
    """A training catalogue as it was read.

    Attributes
    ----------
    columns : ndarray
        The raw values of the photometry's columns, one row for each galaxy.
    z : ndarray
        The redshifts.
    weights, groups : ndarray or None
        The weights, and a number that the rows of one galaxy share, if the options name them.
    z_errors : ndarray or None
        The errors of the redshifts, if the options name them.
    """

    columns: Array
    z: Array
    weights: Array | None
    groups: Array | None
    z_errors: Array | None


@unregistered
class BaseInformer(CatalogueStage, CatInformer):
    """Reads and checks a training catalogue. A subclass defines `_train`."""

    name = "ArborZBaseInformer"
    outputs = [("model", SafeModelHandle)]  # noqa: RUF012
    config_options = CatInformer.config_options | dict(
        **options.shared("bands", *SENTINELS, *GRID),
        **options.COMMON,
        use_errors=options.Unsettable(
            str, "True insists on errors, false reads none. Unset: joint reads any that it finds."
        ),
        **options.shared_but_unset("mag_limits"),
        weight_col=options.Unsettable(str, "Column of training weights."),
        group_col=options.Unsettable(
            str, "Column of numbers or text that the rows of one galaxy share. They share a fold."
        ),
        seed=Param(int, 0, msg="Seed of every random choice. One seed gives one model."),
    )

    def inform(self, training_data: TableLike, **kwargs: Any) -> ModelHandle:
        """Train a model.

        Parameters
        ----------
        training_data : TableLike
            The training catalogue: a path, a table in memory or a data handle.

        Returns
        -------
        ModelHandle
            The model as plain data, ready for an estimator's `model`.
        """
        self._begin(training_data)
        self.run()
        return self.get_handle("model")

    def validate(self) -> None:
        """Refuse a job that cannot succeed, before any row is read."""
        self._output_path("model", self._sources())
        with self._open_input() as catalogue:
            self._check(catalogue)

    def run(self) -> None:
        """Train the model, and write its file."""
        path = self._output_path("model", self._sources())
        self.model = self._train(*self._read_input())
        payload = model_file.to_payload(self.model)
        if path is not None:
            with mpi.together(self.comm):
                if mpi.is_first(self.comm):
                    model_file.write_payload(payload, path)
        self._new_output("model", path, payload)

    def _read_input(self) -> tuple[Photometry, Grid, Labelled]:
        grid = Grid(self.config.zmin, self.config.zmax, self.config.nzbins)
        with self._open_input() as catalogue:
            photometry, names = self._check(catalogue)
            values = catalogue.read([*photometry.columns, *names.values()])
            groups = read_groups(catalogue, self.config.group_col)
        columns, others = np.hsplit(values, [len(photometry.columns)])
        read = dict(zip(names, others.T, strict=True))
        weights, z_errors = read.get("weight_col"), read.get("redshift_err_col")
        return photometry, grid, Labelled(columns, read["redshift_col"], weights, groups, z_errors)

    def _train(self, photometry: Photometry, grid: Grid, galaxies: Labelled) -> Any:
        """Return the model."""
        raise NotImplementedError

    def _error_policy(self) -> ErrorPolicy:
        return "required"

    def _options(self) -> dict[str, Any]:
        """The options, with RAIL's defaults for those that are unset."""
        defaults = options.rail_defaults(self.config.bands)
        return fill_unset(self.config.to_dict(), defaults) | options.passed_on()

    def _check(self, catalogue: Catalogue) -> tuple[Photometry, dict[str, str]]:
        """Check the options. Return the photometry, and the other columns of numbers by option."""
        given = self._options()
        photometry = training_photometry(given, catalogue, self._error_policy())
        names = {"redshift_col": given["redshift_col"]} | {
            option: given[option]
            for option in ("weight_col", "redshift_err_col")
            if option in self.config_options and not is_unset(given[option])
        }
        catalogue.require([*photometry.columns, *names.values()])
        if not is_unset(self.config.group_col):
            catalogue.require([self.config.group_col])
        catalogue.require_rows()
        limits.check_training_rows(catalogue.n_rows)
        return photometry, names


def read_groups(catalogue: Catalogue, column: str | None) -> Array | None:
    """Number the groups. A row with no value is a group of its own."""
    if is_unset(column):
        return None
    names = catalogue.read_ids(str(column))
    no_value = b"" if names.dtype.kind == "S" else np.int64(-1).astype(names.dtype)
    groups = np.unique(names, return_inverse=True)[1]
    return np.where(names == no_value, len(names) + np.arange(len(names)), groups)
