"""One pass over a target, which ends in all of a stage's outputs or in none."""

import functools
import operator
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np
from ceci.config import StageParameter as Param
from rail.core.data import DataHandle

from arborz.engine.arrays import Array
from arborz.errors import ArborZError, require
from arborz.grid import Grid
from arborz.storage.files import check_outputs
from rail.arborz_io import provenance
from rail.arborz_io.comparison.outputs import write_output
from rail.arborz_io.handles import path_of
from rail.arborz_io.tomography.bins import BinsTable
from rail.arborz_stages import mpi, options
from rail.arborz_stages.base import CatalogueStage
from rail.arborz_stages.job import EstimationJob
from rail.arborz_stages.tomography.target import Part, Target, on_first_rank

if TYPE_CHECKING:
    from arborz.tomography.calibration import Tomography
    from arborz.tomography.distributions import Distributions

BIN_OPTIONS = {
    "tomo_edges": options.Unsettable(list, "Edges of the bins in zmode."),
    "n_tomo_bins": options.Unsettable(
        int, "Number of equally filled bins, instead of tomo_edges. With neither, five."
    ),
    "precision": options.Unsettable(
        float, "Drop galaxies until the error of each bin's mean is this times 1 + z."
    ),
    "id_col": options.Unsettable(
        str, "The target's column of IDs. Unset: a tag's, else a usual name, else the row number."
    ),
}
TARGET_OPTIONS = {
    **options.shared("chunk_size"),
    "phot_weightcol": options.Unsettable(str, "The target's column of weights."),
    "field_col": options.Unsettable(
        str, "The spectra's column of fields on the sky, numbers or text, for the sample variance."
    ),
}
N_SAMPLES = Param(int, 100, msg="Realisations of each bin's N(z).")

#: Takes a part of the target, and returns its bins.
Assign = Callable[[Part], Array]


