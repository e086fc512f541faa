"""Print the Python reference, from the signatures and docstrings of the public names."""

import ast
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from itertools import pairwise
from textwrap import dedent, fill
from typing import Any

import drcore
import drmap
from drcore.synthetic import GENERATORS

FIRST = ["score", "Scorer", "embed", "BandMap", "compare", "Basemap", "Stream", "backtest"]
PUBLIC = [
    *(
        f"drcore.{name}"
        for name in dict.fromkeys([*FIRST, "NoveltyDetector", "read_table", *drcore.__all__])
    ),
    "drcore.methods.registry.configure",
    "drcore.methods.embedding.draw",
    "drcore.synthetic.generate",
    *(f"drcore.synthetic.{name}" for name in GENERATORS),
    *(f"drmap.{name}" for name in drmap.__all__),
]
_SECTION = re.compile(r"^(Args|Attributes|Returns|Raises|Examples?):\n((?:(?:    .*)?\n)*)", re.M)
_ENTRY = re.compile(r"^(\S+?): (.*(?:\n    .*)*)", re.MULTILINE)


def public_objects() -> Iterator[tuple[str, Any]]:
    """Each public function and class, and after a class the methods that it documents."""
    for name in PUBLIC:
        module, _, leaf = name.rpartition(".")
        found = getattr(import_module(module), leaf)
        yield name, found
        kinds = reversed(found.__mro__) if inspect.isclass(found) else ()
        for member in dict.fromkeys(member for kind in kinds for member in vars(kind)):
            method = getattr(found, member, None)
            is_own = str(getattr(method, "__module__", "")).startswith(("drcore", "drmap"))
            if is_own and callable(method) and not member.startswith("_"):
                yield f"{name}.{member}", method


def parameters(function: Any) -> list[inspect.Parameter]:
    if inspect.isclass(function) and "Args:" not in (function.__doc__ or ""):
        return []  # A result, which callers do not make themselves.
    return [p for p in inspect.signature(function).parameters.values() if p.name != "self"]


def _signature(name: str, function: Any) -> str:
    bare = [p.replace(annotation=p.empty, default=_shown(p.default)) for p in parameters(function)]
    text = f"{name.rpartition('.')[2]}{inspect.Signature(bare)}"
    return "```text\n" + fill(text, 96, subsequent_indent="    ") + "\n```"


class _Name(str):
    __repr__ = str.__str__


def _shown(default: object) -> object:
    """A function by its name, since its `repr` holds an address."""
    return _Name(default.__name__) if inspect.isfunction(default) else default


def _attributes(kind: type) -> dict[str, str]:
    """The fields that have a docstring, and the documented properties."""
    (definition,) = ast.parse(dedent(inspect.getsource(kind))).body
    found = {}
    for field, after in pairwise(ast.iter_child_nodes(definition)):
        match field, after:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(meaning))):
                found[name] = meaning
    for name, member in vars(kind).items():
        if isinstance(member, property | cached_property) and member.__doc__:
            found[name] = member.__doc__
    return {name: meaning for name, meaning in found.items() if not name.startswith("_")}


def _bullets(meanings: dict[str, str]) -> str:
    return "\n".join(f"- `{name}`: {' '.join(text.split())}" for name, text in meanings.items())


def _section(match: re.Match[str]) -> str:
    title, body = match[1], dedent(match[2]).strip()
    if title.startswith("Example"):
        return f"{body}\n\n"
    if title == "Returns":
        return f"Returns: {' '.join(body.split())}\n\n"
    heading = "" if title == "Args" else f"{title}:\n\n"
    return f"{heading}{_bullets(dict(_ENTRY.findall(body)))}\n\n"


def _description(function: Any) -> str:
    text = _SECTION.sub(_section, f"{inspect.getdoc(function)}\n")
    return re.sub(r"^>>> .*\n(?:.+\n)*", r"```pycon\n\g<0>```\n", text, flags=re.MULTILINE).strip()


def reference() -> str:
    blocks = ["# Python reference", "`make reference` writes this page from the docstrings."]
    for name, found in public_objects():
        blocks.append(f"{'##' if name in PUBLIC else '###'} {name}")
        if parameters(found) or not inspect.isclass(found):
            blocks.append(_signature(name, found))
        blocks.append(_description(found))
        if inspect.isclass(found) and (attributes := _attributes(found)):
            blocks += ["Attributes:", _bullets(attributes)]
    return "\n\n".join(blocks)


if __name__ == "__main__":
    print(reference())
