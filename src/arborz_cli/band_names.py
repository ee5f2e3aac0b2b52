"""Recognise bands, their errors and the redshift by the names that surveys give them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

#: Rough wavelengths in nm. Only their order matters.
WAVELENGTHS = {
    **{"fuv": 153, "nuv": 230, "u": 360, "b": 440, "g": 480, "v": 550, "r": 620, "vis": 710},
    **{"i": 760, "z": 880, "y": 1000, "j": 1250, "h": 1650, "ks": 2150, "k": 2200},
    **{"w1": 3400, "ch1": 3600, "ch2": 4500, "w2": 4600, "w3": 12000, "w4": 22000},
    **{"r062": 621, "z087": 870, "y106": 1060, "j129": 1290, "h158": 1580, "f184": 1840},
}
REDSHIFT_NAMES = {
    *("redshift", "redshifts", "zspec", "specz", "zs", "zsp", "specredshift", "redshiftspec"),
    *("speczredshift", "ztrue", "truez", "redshifttrue", "trueredshift"),
}

# A band's name is set off by punctuation, by a change of case, or by "mag" or "flux".
_BEFORE = r"(?:(?<![A-Za-z0-9])|(?<=(?i:mag))|(?<=(?i:flux))|(?<=[A-Z]{2})(?=[a-z]))"
_AFTER = r"(?:(?![A-Za-z0-9])|(?=(?i:mag|flux))|(?<=[a-z])(?=[A-Z]))"
_BAND = re.compile(f"{_BEFORE}(?i:{'|'.join(WAVELENGTHS)}){_AFTER}")
_ERROR = re.compile(r"error|err|sigma|sig|unc(ertainty)?|^e_|_e$|^d(?=mag|flux)", re.IGNORECASE)
_NO_BRIGHTNESS = re.compile(r"flag|snr|s2n|ivar|depth|lim|extinct|abs|weight|nobs|radius|frac")
#: Beside its partner, such a column is a coordinate.
_COORDINATES = {"y": "x", "b": "l"}


def families(columns: Sequence[str]) -> dict[str, list[str]]:
    """The sets of two or more columns that differ only in the band, each from blue to red.

    The keys are patterns such as "mag_*_lsst". Errors, flags and the like are left out.
    """
    lower_case = {column.lower() for column in columns}
    found = defaultdict(list)
    for column in columns:
        for match in _BAND.finditer(column):
            band = match[0].lower()
            pattern = f"{column[: match.start()]}*{column[match.end() :]}".lower()
            is_coordinate = pattern == "*" and _COORDINATES.get(band) in lower_case
            if not (is_coordinate or _ERROR.search(pattern) or _NO_BRIGHTNESS.search(pattern)):
                found[pattern].append((WAVELENGTHS[band], column))
    return {
        pattern: [column for _, column in sorted(members)]
        for pattern, members in found.items()
        if len(members) > 1
    }


def band_of(column: str) -> str | None:
    match = _BAND.search(column)
    return match[0].lower() if match else None


def look_alikes(pattern: str, columns: Iterable[str]) -> list[str]:
    """The columns that fit a family's pattern, whether or not their band is known."""
    if pattern == "*":
        return [column for column in columns if column.lower() in WAVELENGTHS]
    fits = re.compile(re.escape(pattern).replace(r"\*", "[a-z0-9]+"), re.IGNORECASE).fullmatch
    return [column for column in columns if fits(column) and not _ERROR.search(column)]


def says_flux(name: str) -> bool:
    return re.search("flux|^f_|njy", name, re.IGNORECASE) is not None and "mag" not in name.lower()


def errors_of(band: str, columns: Iterable[str]) -> list[str]:
    """The columns that are named like `band` with a word for "error" added."""
    return [
        column
        for column in columns
        if _ERROR.search(column) and _letters(_ERROR.sub("", column)) == _letters(band)
    ]


def redshifts(columns: Iterable[str]) -> list[str]:
    return [column for column in columns if _letters(column) in REDSHIFT_NAMES]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
