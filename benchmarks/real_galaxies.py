"""ArborZ on real catalogues that are made shallower, brighter or noisily labelled.

python benchmarks/real_galaxies.py --catalogues FOLDER                    every section
python benchmarks/real_galaxies.py noise --catalogues FOLDER --names deep2
python benchmarks/real_galaxies.py --names dc2 --small                    to check that it runs
"""

import degraded
import numpy as np
import pandas as pd
import peers
import release
import sections

NAMES = ["deep2", "des_vipers", "sdss_boss"]
FIGURES = ("cde", "nll", "pit_ks", "pit_out", "bin_bias", "flagged")
LOSSES_OF_DEPTH = (0.05, 0.1, 0.25, 0.5, 1, 2)  # magnitudes
ERROR_FACTORS = (0.5, 0.7, 1, 1.5)
BRIGHT_SHARE, OTHER_FIELDS_SHARE = 0.35, 0.3
N_SPLITS = 6  # one alone holds so few fields that its figures scatter widely
LABEL_ERROR = 0.03  # over 1 + z, as of redshifts from many bands


def figures(run, test):
    scores = run.test(test)
    return {name: scores[name] for name in FIGURES}


def i_band(catalogue):
    return next(band for band in catalogue.options["bands"] if "i" in band.split("_"))


def noise(catalogue, runs, args):
    """Noise is added to the test set. Release 0.1.0 is retrained with it, and ArborZ is not."""
    train, test = catalogue.table("train"), catalogue.table("test")
    return with_noise(catalogue, train, test, args.magnitudes, runs, args.released)


def other_fields(catalogue, runs, args):
    """The mean over splits of the training set in which the target has fields of its own."""
    table = catalogue.table("train")
    place = catalogue.options["bands"].index(catalogue.options["ref_band"])
    errors = degraded.fluxes(table, catalogue.options)[1][:, place]
    fields = np.unique(np.log(errors).round(3), return_inverse=True)[1]
    rows = []
    for seed in range(N_SPLITS):
        is_target = np.random.default_rng(seed).random(fields.max() + 1) < OTHER_FIELDS_SHARE
        train, test = (degraded.take(table, kept[fields]) for kept in (~is_target, is_target))
        rows += with_noise(catalogue, train, test, (0, *args.magnitudes), runs, args.released)
    by_case = pd.DataFrame(rows).groupby(["magnitudes shallower", "model"], as_index=False)
    return by_case.mean(numeric_only=True).to_dict("records")


def with_noise(catalogue, train, test, losses_of_depth, runs, released):
    deep, rng = runs.trained("ArborZ", catalogue, train), np.random.default_rng(0)
    for magnitudes in losses_of_depth:
        target, alike = (
            degraded.shallower(table, catalogue.options, magnitudes, rng) for table in (test, train)
        )
        retrained = peers.release_scores(catalogue, alike, target, released, runs.folder)
        for name, scores in {"ArborZ": deep.test(target), release.NAME: retrained}.items():
            row = {"magnitudes shallower": magnitudes, "model": name}
            yield row | {figure: scores[figure] for figure in FIGURES}


def misstated_errors(catalogue, runs, args):
    """The errors of both sets are multiplied by a factor, and the noise is left as it is."""
    train, options = catalogue.table("train"), catalogue.options
    rng = np.random.default_rng(0)
    targets = {
        loss: degraded.shallower(catalogue.table("test"), options, loss, rng) for loss in (0, 1)
    }
    for factor in ERROR_FACTORS:
        run = runs.trained("ArborZ", catalogue, degraded.misstated(train, options, factor))
        for loss, target in targets.items():
            row = {"factor on the errors": factor, "magnitudes shallower": loss}
            yield row | figures(run, degraded.misstated(target, options, factor))


def faint_labels(catalogue, runs, args):
    """The brightest 35% in i have spectra, and the rest redshifts with errors of 0.03 (1 + z)."""
    train, band = catalogue.table("train"), i_band(catalogue)
    spectra, z = degraded.brightest(train, band, BRIGHT_SHARE), train["redshift"]
    has_spectrum = degraded.detections(train, band) <= spectra[band].max()
    rng, options = np.random.default_rng(0), catalogue.options
    labels = np.where(has_spectrum, z, rng.normal(z, LABEL_ERROR * (1 + z)))
    # As from a photo-z code, no label lies beyond the grid.
    joined = train | {"redshift": labels, "z_err": ~has_spectrum * LABEL_ERROR * (1 + labels)}
    joined = degraded.take(joined, (labels > options["zmin"]) & (labels < options["zmax"]))
    for name, table, choice in (
        ("the spectra alone", spectra, {}),
        ("and the faint labels, taken as exact", joined, {}),
        ("and the faint labels, with redshift_err_col", joined, {"redshift_err_col": "z_err"}),
        ("spectra for all", train, {}),
    ):
        run = runs.trained("ArborZ", catalogue, table, **choice)
        yield {"training set": name} | figures(run, catalogue.table("test"))


def bright(catalogue, runs, args):
    """Trained on the brightest 35% in i, beside a fair set of as many galaxies."""
    train, test = catalogue.table("train"), catalogue.table("test")
    spectra = degraded.brightest(train, i_band(catalogue), BRIGHT_SHARE)
    shuffled = np.random.default_rng(0).permutation(len(train["redshift"]))
    fair = degraded.take(train, shuffled[: len(spectra["redshift"])])
    sets = {
        "bright": (spectra, None),
        "bright, target_sample": (spectra, test),
        "fair": (fair, None),
    }
    rows = {
        name: figures(runs.trained("ArborZ", catalogue, table, target), test)
        for name, (table, target) in sets.items()
    }
    worst, best = rows["bright"]["nll"], rows["fair"]["nll"]
    for name, row in rows.items():
        recovered = f"{(worst - row['nll']) / (worst - best):.0%}"
        yield {"training set": name} | row | {"log loss recovered": recovered}


SECTIONS = {
    "noise": noise,
    "fields": other_fields,
    "errors": misstated_errors,
    "labels": faint_labels,
    "bright": bright,
}

if __name__ == "__main__":
    parser = sections.parser(__doc__, SECTIONS)
    release.add_argument(parser)
    parser.add_argument(
        "--magnitudes", nargs="+", type=float, default=LOSSES_OF_DEPTH, help="the losses of depth"
    )
    sections.run_on_catalogues(parser, SECTIONS, NAMES)
