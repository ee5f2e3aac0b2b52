"""The stage that scores up to eight estimators against the true redshifts."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ceci.config import StageParameter as Param
from rail.core.common_params import SHARED_PARAMS
from rail.core.data import DataHandle, QPHandle, TableHandle, TableLike
from rail.core.stage import RailStage

from arborz.errors import require
from arborz.storage.files import check_outputs
from rail.arborz_io.comparison.outputs import (
    ArborZReportHandle,
    ArborZScoresHandle,
    nz_ensemble,
    write_together,
)
from rail.arborz_io.handles import is_unset
from rail.arborz_stages.options import TOMO_EDGES, optional, rail_defaults
from rail.arborz_stages.outputs import AtomicOutputStage

MAX_ESTIMATORS = 8
SLOTS = tuple(f"pdfs_{number}" for number in range(1, MAX_ESTIMATORS + 1))


class ArborZComparison(AtomicOutputStage):
    """Compare photo-z estimators: scores, N(z) with the paper's chi-squared, and a report."""

    name = "ArborZComparison"
    entrypoint_function = "compare"
    interactive_function = "arborz_comparison"
    parallel = False
    # rail.interactive demands an argument for each of `inputs`, so the slots are in `inputs_`.
    inputs = [("truth", TableHandle)]  # noqa: RUF012
    outputs = [  # noqa: RUF012
        ("scores", ArborZScoresHandle),
        ("nz", QPHandle),
        ("report", ArborZReportHandle),
    ]
    config_options = RailStage.config_options | {
        "hdf5_groupname": SHARED_PARAMS,
        "redshift_col": SHARED_PARAMS,
        "names": Param(
            list, [], msg="A name for each set of PDFs, in order. Unset: the file names."
        ),
        "id_col": optional(str, "The truth's column of IDs. Unset: a tag's, else a usual name."),
        "check_ids": Param(bool, True, msg="Join the PDFs to the truth by ID; false, by position."),
        "weight_col": optional(str, "The truth's column of weights, for every score and figure."),
        "bands": Param(
            list, [], msg="The truth's photometry, from blue to red. Unset: found by its names."
        ),
        "err_bands": Param(list, [], msg="Its errors. Unset: found by their names."),
        "flux_zero_point": optional(
            float, "Magnitude of a flux of 1. Unset: by the file's unit, or nJy if named as fluxes."
        ),
        "zmin": optional(
            float, "Lowest redshift at which PDFs are read. Unset: the files' lowest."
        ),
        "zmax": optional(
            float, "Highest redshift at which PDFs are read. Unset: the files' highest."
        ),
        "nzbins": optional(int, "Points at which PDFs are read. Unset: the files' finest spacing."),
        "chi2_edges": Param(
            list, [], msg="Bin edges. Unset: 30 bins over the middle 99% of truth."
        ),
        "tomo_edges": TOMO_EDGES,
        "quality_keep": Param(float, 0.88, msg="Share of galaxies that the P_peak cut keeps."),
        "seed": Param(int, 0, msg="Seed of the bootstrap."),
    }

    # Called with the fraction of the work that is done.
    progress: Callable[[float], None] | None = None
    notes: list[str]  # what the last run's reader must know, as in the report

    @classmethod
    def inputs_(cls) -> list[tuple[str, type[DataHandle]]]:
        """Return the truth and the eight slots for PDFs."""
        return cls.inputs + [(slot, QPHandle) for slot in SLOTS]

    def check_io(self, args: Any = None) -> None:
        """Let any slot be left out."""
        given = self.config.to_dict() if args is None else dict(args)
        for slot in SLOTS:
            if given.get(slot) is None and given.get(self.get_aliased_tag(slot)) is None:
                given[slot] = "None"
        super().check_io(given)

    def compare(self, truth: TableLike, pdfs: Any, **kwargs: Any) -> dict[str, DataHandle]:
        """Score each estimator's PDFs against the true redshifts.

        Parameters
        ----------
        truth : TableLike
            The catalogue with the true redshifts: a path, a table in memory or a data handle.
        pdfs : dict or list
            Up to eight qp files, Ensembles or handles. A dict gives their names. One with
            `n_objects` in its `ancil` is a summarizer's N(z), and gets a chi-squared alone.

        Returns
        -------
        dict
            The table of scores, the N(z) Ensemble and the HTML page: scores, nz and report.
        """
        if isinstance(pdfs, Mapping):
            self._compare(truth, list(pdfs.values()), list(pdfs))
        else:
            self._compare(truth, pdfs if isinstance(pdfs, list | tuple) else [pdfs], [])
        return {tag: self.get_handle(tag) for tag in self.output_tags()}

    def run(self) -> None:
        """Compare the PDFs of the slots that are in use."""
        truth, *slots = (self.get_handle(tag, allow_missing=True) for tag in self.input_tags())
        used = [slot for slot in slots if slot.has_data or not is_unset(slot.path)]
        self._compare(truth, used, [])

    def _compare(self, truth: Any, pdfs: Sequence[Any], names: Sequence[str]) -> None:
        # These bring in numba and matplotlib, which RAIL's other users should not wait for.
        from arborz.evaluation import report
        from rail.arborz_io.comparison.inputs import compare_inputs, estimator_names

        require(
            1 <= len(pdfs) <= MAX_ESTIMATORS,
            f"a comparison takes the PDFs of 1 to {MAX_ESTIMATORS} estimators, not {len(pdfs)}",
        )
        names = estimator_names(pdfs, names or self.config.names)
        paths = {tag: self._output_path(tag, [truth, *pdfs]) for tag in self.output_tags()}
        check_outputs(paths.values())  # no two may be one file
        nz_path = paths["nz"]
        require(not nz_path or nz_path.endswith(".hdf5"), f"nz: {nz_path} must end in .hdf5")
        named = dict(zip(names, pdfs, strict=True))
        tags_id = rail_defaults(None)["object_id_col"]  # the estimators prefer it too
        result = compare_inputs(truth, named, self.config, self.progress, tags_id)
        outputs = {
            "scores": result.table(),
            "nz": nz_ensemble(result),
            "report": report.render(result),
        }
        handles = [self._new_output(tag, paths[tag], data) for tag, data in outputs.items()]
        if self.config.output_mode != "return":
            write_together(handles)
        self.notes = result.notes
        if self.config.logging_level <= logging.WARNING:
            for note in self.notes:
                self.log.warning(note)
