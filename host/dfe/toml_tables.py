"""Reads a TOML file of tables into pydantic models. A mistake names the key and what is expected."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from dfe.errors import InputError, unknown_name
from dfe.toml_file import read_document


class TomlTable(BaseModel):
    """The model of a TOML table. The description of each field says what it must be."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


T = TypeVar("T", bound=TomlTable)


class TomlTableFile:
    """A file with nothing in it but a version, and `[[kind]]` tables of the given kinds."""

    def __init__(self, path: Path, models: Mapping[str, type[TomlTable]]) -> None:
        self._path = path
        self._document = document = read_document(path)
        for key in (key for key in document if key not in models):
            for kind, model in models.items():
                if key in model.model_fields:
                    raise InputError(f"{path}: {key} is outside any {kind}. Put it below a line [[{kind}]]")
            raise InputError(f"{path}: {unknown_name('key', key, ['version', *models])}")

    def tables(self, kind: str, model: type[T], *, is_optional: bool = False) -> list[T]:
        """The tables of one kind. There must be one, unless the kind `is_optional`."""
        path, tables = self._path, self._document.get(kind, [])
        is_list = isinstance(tables, list) and all(isinstance(table, dict) for table in tables)
        if not is_list or not (tables or is_optional):
            raise InputError(
                f"{path} lists no {kind}s. Start each with a line [[{kind}]], in double brackets"
            )
        return [
            validated(place(path, kind, number, table.get("name")), model, table)
            for number, table in enumerate(tables)
        ]


def place(path: Path, kind: str, index: int, name: object = None) -> str:
    """A table as a message names it."""
    return f"{path}, [[{kind}]] {index + 1}" + (f" ({name})" if name else "")


def validated(where: str, model: type[T], table: dict[str, Any]) -> T:
    """A table as its model. A mistake raises an `InputError` that starts with `where`."""
    fields = model.model_fields
    for key in table:
        if key not in fields:
            raise InputError(f"{where}: {unknown_name('key', key, fields)}")
    try:
        return model.model_validate(table)
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        found = f"not {table[key]!r:.80}" if key in table else "and is missing"
        raise InputError(f"{where}: {key} must be {fields[key].description}, {found}") from None
