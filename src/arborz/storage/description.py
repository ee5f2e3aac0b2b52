"""A model as a JSON description and named arrays, and back.

Each entry of a description has one of four forms: `{"part": tag, "fields": {name: entry}}`,
`{"array": name}`, `{"tuple": [entry]}` or `{"value": JSON}`.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from arborz.engine.arrays import Array
from arborz.errors import require
from arborz.storage.parts import class_of, tag_of

Entry = dict[str, Any]


def encode(value: Any, name: str, arrays: dict[str, Array]) -> Entry:
    """Describe a value.

    Parameters
    ----------
    value
        A part, or the content of one of its fields.
    name
        Its place in the model, with which the names of its arrays begin.
    arrays
        Receives those arrays.
    """
    if is_dataclass(value):
        entries = {
            field.name: encode(getattr(value, field.name), f"{name}.{field.name}", arrays)
            for field in fields(value)
        }
        return {"part": tag_of(type(value)), "fields": entries}
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {"array": name}
    if isinstance(value, tuple | list):
        return {"tuple": [encode(item, f"{name}.{i}", arrays) for i, item in enumerate(value)]}
    return {"value": value}


def decode(entry: Entry, arrays: Mapping[str, Array]) -> Any:
    """Build what an entry of the current version describes. Each field must have its type."""
    if "part" in entry:
        cls = class_of(entry["part"])
        values = {name: decode(field, arrays) for name, field in entry["fields"].items()}
        hints = get_type_hints(cls)
        for name, value in values.items():
            where = f"{entry['part']}.{name}"
            require(name in hints, f"{where} is unknown; is it from a later release?")
            require(_has_type(value, hints[name]), f"{where} has the wrong type")
        return cls(**values)
    if "array" in entry:
        return arrays[entry["array"]]
    if "tuple" in entry:
        return tuple(decode(item, arrays) for item in entry["tuple"])
    return entry["value"]


def _has_type(value: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return True
    if hint == Array:
        return isinstance(value, np.ndarray)
    if origin is Union:
        return any(_has_type(value, choice) for choice in arguments)
    if origin is Literal:
        return value in arguments
    if origin is tuple and isinstance(value, tuple):
        hints = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        return len(hints) == len(value) and all(map(_has_type, value, hints, strict=True))
    return isinstance(value, int | float if hint is float else origin or hint)
