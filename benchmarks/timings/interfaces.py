"""One job, timed through the library, the stage, the command and ceci."""

import gc
import shutil
from collections.abc import Callable
from dataclasses import dataclass

import yaml

from timings.workbench import timed


@dataclass
class Job:
    """The same work as each interface is told it.

    Attributes
    ----------
    stage, inputs, options
        The stage's class, its input files by tag, and its options.
    command
        The arguments of `arborz`, or None if it has no such work. Its outputs go under `out`.
    library
        A function that does the work on tables in memory, or None.
    """

    stage: type
    inputs: dict
    options: dict
    command: list | None
    library: Callable | None


def through_each(bench, job):
    """The seconds of each interface, and the command's peak memory."""
    folder, row = bench.folder / "out", {}
    for interface in (library, stage, command, ceci):
        folder.mkdir()
        row |= interface(bench, job, folder)
        gc.collect()  # a stage holds its output open, and would free it during a later timing
        shutil.rmtree(folder)
    return row


def library(bench, job, folder):
    return {"library": timed(job.library) if job.library else ""}


def stage(bench, job, folder):
    outputs = {tag: str(folder / kind.make_name(tag)) for tag, kind in job.stage.outputs}

    def work():
        made = job.stage.make_stage(**job.inputs, **outputs, **job.options)
        made.run()
        made.finalize()

    return {"stage": timed(work)}


def command(bench, job, folder):
    seconds, megabytes = bench.process("arborz", *job.command) if job.command else ("", "")
    return {"command": seconds, "its peak, MB": megabytes}


def ceci(bench, job, folder):
    name = job.stage.name
    pipeline = {
        "modules": job.stage.__module__,
        "stages": [{"name": name, "threads_per_process": 2}],
        "inputs": dict.fromkeys(job.stage.input_tags()) | job.inputs,
        "site": {"name": "local", "max_threads": 2},
        "launcher": {"name": "mini", "interval": 0.1},
        "config": str(folder / "config.yml"),
        "output_dir": str(folder),
        "log_dir": str(folder),
        "resume": False,
    }
    (folder / "pipeline.yml").write_text(yaml.safe_dump(pipeline))
    (folder / "config.yml").write_text(yaml.safe_dump({name: job.options}))
    return {"ceci": bench.process("ceci", folder / "pipeline.yml")[0]}
