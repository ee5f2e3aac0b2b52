"""The stage that judges a training set by its own out-of-fold PDFs."""

from typing import TYPE_CHECKING, Any

import numpy as np
from ceci.config import StageParameter as Param
from qp.utils.array import decode_strings
from rail.core.data import DataHandle, QPHandle, TableLike

from arborz.engine.arrays import Array
from arborz.errors import require
from arborz.limits import DEFAULT_FOLDS
from arborz.storage.files import check_outputs
from rail.arborz_io import provenance
from rail.arborz_io.comparison.outputs import (
    ArborZListHandle,
    ArborZReportHandle,
    ArborZScoresHandle,
    write_together,
)
from rail.arborz_io.handles import is_unset
from rail.arborz_io.pdf_forms import MIN_QUANTILES, PdfForm, row_columns
from rail.arborz_stages.options import TOMO_EDGES, optional, rail_defaults
from rail.estimation.algos.arborz import ArborZInformer

if TYPE_CHECKING:
    from arborz.validation.result import Validation

SUFFIXES = {"pdfs": ".hdf5", "wrong_redshifts": ".csv"}


class ArborZValidation(ArborZInformer):
    """Validate a training set: out-of-fold PDFs, their scores, and the suspect redshifts."""

    name = "ArborZValidation"
    entrypoint_function = "cross_validate"
    interactive_function = "arborz_validation"
    parallel = False
    outputs = [  # noqa: RUF012
        ("pdfs", QPHandle),
        ("scores", ArborZScoresHandle),
        ("report", ArborZReportHandle),
        ("wrong_redshifts", ArborZListHandle),
    ]
    config_options = ArborZInformer.config_options | {
        "n_folds": Param(int, DEFAULT_FOLDS, msg="Folds. Each costs most of one training."),
        "field_col": optional(str, "Column of numbers or text. Whole fields are held out."),
        "id_col": optional(str, "Column of IDs. Unset: a tag's, else a usual name, else the row."),
        "tomo_edges": TOMO_EDGES,
    }

    notes: list[str]  # what the last run's reader must know, as in the report

    def cross_validate(self, training_data: TableLike, **kwargs: Any) -> dict[str, DataHandle]:
        """Estimate each training galaxy with a model that has not seen it, and score the PDFs.

        Parameters
        ----------
        training_data : TableLike
            The training catalogue: a path, a table in memory or a data handle.

        Returns
        -------
        dict
            The PDFs, the table of scores, the HTML page and the list of suspect spectra: pdfs,
            scores, report and wrong_redshifts.
        """
        self._begin(training_data)
        self.run()
        return {tag: self.get_handle(tag) for tag in self.output_tags()}

    inform = cross_validate  # there is no model to return

    def validate(self) -> None:
        """Refuse a job that cannot succeed, before any row is read."""
        self._output_paths()
        with self._open_input() as catalogue:
            self._check(catalogue)

    def run(self) -> None:
        """Validate the input, and write the four outputs together."""
        paths = self._output_paths()
        ids, fields = self._read_names()
        photometry, grid, galaxies = self._read_input()
        result = self._estimator(photometry, grid).validate(
            **self._fit_arguments(photometry, galaxies),
            fields=fields,
            n_folds=self.config.n_folds,
            tomo_edges=self.config.tomo_edges,
        )
        outputs = _outputs(result, ids, galaxies.z)
        handles = [self._new_output(tag, paths[tag], data) for tag, data in outputs.items()]
        if self.config.output_mode != "return":
            source = provenance.file_name(self.get_handle("input", allow_missing=True))
            used = {k: v for k, v in self._options().items() if k not in self.output_tags()}
            metadata = provenance.record(used, model="one for each fold", catalogue=source)
            write_together(handles, metadata)
        self.notes = result.notes
        self._report(self.notes)

    def _output_paths(self) -> dict[str, str | None]:
        paths = {tag: self._output_path(tag, self._sources()) for tag in self.output_tags()}
        check_outputs(paths.values())  # no two may be one file
        for tag, suffix in SUFFIXES.items():
            path = paths[tag]
            require(not path or path.endswith(suffix), f"{tag}: {path} must end in {suffix}")
        return paths

    def _read_names(self) -> tuple[Array | None, Array | None]:
        """Each row's ID and field, if there are any."""
        id_col, field_col = (
            None if is_unset(name) else name for name in (self.config.id_col, self.config.field_col)
        )
        with self._open_input() as catalogue:
            self._check(catalogue)
            id_col = catalogue.id_column(id_col, rail_defaults(None)["object_id_col"])
            ids, fields = (
                catalogue.read_ids(name) if name else None for name in (id_col, field_col)
            )
        return ids, fields


def _outputs(result: Validation, ids: Array | None, z: Array) -> dict[str, Any]:
    ancil = result.estimates.summaries | {"fold": result.folds, "chance_wrong": result.chance_wrong}
    ancil |= row_columns(range(len(z)), ids, z)
    form, rows = PdfForm("interp", result.grid, MIN_QUANTILES), result.wrong_redshifts["row"]
    return {
        "pdfs": form.assemble({"data": form.encode(result.estimates.pdf), "ancil": ancil}),
        "scores": result.table(),
        "report": result.report(None if ids is None else decode_strings({"id": ids})["id"]),
        "wrong_redshifts": decode_strings({"id": np.asarray(ancil["id"][rows])})
        | result.wrong_redshifts,
    }
