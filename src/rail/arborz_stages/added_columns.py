"""The columns that an estimator adds on request: further summaries, and the catalogue's own."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from arborz.errors import ArborZError, require
from rail.arborz_io import point_table
from rail.arborz_io.catalogue import Catalogue, Chunk
from rail.arborz_io.guess import with_vectors_expanded
from rail.arborz_io.pdf_forms import Columns
from rail.arborz_stages import point_estimates

#: Goes before the name of a carried column, if that is one of ours.
PREFIX = "input_"


class AddedColumns:
    """Checks `carry_columns`, `intervals`, `second_peak` and `p_above`, and gives their columns.

    Parameters
    ----------
    options : mapping
        The estimator's options.
    catalogue : Catalogue
        The galaxies.

    Attributes
    ----------
    carried : dict
        For each carried column, as the catalogue spells it, its name in the output.
    notes : list of str
        On the columns that are renamed.
    """

    def __init__(self, options: Mapping[str, Any], catalogue: Catalogue) -> None:
        from arborz.pdfs.extra_summaries import ExtraSummaries

        try:
            thresholds = [float(z) for z in options["p_above"] or ()]
        except (TypeError, ValueError) as error:
            raise ArborZError(f"p_above must hold redshifts, not {options['p_above']}") from error
        self._summaries = ExtraSummaries(options["intervals"], options["second_peak"], thresholds)
        wanted = with_vectors_expanded(catalogue, options["carry_columns"] or ())
        self.carried = {name: _output_name(name) for name in catalogue.require(wanted)}
        names = [name.casefold() for name in self.carried.values()]
        alike = [old for old, new in self.carried.items() if names.count(new.casefold()) > 1]
        require(not alike, f"carry_columns: {', '.join(alike)} would share a name in the output")
        self._dtypes = catalogue.own_dtypes(self.carried)
        self.notes = [
            f"The column {old} is carried as {new}."
            for old, new in self.carried.items()
            if old != new
        ]

    def blank(self) -> Columns:
        """Return one row of each carried column, with no value in it."""
        return {name: np.zeros(1, dtype) for name, dtype in self._dtypes.items()}

    def of(self, chunk: Chunk, estimates: Any, model: Any) -> Columns:
        """Return the columns for a chunk, of which `model` has made these `estimates`."""
        columns = self._summaries.compute(estimates, model.grid, model.summary_settings)
        return columns | {self.carried[name]: values for name, values in chunk.carried.items()}


def _output_name(column: str) -> str:
    """A name that HDF5 and a text header can hold, and that no option makes one of ours."""
    from arborz.pdfs.extra_summaries import ABOVE, INTERVAL_ENDS, SECOND_PEAK

    ours = {*point_table.COLUMNS, *point_estimates.COLUMNS, *INTERVAL_ENDS, *SECOND_PEAK}
    ours |= {"distribution_type", "meta", "data", "ancil"}  # the last three mark a qp file
    name = re.sub(r"\W+", "_", column.removesuffix("]"))
    is_ours = name.casefold() in ours or name.casefold().startswith(ABOVE)
    return PREFIX + name if is_ours else name
