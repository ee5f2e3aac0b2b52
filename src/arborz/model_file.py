"""Saving and loading models.

RAIL's tools need a pickle, but a pickle of objects runs code and breaks when classes move. So the
file is a pickle of plain data, the payload: a format name, a version, and the bytes of an `.npz`
that holds the model's arrays and one JSON description of all else.

A model is a frozen dataclass of arrays, JSON values and other such parts. `arborz.storage.parts`
tells how to add one.
"""

import hashlib
import io
import json
import pickle
import zipfile
from pathlib import Path
from typing import Any, ClassVar, Protocol, overload, runtime_checkable

import numpy as np

from arborz.engine.arrays import Array
from arborz.errors import ArborZError, require
from arborz.storage import migrations
from arborz.storage.description import decode, encode
from arborz.storage.files import atomic_path

FORMAT = "arborz-model"
VERSION = len(migrations.STEPS) + 1


@runtime_checkable
class Storable(Protocol):
    """A whole model, of any kind."""

    KIND: ClassVar[str]

    def describe(self) -> str:
        """What the model reads and how it was trained, in lines for a person."""


def save(model: Storable, path: str | Path) -> None:
    """Write `model`. A failure leaves any earlier file at `path` whole."""
    write_payload(to_payload(model), path)


@overload
def load[Stored: Storable](path: str | Path, cls: type[Stored]) -> Stored: ...
@overload
def load(path: str | Path, cls: None = None) -> Storable: ...
def load(path: str | Path, cls: type[Storable] | None = None) -> Storable:
    """Read a model of this or any earlier release, running no code from the file.

    Parameters
    ----------
    path
        The model file.
    cls
        The class that the model must have, such as `arborz.model.Model`. By default, any.

    Raises
    ------
    ArborZError
        If the file is damaged, foreign, too new, or of another kind than `cls`.
    """
    return from_payload(read_payload(path), cls, str(path))


def write_payload(payload: dict[str, Any], path: str | Path) -> None:
    """Write the plain data from `to_payload` as a model file."""
    with atomic_path(path) as temporary:
        temporary.write_bytes(_pickled(payload))


def checksum(payload: dict[str, Any]) -> str:
    """The SHA-256 of the file that `write_payload` writes, however the payload has come here."""
    return hashlib.sha256(_pickled(payload)).hexdigest()


def _pickled(payload: dict[str, Any]) -> bytes:
    return pickle.dumps(payload, protocol=4)


def read_payload(path: str | Path) -> dict[str, Any]:
    """The plain data in a model file, which RAIL may have wrapped in its own `Model`."""
    with Path(path).open("rb") as file:
        try:
            content = _PlainUnpickler(file).load()
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise ArborZError(f"{path} is not an ArborZ model, or is damaged: {error}") from error
    return _checked(
        getattr(content, "data", None) if isinstance(content, _Wrapper) else content, path
    )


def to_payload(model: Storable) -> dict[str, Any]:
    """The model as plain data."""
    arrays: dict[str, Array] = {}
    description = json.dumps(encode(model, "model", arrays), default=lambda number: number.item())
    arrays["description"] = np.frombuffer(description.encode(), np.uint8)
    buffer = io.BytesIO()
    # np.savez_compressed has only its slow level, and would add a third to the training time.
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return {"format": FORMAT, "version": VERSION, "kind": model.KIND, "npz": buffer.getvalue()}


@overload
def from_payload[Stored: Storable](payload: object, cls: type[Stored], source: str) -> Stored: ...
@overload
def from_payload(payload: object, cls: None, source: str) -> Storable: ...
def from_payload(payload: object, cls: type[Storable] | None, source: str) -> Storable:
    """The model in `payload`, checked as `load` checks it. `source` names it in errors."""
    content = _checked(payload, source)
    kind = content.get("kind")
    if cls is not None:
        require(kind == cls.KIND, f"{source} holds a model of kind {kind!r}, not {cls.KIND!r}")
    try:
        with np.load(io.BytesIO(content["npz"]), allow_pickle=False) as arrays:
            description = json.loads(arrays["description"].tobytes())
            model: Storable = decode(migrations.migrate(description, content["version"]), arrays)
        require(isinstance(model, Storable) and kind == model.KIND, f"it is not of kind {kind!r}")
    except Exception as error:  # zip, JSON and each class's own checks all have their own errors
        raise ArborZError(f"{source} is a damaged ArborZ model: {error}") from error
    return model


def _checked(payload: object, source: object) -> dict[str, Any]:
    if not isinstance(payload, dict) or str(payload.get("format")) != FORMAT:
        raise ArborZError(f"{source} is not an ArborZ model; was it made by another algorithm?")
    version = payload.get("version")
    if not isinstance(version, int) or version < 1:
        raise ArborZError(f"{source} is a damaged ArborZ model: it has no format version")
    require(
        version <= VERSION,
        f"{source} has format version {version}, newer than this release reads ({VERSION}); "
        "upgrade pz-rail-arborz",
    )
    return payload


class _Wrapper:
    """Stands in for `rail.core.model.Model`, and only holds its attributes."""


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if (module, name) == ("rail.core.model", "Model"):
            return _Wrapper
        raise pickle.UnpicklingError(f"it holds a {module}.{name}")
