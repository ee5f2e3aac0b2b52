"""One model applied to one catalogue: chunks of rows in, rows of the output out.

The stages and `arborz estimate` share it. It imports neither RAIL nor qp, which take seconds.
"""

import dataclasses
import math
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from arborz.engine.arrays import Array, single
from arborz.errors import ArborZError, require
from arborz.grid import Grid
from arborz.photometry.census import RETRAIN, Census
from arborz.photometry.columns import Photometry
from arborz.photometry.measurements import NO_EBV, Measurements
from rail.arborz_io import point_table
from rail.arborz_io.catalogue import Catalogue, Chunk
from rail.arborz_io.handles import is_unset
from rail.arborz_io.pdf_forms import PdfForm, Tables, row_columns
from rail.arborz_io.samples import spread_rows
from rail.arborz_stages import point_estimates
from rail.arborz_stages.added_columns import AddedColumns
from rail.arborz_stages.error_options import with_target_errors
from rail.arborz_stages.option_values import GRID, SENTINELS, UNSET, fill_unset
from rail.arborz_stages.photometry_options import require_ebv, target_photometry, zero_point

# These bound the memory, whatever chunk_size and the number of cores are.
MAX_CHUNK_VALUES = 2**22  # grid points in a chunk's PDFs
LEAST_ROW_VALUES = 100  # what a row counts for on a coarser grid
MAX_WORKERS = 8  # chunks being computed at once
SPARE_CHUNKS = 2  # further ones, which keep the workers busy while a read or a write is slow

# The sample in which undeclared sentinels are sought. Among fluxes they can look like measurements,
# and may mark one part of the sky. Among magnitudes they seldom do, so the first rows will serve.
SAMPLE_ROWS = 2**15
FLUX_SAMPLE_RUNS = 8


def adapted_model(stored: Any, options: Mapping[str, Any]) -> Any:
    """Return a stored model with the columns, grid and prior of an estimator's options."""
    limits = fill_unset(options, dataclasses.asdict(stored.grid))
    photometry = target_photometry(options, stored.photometry)
    grid = Grid(*(limits[name] for name in GRID))
    if is_unset(options.get("prior")):
        return stored.adapted(photometry=photometry, grid=grid)
    from rail.arborz_io.pdf_prior import read_prior

    return stored.adapted(photometry, grid, prior=read_prior(options["prior"], grid))


