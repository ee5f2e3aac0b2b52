"""The estimator that ArborZ's methods and its rival share: catalogue in, qp file out."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rail.core.data import DataHandle, QPHandle, TableHandle, TableLike
from rail.estimation.estimator import CatEstimator

from arborz.errors import ArborZError
from rail.arborz_io import provenance
from rail.arborz_io.catalogue import Catalogue, open_catalogue
from rail.arborz_io.handles import is_unset
from rail.arborz_io.model_handle import SafeModelHandle, open_model
from rail.arborz_io.pdf_handle import LazyPdfHandle
from rail.arborz_stages import mpi, options
from rail.arborz_stages.base import CatalogueStage, unregistered
from rail.arborz_stages.delivery import Delivery
from rail.arborz_stages.job import EstimationJob, adapted_model
from rail.arborz_stages.option_values import GRID, SENTINELS, fill_unset


@unregistered
class BaseEstimator(CatalogueStage, CatEstimator):
    """Streams a catalogue through a model. A subclass defines `_model_class`.

    Attributes
    ----------
    summary : list of str
        The last run's closing lines, on flags, IDs and what is odd about the catalogue.
    """

    name = "ArborZBaseEstimator"
    inputs = [("model", SafeModelHandle), ("input", TableHandle)]  # noqa: RUF012
    outputs = [("output", LazyPdfHandle)]  # noqa: RUF012
    config_options = CatEstimator.config_options | dict(
        **options.shared("chunk_size", "calc_summary_stats"),
        **options.shared("calculated_point_estimates", "recompute_point_estimates"),
        **options.shared_but_unset("bands", *SENTINELS, *GRID),
        **options.COMMON,
        mag_limits=options.Unsettable(dict, "No effect: a model keeps its training's limits."),
        id_col=options.Unsettable(
            str, "Column of IDs. Unset: object_id_col, else a usual name, else the row number."
        ),
        object_id_col=options.Unsettable(
            str, "Column of IDs to use if the catalogue has it. Unset: the catalogue tag's."
        ),
        output_form=options.of_estimator(
            "output_form", "interp, packed_interp, quant, or points (no PDFs)."
        ),
        n_quantiles=options.of_estimator(
            "n_quantiles", "Quantiles that output_form quant keeps, 8 to 128."
        ),
        dereddened=options.of_estimator(
            "dereddened", "The bands are dereddened already: do without the model's ebv_col."
        ),
        carry_columns=options.Unsettable(list, "Columns of the catalogue to copy to the output."),
        intervals=options.of_estimator(
            "intervals", "Add the ends of each PDF's middle 68% and 95%."
        ),
        second_peak=options.of_estimator(
            "second_peak", "Add the redshift and probability of any second peak."
        ),
        p_above=options.Unsettable(list, "Redshifts; for each, add the probability above it."),
    )

    model: Any
    summary: list[str]
    _lines_told: frozenset[str] = frozenset()

    def estimate(self, input_data: TableLike, **kwargs: Any) -> QPHandle:
        """Estimate a redshift PDF for every row of a catalogue.

        Parameters
        ----------
        input_data : TableLike
            The catalogue: a path, a table in memory or a data handle.

        Returns
        -------
        QPHandle
            The PDFs. An output file is read back only when the handle's `data` is used.
        """
        self._begin(input_data)
        self.run()
        return self.get_handle("output")

    def open_model(self, tag: str = "model", **kwargs: Any) -> Any:
        """Load the model that is given or connected, and adapt it to this stage's options."""
        source = kwargs.get(tag)
        if not is_unset(source):
            self.config[tag] = source
        elif not is_unset(self.config.get(tag)):
            source = self.config[tag]
        else:
            source = self.get_handle(tag, allow_missing=True)
        if isinstance(source, DataHandle):
            self.set_data(tag, source, do_read=False)  # links the stages, for a saved pipeline
        self._opened = open_model(source, self._model_class())
        self.model = adapted_model(self._opened.model, self._options())
        return self.model

    def get_config_dict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Return the options for a saved pipeline, where a handle must give way to its path."""
        saved = super().get_config_dict(*args, **kwargs)
        return {name: v.path if isinstance(v, DataHandle) else v for name, v in saved.items()}

    def validate(self) -> None:
        """Refuse a job that cannot succeed, before any PDF is computed."""
        self._pdf_path()
        with ExitStack() as stack:
            self._prepare(stack)

    def run(self) -> None:
        """Estimate the input, a chunk at a time, and write the output."""
        path = self._pdf_path()
        with ExitStack() as stack:
            delivery = Delivery(self._prepare(stack), self._ranks, self.progress)
            handle = self._output_handle = self._new_output("output", path)
            if path is None:
                handle.set_data(delivery.to_memory())
            else:
                name = provenance.file_name(self.get_handle("input", allow_missing=True))
                delivery.to_files(Path(path), None, self._opened, name, handle.hold_file)
        self.summary = delivery.summary
        self._report(self.summary)

    def _process_chunk(self, start: int, end: int, data: TableLike, first: bool) -> None:
        """Estimate a table in memory and write no file: `PZFactory.estimate_single_pz`."""
        with open_catalogue(data, self.config.hdf5_groupname) as catalogue:
            job = self._job(catalogue)
            tables = job.whole()
        lines = [*job.assumptions, *job.advice(job.census)]
        self._report(line for line in lines if line not in self._lines_told)
        self._lines_told = self._lines_told.union(lines)
        self._output_handle = LazyPdfHandle("output", data=job.form.assemble(tables))

    def _model_class(self) -> type[Any]:
        """The dataclass of this stage's models. Import it inside: it may need numba."""
        raise NotImplementedError

    @property
    def _ranks(self) -> Any:
        """The MPI ranks that share the output file, or None if this process works alone."""
        return self.comm if self.size > 1 and self.config.output_mode != "return" else None

    def _options(self) -> dict[str, Any]:
        """The options, with those of any active tag for the ones that are unset."""
        tag = options.rail_defaults(self.config.bands) if options.tag_is_active() else {}
        return fill_unset(self.config.to_dict(), tag) | options.passed_on()

    def _pdf_path(self) -> str | None:
        with mpi.together(self._ranks):
            path = self._output_path("output", self._sources())
            if path is not None and not path.endswith(".hdf5"):
                raise ArborZError(f"output: {path} must end in .hdf5, or qp will not read it")
            return path

    def _job(self, catalogue: Catalogue) -> EstimationJob:
        return EstimationJob(self.model, catalogue, self._options(), self.n_threads)

    def _prepare(self, stack: ExitStack) -> EstimationJob:
        with mpi.together(self._ranks):
            self.open_model()
            return self._job(stack.enter_context(self._open_input()))
