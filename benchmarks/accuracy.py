"""Score ArborZ's defaults beside FlexZBoost's, through RAIL's stages, and print markdown tables.

python benchmarks/accuracy.py                        dc2, which ships with RAIL
python benchmarks/accuracy.py --catalogues FOLDER    and those in FOLDER; see catalogues.py
"""

import argparse
import tempfile
from pathlib import Path

import catalogues
import numpy as np
from markdown_table import print_table
from peers import STAGES, Run

FIGURES = ("cde", "nmad", "out15", "chi2", "pit_ks", "pit_out")
# ArborZ finishes a test set before its start-up has been paid back, so it is timed on copies.
TIMED_ROWS = 500_000
BLANKED = ("g", "r", "i", "gr", "ri")


def accuracy(catalogue, algorithm, folder):
    run, test = Run(algorithm, catalogue.options, folder), catalogue.table("test")
    training_seconds = run.train(catalogue.table("train"))
    seconds, n_rows = run.estimate(test), len(test["redshift"])
    scores = run.scores(test["redshift"])
    if algorithm == "ArborZ":
        n_rows = TIMED_ROWS
        seconds = run.estimate({name: np.resize(column, n_rows) for name, column in test.items()})
    return {
        "catalogue": catalogue.name,
        "algorithm": algorithm,
        **{name: scores[name] for name in FIGURES},
        "training, s": training_seconds,
        "galaxies/s": n_rows / seconds,
    }


def missing_bands(folder):
    """Bands blanked in the dc2 test set, against models that never had them."""
    dc2 = catalogues.load("dc2")
    train, test, bands = dc2.table("train"), dc2.table("test"), dc2.options["bands"]
    full, other = Run("ArborZ", dc2.options, folder), folder / "without"
    full.train(train)
    other.mkdir()
    for letters in BLANKED:
        gone = [f"mag_{letter}_lsst" for letter in letters]
        full.estimate(test | {band: np.full_like(test[band], -99) for band in gone})
        blanked = full.scores(test["redshift"])
        kept = [band for band in bands if band not in gone]
        ref_band = "mag_z_lsst" if "i" in letters else "mag_i_lsst"
        without = Run("ArborZ", dc2.options | {"bands": kept, "ref_band": ref_band}, other)
        without.train(train)
        without.estimate(test)
        best = without.scores(test["redshift"])["cde"]
        yield {
            "blanked": " and ".join(letters),
            "cde": blanked["cde"],
            "cde if trained without": best,
            "loss": f"{1 - blanked['cde'] / best:.1%}",
            "pit_ks": blanked["pit_ks"],
        }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--catalogues", type=Path)
    parser.add_argument("--algorithms", nargs="+", choices=STAGES, default=["ArborZ", "FlexZBoost"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="arborz-accuracy-") as scratch:
        # This comes first, so that it compiles the kernels before anything is timed.
        print_table(missing_bands(Path(scratch)))
        print()
        print_table(
            (
                accuracy(catalogues.load(name, args.catalogues), algorithm, Path(scratch))
                for name in catalogues.names(args.catalogues)
                for algorithm in args.algorithms
            ),
            digits=4,
        )


if __name__ == "__main__":
    main()