class TomographyStage(CatalogueStage):
    """A stage that writes a target's bins, or their N(z), or both.

    Attributes
    ----------
    notes : list of str
        What the last run's reader must know.
    distributions : Distributions
        The last run's N(z), if the stage calibrates any.
    """

    notes: list[str]
    distributions: Distributions

    @property
    def _ranks(self) -> Any:
        """The MPI ranks that share the target, or None if this process works alone."""
        return self.comm if self.size > 1 and self.config.output_mode != "return" else None

    def _take(self, tag: str, source: Any) -> None:
        """Take a path, a table or a handle as a further input, in place of the last call's."""
        self.data_store.pop(self.get_aliased_tag(tag), None)
        path = path_of(source)
        data = None if path else source.data if isinstance(source, DataHandle) else source
        self.add_handle(tag, data=data, path=path or getattr(source, "path", None) or "None")

    def _output_paths(self) -> dict[str, str | None]:
        paths = {tag: self._output_path(tag, self._sources()) for tag in self.output_tags()}
        check_outputs(paths.values())  # no two may be one file
        for tag, kind in self.outputs:
            path = paths[tag]
            is_right = not path or kind.suffix != "hdf5" or path.endswith(".hdf5")
            require(is_right, f"{tag}: {path} must end in .hdf5, or RAIL will not read it")
        return paths

    def _bin_request(self, grid: Grid) -> dict[str, Any]:
        """The arguments of `ArborZ.tomography` that the options give, checked."""
        from arborz.tomography.request import Request

        config = self.config.to_dict()
        try:
            edges = config.get("tomo_edges") and [float(edge) for edge in config["tomo_edges"]]
        except (TypeError, ValueError) as error:
            raise ArborZError(f"tomo_edges must be redshifts: {config['tomo_edges']}") from error
        request = {"edges": edges, "n_bins": config.get("n_tomo_bins")}
        request |= {name: config[name] for name in ("precision", "n_samples") if name in config}
        Request(grid, **request)
        return request

    def _show_progress(self, start: float, end: float) -> Callable[[float], None]:
        """The progress of a step that is this part of the work."""
        show = self.progress or (lambda done: None)
        return lambda done: show(start + (end - start) * done)

    def _calibrate(
        self,
        job: EstimationJob,
        target: Target,
        tomography: Tomography,
        outputs: Callable[[], dict[str, Any]],
        bins_tag: str | None = None,
    ) -> None:
        """Stack each bin, set `distributions`, and deliver the `outputs` that are made of them."""
        tally = tomography.new_tally()

        def add(part: Part) -> Array:
            bins = part.bins
            if bins is None and tomography.binning is None:  # the target is all one bin
                bins = np.zeros(len(part.ids), int)
            return tomography.add(tally, part.estimates, part.weights, bins)

        def conclude() -> dict[str, Any]:
            total = functools.reduce(operator.add, mpi.from_all_ranks(self._ranks, tally))
            self.distributions = on_first_rank(self._ranks, lambda: tomography.distributions(total))
            self.notes = [*_notes(self.distributions), *self.notes]
            return dict(on_first_rank(self._ranks, outputs))

        self._deliver(job, target, add, bins_tag, conclude)

    def _deliver(
        self,
        job: EstimationJob,
        target: Target,
        assign: Assign,
        bins_tag: str | None,
        conclude: Callable[[], dict[str, Any]] = dict,
    ) -> None:
        """Stream the target through `assign`, to the output `bins_tag` if there is one.

        All ranks then call `conclude`, which returns the other outputs by tag.
        """
        ranks = self._ranks
        with mpi.together(ranks):
            paths = self._output_paths()
            files = {tag: path for tag, path in paths.items() if path}
            job.find_sentinels()
            metadata = self._record() if files else None
            n_rows = target.catalogue.n_rows if bins_tag else 1
            table = BinsTable(job.id_column, job.id_dtype, n_rows, metadata)
        with ExitStack() as stack:
            names = stack.enter_context(mpi.atomic_paths(ranks, *files.values())) if files else []
            temporaries = dict(zip(files, names, strict=True))
            with mpi.together(ranks), ExitStack() as opened:
                path = temporaries.get(bins_tag or "")
                file = opened.enter_context(mpi.shared_file(ranks, path)) if path else None
                for part in self._parts(job, target):
                    bins = assign(part)
                    if bins_tag:
                        table.write_rows(file, part.start, part.ids, bins)
            census = functools.reduce(operator.add, mpi.from_all_ranks(ranks, job.census))
            job.check(census)
            self.notes = [*census.warnings(), *job.notes, *job.advice(census)]
            data = conclude()
            handles = {tag: self._new_output(tag, paths[tag], data[tag]) for tag in data}
            with mpi.together(ranks):
                for tag, temporary in temporaries.items() if mpi.is_first(ranks) else ():
                    if tag == bins_tag:
                        table.finish(temporary)
                    else:
                        write_output(handles[tag], temporary, metadata)
        if bins_tag:
            self._new_output(bins_tag, paths[bins_tag], table.columns)
        self._report(self.notes)

    def _parts(self, job: EstimationJob, target: Target) -> Iterator[Part]:
        rows = mpi.own_rows(self._ranks, target.catalogue.n_rows)
        show = self._show_progress(0.5, 1)
        for part in target.parts(job, rows):
            yield part
            show((part.start + len(part.ids) - rows.start) / len(rows))

    def _record(self) -> dict[str, str]:
        """How the outputs were made. Files go by their names, and tables are left out."""
        given = self.config.to_dict()
        sources = {tag: self.get_handle(tag, allow_missing=True) for tag in self.input_tags()}
        sources |= {name: given[name] for name in self.path_or_data_options}
        others = {k: v for k, v in given.items() if k not in (*sources, *self.output_tags())}
        names = {k: provenance.file_name(v) for k, v in sources.items() if v is not None}
        return provenance.record(others, **names)


def _notes(nz: Distributions) -> Iterator[str]:
    for index in np.flatnonzero(nz.weights == 0):
        yield f"Bin {index} has no galaxy with any weight: its N(z) is zero, with no tracer."
    for index in np.flatnonzero(~nz.reached):
        error = nz.mean_errors[index] / (1 + nz.means[index])
        least = error if nz.least_errors is None else min(error, nz.least_errors[index])
        yield (
            f"Bin {index} cannot reach a precision of {nz.precision:g}. It has {error:.4f} with "
            f"{nz.kept_shares[index]:.0%} of its galaxies, and no cut gave less than {least:.4f}."
        )
