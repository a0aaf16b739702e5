"""The table of options as the fields of pydantic models, for job files and the HTTP API."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

from pydantic import BaseModel, Field, create_model

from dfe.runtime.option_types import OptionSpec, ValueShape, specs_of

M = TypeVar("M", bound=type[BaseModel])


def with_file_keys(table: type) -> Callable[[M], M]:
    """Gives a TOML table a key for each option. It checks only kinds of value, and takes `1e6` as whole."""

    def field(spec: OptionSpec) -> Any:
        one = int | float if spec.kind.type is int else spec.kind.type
        one = Any if spec.shape == ValueShape.BY_NAME else one
        return _shaped(spec, one, pair=list[one]), Field(None, description=spec.expected)  # type: ignore[valid-type]

    return _extending({name: field(spec) for name, spec in specs_of(table).items()})


def with_request_fields(table: type, without: Collection[str] = ()) -> Callable[[M], M]:
    """Gives a request's body a field for each option that a client sends."""

    def field(spec: OptionSpec) -> Any:
        one = spec.kind.type
        return _shaped(spec, one, pair=tuple[one, one]), Field(None, description=spec.help)  # type: ignore[valid-type]

    specs = specs_of(table).items()
    return _extending({name: field(spec) for name, spec in specs if not (spec.is_local or name in without)})


def _shaped(spec: OptionSpec, one: Any, pair: Any) -> Any:
    if spec.shape == ValueShape.BY_ADDRESS:
        return list[list[one]] | dict[str, one] | None
    several: dict[ValueShape, Any] = {
        ValueShape.ONE: one,
        ValueShape.PAIR: pair,
        ValueShape.LIST: list[one],
        ValueShape.OR_TABLE: dict[str, Any],
    }
    return (
        (None if spec.shape == ValueShape.BY_NAME else one) | several.get(spec.shape, dict[str, one]) | None
    )


def _extending(fields: dict[str, Any]) -> Callable[[M], M]:
    """A field that the model has already, with narrower limits, stays."""

    def extend(model: Any) -> Any:
        new = {name: field for name, field in fields.items() if name not in model.model_fields}
        return create_model(
            model.__name__, __base__=model, __doc__=model.__doc__, __module__=model.__module__, **new
        )

    return extend
