"""An analysis's parameters from Python values, stored JSON or the text of command-line options."""

import math
import re
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

from afdb.analyses.interface import Common
from afdb.errors import AfdbError, did_you_mean
from afdb.store.forgotten import REDACTED

Built = TypeVar("Built", bound=Common)

MAX_SEED = 2**32 - 1

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Parameter:
    """`kind` is `str`, `int`, `float`, `bool`, a `Literal` of words, or a tuple of one of those."""

    name: str
    kind: Any
    help: str
    default: Any

    @property
    def required(self) -> bool:
        return self.default is MISSING

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


def describe(parameters: type[Common]) -> list[Parameter]:
    hints = get_type_hints(parameters, include_extras=True)
    described = []
    for field in fields(parameters):
        kind, help_text = get_args(hints[field.name])
        if get_origin(kind) in (Union, UnionType):
            [kind] = (option for option in get_args(kind) if option is not NoneType)
        described.append(Parameter(field.name, kind, help_text, field.default))
    return described


def build(parameters: type[Built], values: Mapping[str, Any]) -> Built:
    """Checked parameters. None, or empty text, stands for the default."""
    known = {parameter.name: parameter for parameter in describe(parameters)}
    converted = {}
    for name, value in values.items():
        if name not in known:
            raise AfdbError(f"No parameter is named {name}.{did_you_mean(name, known)}")
        if REDACTED in str(value):
            raise AfdbError(
                f"{known[name].flag} named something that was forgotten. Give it anew with --set {name}=..."
            )
        if value is not None and value != "":
            try:
                converted[name] = _convert(value, known[name].kind)
            except ValueError as error:
                raise AfdbError(f"{known[name].flag} {value}: {error}") from None
    for parameter in known.values():
        if parameter.required and parameter.name not in converted:
            raise AfdbError(f"{parameter.flag} is required. {parameter.help}")
    built = parameters(**converted)
    if not 0 <= built.seed <= MAX_SEED:
        raise AfdbError(f"--seed {built.seed}: give a whole number from 0 to {MAX_SEED}")
    return built


def comma_separated(text: str) -> list[str]:
    """The items of a list. A comma inside a pattern's step separates none."""
    return [item.strip() for item in re.split(r",(?![^<{]*[>}])", text)]


def _convert(value: Any, kind: Any) -> Any:
    if get_origin(kind) is tuple:
        items = value if isinstance(value, list | tuple) else comma_separated(str(value))
        return tuple(_convert(str(item).strip(), get_args(kind)[0]) for item in items)
    if kind is str:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    text = str(value).strip().lower()
    if kind in (int, float):
        return _number(text, kind)
    choices = _BOOLEANS if kind is bool else {choice: choice for choice in get_args(kind)}
    if text not in choices:
        raise ValueError(f"choose from {', '.join(choices)}")
    return choices[text]


def _number(text: str, kind: type[int] | type[float]) -> float:
    try:
        number = kind(text)
    except ValueError:
        number = math.nan
    if not abs(number) < math.inf:
        raise ValueError("give a whole number" if kind is int else "give a number, such as 0.5")
    return number
