"""The RAIL handle of a model file, and the forms in which a model can reach a stage."""

from typing import Any

from rail.core.data import DataHandle, ModelHandle
from rail.core.model import Model as RailModel

from arborz import model_file
from arborz.errors import ArborZError
from rail.arborz_io.handles import is_unset, path_of
from rail.arborz_io.model_source import OpenModel
from rail.arborz_io.provenance import file_name


class SafeModelHandle(ModelHandle):
    """A model as plain data: written atomically, and read without running any code."""

    interactive_type = "dict"

    @classmethod
    def _read(cls, path: str, **kwargs: Any) -> Any:
        return model_file.read_payload(path)

    @classmethod
    def _open(cls, path: str, **kwargs: Any) -> Any:
        return super()._open(path, **kwargs) if kwargs.get("mode") == "w" else cls._read(path)

    @classmethod
    def _write(cls, data: Any, path: str, **kwargs: Any) -> None:
        model_file.write_payload(data, path)


def open_model[ModelT: model_file.Storable](
    source: Any, model_class: type[ModelT]
) -> OpenModel[ModelT]:
    """Return the model in a path, a handle, a payload, RAIL's wrapper or a fitted estimator."""
    if path := path_of(source):
        return OpenModel.read(path, model_class)
    name, subject = file_name(source), "the model passed to the stage"
    if isinstance(source, DataHandle):
        subject = subject if is_unset(source.path) else str(source.path)
        source = source.data
    if is_unset(source):
        raise ArborZError("no model: give `model` a model file or the result of inform()")
    if isinstance(source, RailModel):
        source = source.data
    source = getattr(source, "model_", source)
    if isinstance(source, model_class):
        return OpenModel(source, name, None)
    return OpenModel(model_file.from_payload(source, model_class, subject), name, source)
