"""What a stage's options, and its catalogue's names and units, say of the bands' errors."""

from collections.abc import Mapping, Sequence
from typing import Any

from arborz.photometry import error_search
from arborz.photometry.columns import Photometry
from rail.arborz_io.catalogue import Catalogue
from rail.arborz_io.error_columns import check_errors, find_errors
from rail.arborz_io.handles import is_unset
from rail.arborz_stages.option_values import rail_default

_OTHER_USES = ("redshift_col", "redshift_err_col", "weight_col", "group_col", "field_col", "id_col")


def named_errors(options: Mapping[str, Any]) -> Sequence[str]:
    """Return the user's `err_bands`. RAIL's defaults are not the user's, even if passed on."""
    given = options["err_bands"] or ()
    return () if set(given) <= set(rail_default(options, "err_bands") or ()) else given


def with_training_errors(
    photometry: Photometry,
    use_errors: bool | None,
    options: Mapping[str, Any],
    catalogue: Catalogue,
) -> Photometry:
    """Give a training set's photometry its errors, as `error_search.for_training` does."""
    given = () if use_errors is False else _checked(named_errors(options), photometry, catalogue)
    return error_search.for_training(
        photometry, use_errors, given, lambda: _search(photometry, options, catalogue)
    )


def with_target_errors(
    trained: Photometry, options: Mapping[str, Any], catalogue: Catalogue
) -> tuple[Photometry, list[str]]:
    """Find a target's errors, for a model that can do without them.

    Parameters
    ----------
    trained : Photometry
        The model's, with the target's bands and unit.
    options : mapping
        The stage's options.
    catalogue : Catalogue
        The target.

    Returns
    -------
    photometry, notes
        As from `error_search.for_target`. Any other model keeps its photometry.
    """
    if options.get("use_errors") is False:
        return trained.without_errors(), []
    if trained.error_policy != "optional":
        return trained, []
    given = named_errors(options)
    if given and trained.err_bands:
        return error_search.for_target(trained, _checked(given, trained, catalogue))
    return error_search.for_target(trained, _search(trained, options, catalogue))


def _search(
    photometry: Photometry, options: Mapping[str, Any], catalogue: Catalogue
) -> tuple[str, ...]:
    taken = [options[name] for name in _OTHER_USES if not is_unset(options.get(name))]
    return find_errors(
        catalogue,
        photometry.bands,
        photometry.flux_zero_point is not None,
        [*taken, *photometry.extra_columns],
        [options["err_bands"] or (), options["default_err_bands"] or (), photometry.err_bands],
    )


def _checked(errors: Sequence[str], photometry: Photometry, catalogue: Catalogue) -> Sequence[str]:
    if photometry.error_policy == "optional":
        check_errors(catalogue, errors, photometry.bands, photometry.flux_zero_point is not None)
    return errors
