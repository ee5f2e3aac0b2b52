"""What an informer and an estimator do alike: take options, take input, and report."""

import logging
import os
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from rail.core.data import DataHandle
from rail.core.stage import RailStage

from arborz.engine.threads import thread_count
from arborz.errors import ArborZError
from rail.arborz_io.catalogue import Catalogue, open_catalogue
from rail.arborz_io.handles import is_unset
from rail.arborz_stages import options
from rail.arborz_stages.outputs import AtomicOutputStage


def unregistered[StageT: RailStage](stage_class: type[StageT]) -> type[StageT]:
    """Keep a base class off RAIL's list of stages, where ceci puts any class that has `run`."""
    del RailStage.pipeline_stages[stage_class.name]
    return stage_class


class CatalogueStage(AtomicOutputStage):
    """A stage whose input is a catalogue, in any form that ArborZ reads.

    Attributes
    ----------
    progress : callable or None
        Set it to a function, and it is called with the fraction of the work that is done.
    """

    # Options that hold a path in YAML, but may hold the data itself in Python.
    path_or_data_options: ClassVar[tuple[str, ...]] = ()

    progress: Callable[[float], None] | None = None

    def load_configs(self, args: Any) -> None:
        """Read the options as ceci does, then let an active catalogue tag fill the rest."""
        args = {
            name: os.fspath(value) if isinstance(value, os.PathLike) else value
            for name, value in (args if isinstance(args, dict) else vars(args)).items()
        }
        data = {
            name: args.pop(name)
            for name in self.path_or_data_options
            if not isinstance(args.get(name), str | None)
        }
        super().load_configs(args)
        for name, option in self.config_options.items():
            if isinstance(option, options.Unsettable) and self.config[name] == option.default:
                self.config[name] = None
        self.config.update(data)  # unlike assignment, this does not cast a table to str
        if options.tag_is_active():
            # Stored in the options, so that a pipeline saved to YAML carries the tag's values.
            for name, value in options.rail_defaults(self.config.bands).items():
                if name in self.config_options and self.config[name] is None:
                    self.config[name] = value

    @property
    def n_threads(self) -> int:
        """The number of threads that this stage works on."""
        return thread_count(self.config.n_threads)

    def _begin(self, source: Any) -> None:
        """Forget the last call's input and output, and take `source` as the new input."""
        for tag in ("input", *self.output_tags()):
            self.data_store.pop(self.get_aliased_tag(tag), None)
        if isinstance(source, DataHandle):
            self.set_data("input", source, do_read=False)
            self.get_handle("input").partial = source.partial
        elif isinstance(source, str | os.PathLike):
            self.add_handle("input", path=os.fspath(source))
        else:
            self.add_handle("input", data=source, path="None")

    def _open_input(self) -> Catalogue:
        handle = self.get_handle("input", allow_missing=True)
        if not handle.has_data and is_unset(handle.path):
            raise ArborZError("no catalogue: give `input` a path or a table")
        return open_catalogue(handle, self.config.hdf5_groupname)

    def _sources(self) -> list[Any]:
        """The inputs whose files no output may replace."""
        handles = [self.get_handle(tag, allow_missing=True) for tag in self.input_tags()]
        return [*handles, *(self.config[name] for name in self.path_or_data_options)]

    def _report(self, lines: Iterable[str]) -> None:
        if self.rank == 0 and self.config.logging_level <= logging.WARNING:
            for line in lines:
                self.log.info(line)
