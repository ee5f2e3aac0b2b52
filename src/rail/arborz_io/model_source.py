"""A model with its origin, which an output records."""

import os
from dataclasses import dataclass, field
from typing import Any, Self

from arborz import model_file
from rail.arborz_io.provenance import file_name


@dataclass(frozen=True)
class OpenModel[ModelT: model_file.Storable]:
    """A model, and where it came from.

    Attributes
    ----------
    model : Model or Committee
        As it was stored.
    name : str
        The name of its file.
    payload : dict or None
        Its plain data, unless it was handed over as an object.
    """

    model: ModelT
    name: str
    payload: dict[str, Any] | None = field(repr=False)

    @classmethod
    def read(cls, path: str | os.PathLike[str], model_class: type[ModelT]) -> Self:
        """Load a model file, which must hold a model of this class."""
        name = os.fspath(path)
        payload = model_file.read_payload(name)
        return cls(model_file.from_payload(payload, model_class, name), file_name(name), payload)

    def checksum(self) -> str:
        """Return the SHA-256 of the model's file, or of the one that saving it would make."""
        return model_file.checksum(self.payload or model_file.to_payload(self.model))
