"""Options are defined once, as the fields of a model. This lists them for `help` as well."""

import inspect
from collections.abc import Callable, Container
from textwrap import fill
from typing import Any, cast

from pydantic import BaseModel

_INDENT = "    "
_WIDTH = 92


def with_options[Function: Callable[..., Any]](
    *models: type[BaseModel], without: Container[str] = ()
) -> Callable[[Function], Function]:
    """Put the models' fields in place of a function's `**options`, in its signature and docstring.

    The docstring must have an `Args:` section. A field that the function names is left to it.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        named = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        fields = {
            name: field
            for model in models
            for name, field in model.model_fields.items()
            if name not in signature.parameters and name not in without
        }
        options = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.get_default())
            for name, field in fields.items()
        ]
        cast(Any, function).__signature__ = signature.replace(parameters=named + options)
        entries = "".join(_entry(name, field.description) for name, field in fields.items())
        before, heading, rest = (inspect.getdoc(function) or "").partition("Args:\n")
        own, _, after = rest.partition("\n\n")
        function.__doc__ = f"{before}{heading}{own}\n{entries}\n{after}".rstrip()
        return function

    return decorate


def _entry(name: str, meaning: str | None) -> str:
    text = f"{name}: {meaning}"
    return fill(text, _WIDTH, initial_indent=_INDENT, subsequent_indent=2 * _INDENT) + "\n"
