"""How long tomography takes."""

import shutil


def against_training(bench):
    """`arborz nz` for five bins from the dc2 spectra, beside FlexZBoost's training on them."""
    bench.compile("joint")
    spectra, folder = bench.training_set("dc2"), bench.folder / "nz"
    yardstick = bench.trained("FlexZBoost").training_seconds
    for n_rows in (bench.sizes.large, bench.sizes.memory[-1] // 2):
        target = bench.galaxies(n_rows)
        with bench.file(spectra, name="spectra") as first, bench.file(target) as second:
            seconds, megabytes = bench.process("arborz", "nz", first, second, "-o", folder)
        shutil.rmtree(folder)
        yield {
            "galaxies": n_rows,
            "seconds": seconds,
            "over FlexZBoost's training": seconds / yardstick,
            "peak memory, MB": megabytes,
        }
