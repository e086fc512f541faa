"""A report's building blocks. All text in them is escaped."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    """Small print under the text."""
    mark: Literal["", "best", "failed"] = ""
    span: int = 1
    """How many columns it takes."""


@dataclass(frozen=True)
class ReportTable:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Picture:
    caption: str
    source: str
    """The image as a data URL."""

    @classmethod
    def of(cls, figure: Figure, caption: str) -> Picture:
        figure.savefig(file := io.BytesIO(), format="png", dpi=130)
        return cls(caption, "data:image/png;base64," + base64.b64encode(file.getvalue()).decode())


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[str | ReportTable | Picture] = ()
    terms: dict[str, str] = field(default_factory=dict)
    """Definitions, which follow the blocks."""


def render(title: str, lead: str, sections: Sequence[Section]) -> str:
    """One HTML page. `lead` is the sentence under its title."""
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True
    )
    return templates.get_template("page.html").render(title=title, lead=lead, sections=sections)
