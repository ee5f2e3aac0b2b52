"""A stage that gives its output files their names itself."""

import atexit
import gc
from collections.abc import Iterable
from typing import Any

from rail.core.data import DataHandle
from rail.core.stage import RailStage

from arborz.errors import ArborZError, require
from arborz.storage.files import check_outputs
from rail.arborz_io.handles import path_of


class AtomicOutputStage(RailStage):
    """A stage whose `run` writes whole files, through `arborz.storage.files`.

    ceci would have it write `inprogress_NAME`, which two runs to one output would share.
    """

    @classmethod
    def execute(cls, args: Any, comm: Any = None) -> None:
        """Run as ceci's own process, where a fault that the user can mend ends in one line."""
        atexit.register(gc.freeze)  # or Python would end by searching all of RAIL for garbage
        try:
            super().execute(args, comm)
        except (ArborZError, OSError) as error:
            raise SystemExit(f"Error: {' '.join(str(error).split())}") from error

    def finalize(self) -> None:
        """Do nothing: `run` has left the outputs under their final names."""

    def _output_path(self, tag: str, inputs: Iterable[Any] = ()) -> str | None:
        """The file of an output, or None if it is only returned. It must spare the `inputs`."""
        mode = self.config.output_mode
        require(mode in ("default", "return"), f"output_mode must be default or return, not {mode}")
        if mode == "return":
            return None
        path = path_of(self.get_output(tag, final_name=True))
        require(path, f"{tag} names no file; name one, or set output_mode to return")
        # A handle's file is spared even if its data have been loaded.
        sources = [each.path if isinstance(each, DataHandle) else each for each in inputs]
        check_outputs([path], map(path_of, sources))
        return path

    def _new_output(self, tag: str, path: str | None, data: Any = None) -> Any:
        """Return a handle for this run's output, in place of any earlier run's."""
        self.data_store.pop(self.get_aliased_tag(tag), None)
        handle = self.add_handle(tag, data=data)
        handle.path = path
        return handle
