"""The models and the estimation times of release 0.1.0."""

import sys
from functools import cached_property

import release

# The first job loads the kernels, so that the second is timed as today's stage is.
TIME_STAGE = """
import os, sys, time
from rail.estimation.algos.arborz import ArborZEstimator
model, first, catalogue, output = sys.argv[1:]
ArborZEstimator.make_stage(model=model, output=output).estimate(first)
os.remove(output)
started = time.perf_counter()
ArborZEstimator.make_stage(model=model, output=output).estimate(catalogue)
open("seconds", "w").write(str(time.perf_counter() - started))
"""


class Released:
    """The release's code is in `checkout`, or else it comes from this repository's history."""

    def __init__(self, bench, checkout=None):
        self._bench, self._checkout, self._models = bench, checkout, {}

    @cached_property
    def environment(self):
        """The variables that make a process run the release."""
        return release.environment(self._checkout, self._bench.folder)

    def model(self, name="dc2"):
        """The release's own model of a catalogue. It ignores errors, as it did by default."""
        if name not in self._models:
            bench, model = self._bench, self._bench.folder / f"released_{name}.pkl"
            settings = "ArborZInformer", bench.catalogues[name].options, bench.folder
            with bench.file(bench.training_set(name), name="training") as path:
                command = release.stage_command(*settings, input=path, model=model)
                bench.process(*command, **self.environment)
            self._models[name] = model
        return self._models[name]

    def estimate(self, path, first, name="dc2"):
        """The seconds that the release's stage takes over `path`, after the small file `first`."""
        bench, files = self._bench, (self.model(name), first, path, self._bench.output)
        bench.process(sys.executable, "-c", TIME_STAGE, *files, **self.environment)
        return float((bench.folder / "seconds").read_text())
