"""Release 0.1.0, which the benchmarks run in processes of its own beside today's code."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

import yaml

COMMIT = "9d4d1cc"
REPOSITORY = Path(__file__).resolve().parents[1]
NAME = "release 0.1.0"


def add_argument(parser):
    parser.add_argument("--released", type=Path, help="a checkout of 0.1.0; default: from git")


def environment(checkout, scratch):
    """The variables that make a process run the release.

    Its code is in `checkout`, or else it is taken from this repository's history into `scratch`.
    """
    if checkout is None:
        checkout = scratch / "released"
        if not checkout.exists():
            archive = subprocess.check_output(["git", "archive", COMMIT, "src"], cwd=REPOSITORY)
            with tarfile.open(fileobj=io.BytesIO(archive)) as files:
                files.extractall(checkout, filter="data")
    if not (checkout / "src/arborz").is_dir():
        raise SystemExit(f"--released: {checkout} is no checkout of ArborZ")
    return {"PYTHONPATH": str((checkout / "src").resolve())}


def stage_command(stage, options, folder, **files):
    """The command that runs one of the release's stages as it ran by default: ignoring errors.

    `options` are a catalogue's, and go into a file in `folder`. `files` are the paths, by tag.
    """
    config = folder / "released.yml"
    options = {name: value for name, value in options.items() if name != "err_bands"}
    config.write_text(yaml.dump({"ArborZInformer": options}))
    command = [sys.executable, "-m", "ceci", f"rail.estimation.algos.arborz.{stage}"]
    return command + [f"--{tag}={path}" for tag, path in ({"config": config} | files).items()]
