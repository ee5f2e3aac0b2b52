"""What compiling costs a first run."""

from catalogues import sample


def cold_and_warm(bench):
    """Seconds for a tiny job, with an empty cache of compiled code and again with it filled."""
    model, galaxies = bench.model(), bench.galaxies(10)

    def usage(**environment):
        return bench.process("arborz", "--help", **environment)[0]

    def estimate(**environment):
        with bench.file(galaxies) as path:
            arguments = ("estimate", model, path, "-o", bench.output)
            return bench.process("arborz", *arguments, **environment)[0]

    def train(**environment):
        with bench.file(sample(bench.dc2.table("train"), 300)) as path:
            arguments = ("train", path, "-o", "tiny.pkl", "--overwrite")
            return bench.process("arborz", *arguments, **environment)[0]

    jobs = {"arborz --help": usage, "estimate 10 galaxies": estimate, "train on 300": train}
    for name, job in jobs.items():
        cache = str(bench.folder / f"cache_{job.__name__}")
        yield {"job": name} | {state: job(NUMBA_CACHE_DIR=cache) for state in ("cold", "warm")}
