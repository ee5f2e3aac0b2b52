"""RAIL handles for the two outputs that are text."""

import json
from pathlib import Path
from typing import Any

from rail.core.data import DataHandle


class ArborZReportHandle(DataHandle):
    """An HTML page, held as a string."""

    suffix = "html"
    interactive_type = "str"

    @classmethod
    def _read(cls, path: str, **kwargs: Any) -> str:
        return Path(path).read_text(encoding="utf-8")

    @classmethod
    def _write(cls, data: str, path: str, **kwargs: Any) -> None:
        Path(path).write_text(data, encoding="utf-8")


class ArborZScoresHandle(DataHandle):
    """A table held as a list of dicts. JSON keeps a name such as =1+1 from becoming a formula."""

    suffix = "json"
    interactive_type = "list[dict]"

    @classmethod
    def _read(cls, path: str, **kwargs: Any) -> Any:
        return json.loads(Path(path).read_bytes())

    @classmethod
    def _write(cls, data: list[dict[str, Any]], path: str, **kwargs: Any) -> None:
        Path(path).write_text(json.dumps(data, indent=2, allow_nan=False) + "\n")
