"""Tomography's stages: the whole job, a classifier, and two summarizers."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from rail.core.data import DataHandle, Hdf5Handle, QPHandle, TableHandle, TableLike
from rail.estimation.classifier import CatClassifier
from rail.estimation.summarizer import SZPZSummarizer

from arborz.errors import require
from arborz.flags import Flags
from arborz.grid import Grid
from arborz.photometry.columns import Photometry
from rail.arborz_io import guess
from rail.arborz_io.catalogue import Catalogue, open_catalogue
from rail.arborz_io.comparison.outputs import ArborZReportHandle
from rail.arborz_io.handles import is_unset
from rail.arborz_io.model_handle import SafeModelHandle
from rail.arborz_io.tomography import outputs
from rail.arborz_stages import mpi, options
from rail.arborz_stages.job import EstimationJob
from rail.arborz_stages.option_values import ESTIMATOR_DEFAULTS, GRID
from rail.arborz_stages.samples import SampleReader
from rail.arborz_stages.tomography.base import (
    BIN_OPTIONS,
    N_SAMPLES,
    TARGET_OPTIONS,
    TomographyStage,
)
from rail.arborz_stages.tomography.target import Target, on_first_rank
from rail.arborz_stages.tomography.trained import MODEL_OPTIONS, TrainedStage
from rail.estimation.algos.arborz import ArborZInformer

if TYPE_CHECKING:
    from arborz.tomography.binning import Binning
    from arborz.tomography.calibration import Tomography


class ArborZTomography(TomographyStage, ArborZInformer):
    """Train for a target, assign its tomographic bins, and calibrate the N(z) of each."""

    name = "ArborZTomography"
    entrypoint_function = "calibrate"
    interactive_function = "arborz_tomography"
    inputs = [("input", TableHandle), ("target", TableHandle)]  # noqa: RUF012
    outputs = [  # noqa: RUF012
        ("bins", Hdf5Handle),
        ("nz", QPHandle),
        ("nz_samples", QPHandle),
        ("tracers", outputs.ArborZSaccHandle),
        ("report", ArborZReportHandle),
    ]
    config_options = ArborZInformer.config_options | {
        **BIN_OPTIONS,
        **TARGET_OPTIONS,
        "n_samples": N_SAMPLES,
        "target_sample": options.Unsettable(
            str, "A random part of the target, to train for. Unset: one is drawn from all its rows."
        ),
    }

    def calibrate(
        self, training_data: TableLike, target_data: TableLike = None, **kwargs: Any
    ) -> dict[str, DataHandle]:
        """Make the bins of a target, and their calibrated N(z).

        Parameters
        ----------
        training_data : TableLike
            The spectra: a path, a table in memory or a data handle.
        target_data : TableLike, optional
            The target, likewise, which is streamed. By default, the stage's `target`.

        Returns
        -------
        dict
            The handles bins, nz, nz_samples, tracers and report. A file of bins is loaded only by
            its handle's `read`.
        """
        self._begin(training_data)
        if target_data is not None:
            self._take("target", target_data)
        self.run()
        return {tag: self.get_handle(tag) for tag in self.output_tags()}

    inform = calibrate  # there is no model to return

    def validate(self) -> None:
        """Refuse a job that cannot succeed, before any row is read."""
        self._output_paths()
        self._bin_request(Grid(*(self.config[name] for name in GRID)))
        require(self.config.method == "joint", "tomography needs the joint method")
        require(self.config.chunk_size >= 1, "chunk_size must be at least 1")
        with self._open_input() as spectra, self._open_target() as target:
            self._check(spectra)
            target.id_column(self._id_col())

    def run(self) -> None:
        """Train in one process, stream the target in all, and write the five outputs together."""
        from arborz.evaluation import nz_report

        with ExitStack() as stack:
            with mpi.together(self._ranks):
                self.validate()
                catalogue = stack.enter_context(self._open_target())
            target = Target(catalogue, self.config.phot_weightcol, ranks=self._ranks)
            tomography = on_first_rank(self._ranks, lambda: self._prepare(target))
            with mpi.together(self._ranks):
                job = self._job(tomography, catalogue)

            def made() -> dict[str, Any]:
                nz = self.distributions
                return {
                    "nz": outputs.best_estimates(nz, target.total_weight),
                    "nz_samples": outputs.realisations(nz),
                    "tracers": outputs.tracers(nz),
                    "report": nz_report.render(nz, self.notes),
                }

            self._calibrate(job, target, tomography, made, bins_tag="bins")

    def _open_target(self) -> Catalogue:
        handle = self.get_handle("target", allow_missing=True)
        return open_catalogue(handle, self.config.hdf5_groupname)

    def _id_col(self) -> str | None:
        return None if is_unset(self.config.id_col) else self.config.id_col

    def _stated_unit(self, photometry: Photometry) -> float | None:
        with self._open_input() as spectra:
            return spectra.flux_zero_point(photometry.bands)

    def _prepare(self, target: Target) -> Tomography:
        config, (photometry, grid, galaxies) = self.config, self._read_input()
        arguments = self._fit_arguments(photometry, galaxies)
        if not is_unset(config.field_col):
            with self._open_input() as spectra:
                arguments["fields"] = spectra.read_ids(config.field_col)
        if is_unset(config.target_sample):
            reader = SampleReader(photometry, self._stated_unit(photometry), self._options())
            arguments["target"] = reader.target(target.catalogue, self._for_target(photometry))
            arguments["target_weights"] = target.sample_weights()
        else:
            target.catalogue.require(self._for_target(photometry).without_errors().columns)
            with open_catalogue(config.target_sample, config.hdf5_groupname) as part:
                arguments["target_weights"] = Target(part, config.phot_weightcol).sample_weights()
        arguments |= {"progress": self._show_progress(0, 0.5), "n_target": target.catalogue.n_rows}
        tomography: Tomography = self._estimator(photometry, grid).tomography(
            **arguments, **self._bin_request(grid)
        )
        return tomography

    def _job(self, tomography: Tomography, target: Catalogue) -> EstimationJob:
        """Read the target as its sample was read."""
        photometry = tomography.model.photometry
        unit = guess.other_zero_point(target, photometry, self._stated_unit(photometry))
        unit = photometry.flux_zero_point if unit is None else unit
        given = {name: self._options()[name] for name in ("chunk_size", "default_err_bands")}
        given |= {"id_col": self._id_col(), "redshift_col": "", **options.passed_on()}
        given |= {"object_id_col": options.rail_defaults(None)["object_id_col"]}
        given |= {"fluxes": unit is not None, "flux_zero_point": unit}
        settings = {**ESTIMATOR_DEFAULTS, **given}
        return EstimationJob(tomography.model, target, settings, self.n_threads)


class ArborZClassifier(TrainedStage, CatClassifier):
    """Put each galaxy in a tomographic bin, by the mode of its PDF under an ArborZ model."""

    name = "ArborZClassifier"
    interactive_function = "arborz_classifier"
    inputs = [("model", SafeModelHandle), ("input", TableHandle)]  # noqa: RUF012
    outputs = [("output", Hdf5Handle)]  # noqa: RUF012
    config_options = CatClassifier.config_options | MODEL_OPTIONS | BIN_OPTIONS

    def classify(self, input_data: TableLike, **kwargs: Any) -> TableHandle:
        """Assign the bins.

        Parameters
        ----------
        input_data : TableLike
            The target: a path, a table in memory or a data handle.

        Returns
        -------
        TableHandle
            Each galaxy's ID and `tomo_bin_index`, which counts from 0 and is -1 for no bin.
        """
        self._begin(input_data)
        self.run()
        handle = self.get_handle("output")
        handle.read()
        return handle

    def run(self) -> None:
        """Choose the bins in one process, and stream the target in all."""
        with ExitStack() as stack:
            with mpi.together(self._ranks):
                job = self._new_job(stack)
            target = Target(job.catalogue, self.config.phot_weightcol, ranks=self._ranks)
            binning = on_first_rank(self._ranks, lambda: self._binning(job, target))
            points = job.model.grid.points
            self._deliver(
                job, target, lambda part: binning.assign(part.estimates, points), "output"
            )

    def _binning(self, job: EstimationJob, target: Target) -> Binning | None:
        from arborz.tomography.binning import Binning
        from arborz.tomography.request import DEFAULT_BINS

        request = self._bin_request(job.model.grid)
        if request["precision"] is not None:
            require(
                not is_unset(self.config.spectra),
                "precision needs spectra: the catalogue that the model was trained on",
            )
            return self._prepare(job, target, self.config.spectra, **request).binning
        if request["edges"] is not None:
            return Binning(request["edges"])
        job.find_sentinels()
        sample, weights = target.sample(job.columns), target.sample_weights()
        summaries = job.model.estimate(sample, self.n_threads).summaries
        usable = summaries["flags"] & Flags.NO_USABLE_BAND.value == 0
        require(usable.any(), f"no galaxy of {job.catalogue.name} has a usable band")
        return Binning.equally_filled(
            summaries["zmode"][usable],
            request["n_bins"] or DEFAULT_BINS,
            None if weights is None else weights[usable],
        )


class ArborZSummarizer(TrainedStage, SZPZSummarizer):
    """Calibrate the N(z) of one tomographic bin, all of whose galaxies are the input."""

    name = "ArborZSummarizer"
    interactive_function = "arborz_summarizer"
    inputs = [  # noqa: RUF012
        ("input", TableHandle),
        ("spec_input", TableHandle),
        ("model", SafeModelHandle),
    ]
    outputs = [("output", QPHandle), ("single_NZ", QPHandle)]  # noqa: RUF012
    config_options = SZPZSummarizer.config_options | MODEL_OPTIONS | {"n_samples": N_SAMPLES}

    def summarize(self, input_data: TableLike, spec_data: TableLike, **kwargs: Any) -> Any:
        """Calibrate the N(z).

        Parameters
        ----------
        input_data : TableLike
            The bin's galaxies: a path, a table in memory or a data handle.
        spec_data : TableLike
            The spectra that the model was trained on, or others, likewise.

        Returns
        -------
        QPHandle or dict
            The realisations. As in RAIL, `output_mode="return"` gives both handles instead.
        """
        self._begin(input_data)
        self._take("spec_input", spec_data)
        self.run()
        handles = {tag: self.get_handle(tag) for tag in self.output_tags()}
        return handles if self.config.output_mode == "return" else handles["output"]

    def run(self) -> None:
        """Calibrate in one process, stream the target in all, and write both outputs together."""
        with ExitStack() as stack:
            with mpi.together(self._ranks):
                job, spectra, bins = self._new_job(stack), self._spectra(), self._bins(stack)
            target = Target(job.catalogue, self.config.phot_weightcol, bins, self._ranks)
            n_bins = target.bin_column.n_bins if target.bin_column else 1
            n_bins = max(n_bins, self.config.to_dict().get("n_tomo_bins") or 0)
            request = {"n_bins": n_bins, "n_samples": self.config.n_samples}
            tomography = on_first_rank(
                self._ranks, lambda: self._prepare(job, target, spectra, **request)
            )

            def made() -> dict[str, Any]:
                return {
                    "output": outputs.realisations(self.distributions),
                    "single_NZ": outputs.best_estimates(self.distributions, target.total_weight),
                }

            self._calibrate(job, target, tomography, made)

    def _spectra(self) -> Any:
        handle = self.get_handle("spec_input", allow_missing=True)
        if handle.has_data or not is_unset(handle.path):
            return handle
        require(
            not is_unset(self.config.spectra),
            "give spec_input, or the option spectra: the catalogue that the model was trained on",
        )
        return self.config.spectra

    def _bins(self, stack: ExitStack) -> Catalogue | None:
        return None


class ArborZMaskedSummarizer(ArborZSummarizer):
    """Calibrate the N(z) of every bin that any classifier has given a target."""

    name = "ArborZMaskedSummarizer"
    interactive_function = "arborz_masked_summarizer"
    inputs = [*ArborZSummarizer.inputs, ("tomography_bins", TableHandle)]  # noqa: RUF012
    config_options = ArborZSummarizer.config_options | {
        "n_tomo_bins": options.Unsettable(
            int, "The least number of bins, if the last may be empty."
        )
    }

    def summarize(
        self,
        input_data: TableLike,
        spec_data: TableLike,
        tomography_bins: TableLike = None,
        **kwargs: Any,
    ) -> Any:
        """Calibrate the N(z) of each bin.

        Parameters
        ----------
        input_data : TableLike
            The whole target: a path, a table in memory or a data handle.
        spec_data : TableLike
            The spectra that the model was trained on, or others, likewise.
        tomography_bins : TableLike, optional
            A classifier's table, in the target's order. By default, the stage's own input.

        Returns
        -------
        QPHandle or dict
            The realisations. As in RAIL, `output_mode="return"` gives both handles instead.
        """
        if tomography_bins is not None:
            self._take("tomography_bins", tomography_bins)
        return super().summarize(input_data, spec_data)

    def _bins(self, stack: ExitStack) -> Catalogue:
        handle = self.get_handle("tomography_bins", allow_missing=True)
        return stack.enter_context(open_catalogue(handle))