class EstimationJob:
    """Checks that a catalogue suits a model, then estimates any range of its rows.

    Call `whole`, or else `find_sentinels` and then `results`.

    Parameters
    ----------
    model : Model or Committee
        The model, adapted to the estimator's options.
    catalogue : Catalogue
        The galaxies.
    options : mapping
        The estimator's options.
    n_threads : int
        The threads to work on.

    Attributes
    ----------
    census : Census
        What the rows estimated so far hold.
    notes : list of str
        How the catalogue is read, where the user did not say.
    assumptions : list of str
        Those of the notes on which the PDFs rest.
    """

    def __init__(
        self, model: Any, catalogue: Catalogue, options: Mapping[str, Any], n_threads: int
    ) -> None:
        chunk_size, id_col = options["chunk_size"], options["id_col"]
        require(chunk_size >= 1, f"chunk_size must be at least 1, not {chunk_size}")
        self.catalogue, self.options, self.n_threads = catalogue, options, n_threads
        self.form = PdfForm(options["output_form"], model.grid, options["n_quantiles"])
        self.notes: list[str] = []
        photometry = model.photometry
        catalogue.require(photometry.bands + photometry.extra_columns)
        require_ebv(catalogue, photometry)
        unit = zero_point(options, photometry.flux_zero_point, catalogue, photometry.bands)
        if unit != photometry.flux_zero_point:
            photometry = photometry.renamed(flux_zero_point=unit)
            self.notes.append(f"By the file's unit, the bands are fluxes of zero point {unit:g}.")
        photometry, self.assumptions = with_target_errors(photometry, options, catalogue)
        self.notes += self.assumptions
        if photometry.err_bands and photometry.err_bands != model.photometry.err_bands:
            self.notes.append(f"The errors are {', '.join(photometry.err_bands)}.")
        self.model = model if photometry is model.photometry else model.adapted(photometry)
        self.columns = list(photometry.columns)
        catalogue.require(self.columns)
        self.id_column = catalogue.id_column(
            None if is_unset(id_col) else id_col, options["object_id_col"]
        )
        if self.id_column is None:
            self.notes.append("No column of IDs was found, so id is the row number, from 0.")
        # In this order a text file is scanned once, for the IDs' type and the row count.
        self.id_dtype = np.int64 if self.id_column is None else catalogue.id_dtype(self.id_column)
        self.added = AddedColumns(options, catalogue)
        self.notes += self.added.notes
        if photometry.ebv_col:
            self.notes.append(f"The bands are dereddened by {photometry.ebv_col}.")
        catalogue.require_rows()
        self.has_redshift = catalogue.find(options["redshift_col"]) is not None
        if self.has_redshift:
            self.columns.append(options["redshift_col"])

    def find_sentinels(self, sample: Array | Measurements | None = None) -> None:
        """Learn the catalogue's undeclared sentinels, from rows that no chunk size or rank changes.

        Parameters
        ----------
        sample : ndarray or Measurements, optional
            The catalogue's photometry, if it has been read already.
        """
        photometry = self.model.photometry
        if sample is None:
            n_runs = 1 if photometry.flux_zero_point is None else FLUX_SAMPLE_RUNS
            sample = spread_rows(self.catalogue, photometry.columns, SAMPLE_ROWS, n_runs)
        if (found := photometry.with_sentinels_in(sample)) != photometry:
            self.model = self.model.adapted(found)
        self.census = Census(self.model.photometry)

    def template(self) -> Tables:
        """Return one row with no galaxy in it, from which every rank lays out the same file."""
        blank = np.full((1, len(self.columns)), np.nan)
        chunk = Chunk(0, 1, blank, np.zeros(1, self.id_dtype))
        return self._estimate(chunk.carrying(self.added.blank()), n_threads=1)

    def table_columns(self, template: Tables) -> list[str]:
        """Return those of the `ancil` columns that go into a table, in its order."""
        left_out = {*point_table.COLUMNS, *point_estimates.COLUMNS, "distribution_type"}
        return [*point_table.COLUMNS, *(name for name in template["ancil"] if name not in left_out)]

    def options_used(self) -> dict[str, Any]:
        """Return the options, with what the model and the catalogue settled for the unset ones."""
        photometry = self.model.photometry
        settled = ("bands", "ref_band", "err_bands", "extra_columns", "flux_zero_point", "ebv_col")
        return {
            **self.options,
            **{name: getattr(photometry, name) for name in settled + SENTINELS},
            **dataclasses.asdict(self.model.grid),
            "band_a_env": photometry.band_a_env if photometry.ebv_col else None,
            "id_col": self.id_column,
        }

    def whole(self) -> Tables:
        """Return the output for a small catalogue, in one step."""
        (chunk,) = self._chunks(self.catalogue.n_rows, range(self.catalogue.n_rows))
        if self.options["nondetect_val"] is None:
            # Rubin's wrapper marks a non-detection with the option's default.
            bands = chunk.values[:, : len(self.model.photometry.bands)]
            bands[single(bands) == single(UNSET[float])] = self.model.photometry.nondetect_val
        self.find_sentinels(self._measure(chunk))
        tables = self._estimate(chunk, self.n_threads)
        self._count(chunk, tables, final=True)
        return tables

    def results(self, rows: range) -> Iterator[tuple[Chunk, Tables]]:
        """Yield each chunk with its output, in order.

        Other threads compute the next chunks while the caller writes this one. A chunk for each
        thread keeps the cores busier than threads that share a chunk and wait for each other.
        Files are touched on the caller's thread alone, as MPI and HDF5 prefer.
        """
        most_rows = MAX_CHUNK_VALUES // max(self.model.grid.nzbins, LEAST_ROW_VALUES)
        chunk_size = min(self.options["chunk_size"], most_rows)
        workers = max(1, min(self.n_threads, MAX_WORKERS, len(rows) // chunk_size))
        threads_each = math.ceil(self.n_threads / workers)
        pending: deque[tuple[Chunk, Future[Tables]]] = deque()
        with ThreadPoolExecutor(workers) as pool:
            for chunk in self._chunks(chunk_size, rows):
                pending.append((chunk, pool.submit(self._estimate, chunk, threads_each)))
                if len(pending) > workers + SPARE_CHUNKS:
                    yield self._collect(*pending.popleft())
            while pending:
                yield self._collect(*pending.popleft())

    def check(self, census: Census, final: bool = True) -> None:
        """Refuse a catalogue of the wrong kind, as `Census.check` does, and name the options."""
        try:
            census.check(self.catalogue.name, final=final)
        except ArborZError as error:
            if "flux_zero_point" in str(error) or NO_EBV in str(error):
                raise
            raise ArborZError(
                f"{error} (fluxes and flux_zero_point say what the bands hold; on the command "
                "line, --fluxes, --magnitudes and --flux-zero-point)"
            ) from error

    def advice(self, census: Census) -> list[str]:
        """Return lines on how a better model could be had for the catalogue of this census."""
        could_adapt = self.model.KIND == "arborz" and self.model.record.uncovered_share is None
        return [RETRAIN] if could_adapt and census.is_much_uncovered() else []

    def _chunks(self, size: int, rows: range) -> Iterator[Chunk]:
        carried = list(self.added.carried)
        return self.catalogue.chunks(
            self.columns, size, self.id_column, rows.start, rows.stop, carried
        )

    def _collect(self, chunk: Chunk, future: Future[Tables]) -> tuple[Chunk, Tables]:
        tables = future.result()
        self._count(chunk, tables, final=False)
        return chunk, tables

    def _count(self, chunk: Chunk, tables: Tables, final: bool) -> None:
        self.census.add(self._measure(chunk), tables["ancil"]["flags"])
        self.check(self.census, final)

    def _measure(self, chunk: Chunk) -> Measurements:
        photometry: Photometry = self.model.photometry
        return photometry.measure(chunk.values[:, : len(photometry.columns)])

    def _estimate(self, chunk: Chunk, n_threads: int) -> Tables:
        estimates = self.model.estimate(self._measure(chunk), n_threads)
        pdf, ancil = estimates.pdf, dict(estimates.summaries)
        if "zbest" in self.options["calculated_point_estimates"]:
            from arborz.pdfs.least_risk import zbest

            ancil["zbest"] = zbest(pdf, self.model.grid)
        if self.options["calc_summary_stats"]:
            ancil |= point_estimates.summary_stats(pdf, self.model.grid, ancil)
        z = chunk.values[:, -1] if self.has_redshift else None
        ancil |= row_columns(
            range(chunk.start, chunk.end), chunk.ids if self.id_column else None, z
        )
        ancil |= self.added.of(chunk, estimates, self.model)
        return {"data": self.form.encode(pdf), "ancil": ancil}
