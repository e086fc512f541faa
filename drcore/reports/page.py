"""A report's building blocks. All text in them is escaped."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Entry:
    text: str
    detail: str = ""
    mark: Literal["", "best", "failed"] = ""
    span: int = 1


@dataclass(frozen=True)
class Grid:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Entry]]


@dataclass(frozen=True)
class Picture:
    caption: str
    source: str

    @classmethod
    def of(cls, figure: Figure, caption: str) -> "Picture":
        figure.savefig(file := io.BytesIO(), format="png", dpi=130)
        return cls(caption, "data:image/png;base64," + base64.b64encode(file.getvalue()).decode())


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[str | Grid | Picture] = ()
    terms: dict[str, str] = field(default_factory=dict)


def render(title: str, lead: str, sections: Sequence[Section]) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True
    )
    return templates.get_template("page.html").render(title=title, lead=lead, sections=sections)
