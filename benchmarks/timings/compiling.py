"""The comparison, the mocks and the start-up, each as a user runs it: in a new process."""

import shutil

from catalogues import sample

from timings import doors
from timings.workbench import METHODS


def comparison(bench):
    """`arborz compare` on the PDFs of both methods, with its report."""
    for n_rows in (bench.sizes.small, bench.sizes.large // 4):
        with bench.file(bench.galaxies(n_rows)) as truth:
            pdfs = []
            for method in METHODS:
                bench.estimate(truth, bench.model(method))
                pdfs.append(bench.output.replace(bench.folder / f"{method}.hdf5"))
            seconds, megabytes = bench.process("arborz", "compare", truth, *pdfs, "-o", "report")
        shutil.rmtree(bench.folder / "report")
        yield {"rows": n_rows, "seconds": seconds, "peak memory, MB": megabytes}


def mocks(bench):
    """`arborz mock`, to an HDF5 file."""
    for survey in ("sdss", "des"):
        for n_rows in (bench.sizes.small, 7 * bench.sizes.large // 10):
            arguments = ("mock", survey, "--rows", n_rows, "-o", bench.output)
            seconds, peak = bench.process("arborz", *arguments)
            yield {"survey": survey, "rows": n_rows, "seconds": seconds, "peak memory, MB": peak}


def startup(bench):
    """Seconds for a tiny job, with an empty cache of compiled code and again with it filled."""
    model, galaxies = bench.model(), bench.galaxies(10)

    def usage(**environment):
        return bench.process("arborz", "--help", **environment)[0]

    def estimate(**environment):
        return doors.command(bench, model, galaxies, **environment)

    def train(**environment):
        with bench.file(sample(bench.dc2.table("train"), 300)) as path:
            arguments = ("train", path, "-o", "tiny.pkl", "--overwrite")
            return bench.process("arborz", *arguments, **environment)[0]

    jobs = {"arborz --help": usage, "estimate 10 galaxies": estimate, "train on 300": train}
    for name, job in jobs.items():
        cache = str(bench.folder / f"cache_{job.__name__}")
        yield {"job": name} | {state: job(NUMBA_CACHE_DIR=cache) for state in ("cold", "warm")}
