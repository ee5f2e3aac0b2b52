"""Time every part of ArborZ, beside its peers and release 0.1.0, and print markdown tables.

    python benchmarks/speed.py --catalogues FOLDER     every section
    python benchmarks/speed.py estimation dask         some sections
    python benchmarks/speed.py --small                 tiny sizes, to check that it all runs

Sections that are named together share their models, so "training estimation" trains each peer once.
Run it on an idle machine. The scratch folder needs 16 GB; set TMPDIR to move it.
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import release
import sections
from markdown_table import print_table
from timings import compiling, delivery, doors, estimation, features, tomography, training
from timings.workbench import FULL, SMALL, Workbench

from arborz_cli.console import quiet_rail

SECTIONS = {
    "training": training.against_peers,
    "scaling": training.scaling,
    "threads": training.threads,
    "tomography": tomography.against_training,
    "estimation": estimation.against_peers,
    "bands": estimation.thirty_bands,
    "size": estimation.model_size,
    "gpz": estimation.against_gpz,
    "single": estimation.single_galaxy,
    "cases": estimation.other_cases,
    "classic": training.classic,
    "compact": estimation.compact_output,
    "delivery": delivery.added_columns,
    "formats": doors.formats,
    "surveys": features.on_surveys,
    "spectra": features.on_spectra,
    "dask": doors.dask,
    "memory": doors.memory,
    "memory_formats": doors.memory_of_other_formats,
    "startup": doors.start_up,
    "compiling": compiling.cold_and_warm,
}


def main():
    parser = sections.parser(__doc__, SECTIONS)
    parser.add_argument("--catalogues", type=Path, help="a folder with buzzard and sdss_boss")
    release.add_argument(parser)
    parser.add_argument("--rounds", type=int, help="turns of each contender; default: 3")
    args = parser.parse_args()
    sizes = SMALL if args.small else FULL
    sizes = replace(sizes, rounds=args.rounds or sizes.rounds)
    quiet_rail()
    with tempfile.TemporaryDirectory(prefix="arborz-speed-") as scratch:
        bench = Workbench(Path(scratch), args.catalogues, sizes, args.released)
        for name in args.sections:
            started = time.perf_counter()
            title, *_ = SECTIONS[name].__doc__.splitlines()
            print(f"## {name}\n\n{title}\n", flush=True)
            print_table(SECTIONS[name](bench))
            print(f"\n({time.perf_counter() - started:.0f} s)\n", flush=True)


if __name__ == "__main__":
    main()
