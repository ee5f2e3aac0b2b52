"""Reading a target sample, or simulations, into the columns of the training set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from arborz.engine.arrays import Array
from arborz.photometry import dust
from arborz.photometry.columns import Photometry
from arborz.photometry.error_search import in_training_columns
from rail.arborz_io import guess
from rail.arborz_io.catalogue import Catalogue
from rail.arborz_io.samples import random_rows
from rail.arborz_stages.error_options import with_target_errors
from rail.arborz_stages.photometry_options import in_training_unit, require_ebv

MAX_ROWS = 200_000  # as many as training takes; a whole survey may be named


class SampleReader:
    """Reads catalogues that have the training set's bands, but maybe not its errors or its unit.

    Parameters
    ----------
    training : Photometry
        The training set's.
    stated : float or None
        The zero point of the flux unit that the training file states.
    options : mapping
        The informer's options.
    """

    def __init__(
        self, training: Photometry, stated: float | None, options: Mapping[str, Any]
    ) -> None:
        # Another catalogue need not have the errors that are named for the training set.
        self._training, self._stated = training, stated
        self._options: dict[str, Any] = {**options, "err_bands": None}

    def target(self, catalogue: Catalogue, photometry: Photometry) -> Array:
        """Return a random part of a target, whose redshifts are not read.

        `photometry` is the training set's, with the target's dereddening.
        """
        require_ebv(catalogue, photometry, "target_")
        return self._read(catalogue, photometry, [])[0]

    def simulations(self, catalogue: Catalogue) -> tuple[Array, Array]:
        """Return the photometry and the redshifts of a random part of the simulations."""
        training = self._training
        redshift = guess.simulated_redshift(
            catalogue, self._options["redshift_col"], training.bands
        )
        has_no_dust = training.ebv_col is not None and not catalogue.find(training.ebv_col)
        photometry = dust.with_dereddening(training, None, has_no_dust)
        raw, z = self._read(catalogue, photometry, [redshift])
        return dust.free_of_dust(raw, training) if has_no_dust else raw, z

    def _read(
        self, catalogue: Catalogue, ours: Photometry, others: Sequence[str]
    ) -> tuple[Array, Array]:
        unit = guess.other_zero_point(catalogue, ours, self._stated)
        in_unit = ours if unit is None else replace(ours, flux_zero_point=unit)
        theirs, notes = with_target_errors(in_unit, self._options, catalogue)
        catalogue.require(theirs.columns)
        catalogue.require_rows()
        values = random_rows(catalogue, [*theirs.columns, *others], MAX_ROWS)
        raw, rest = np.hsplit(values, [len(theirs.columns)])
        for note in () if others else notes:  # simulations may well be free of noise
            self._training.warn_once(note)
        raw = in_training_columns(raw, theirs, ours)
        return raw if unit is None else in_training_unit(raw, unit, ours), rest
