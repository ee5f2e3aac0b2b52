"""The one exception that ArborZ raises on bad input."""


class ArborZError(ValueError):
    """A fault that the user can mend. Its message names the file, column or option."""


def require(condition: object, message: str) -> None:
    """Raise `ArborZError` with `message` unless `condition` holds."""
    if not condition:
        raise ArborZError(message)
