"""A report's building blocks. All text in them is escaped."""

import base64
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from drcore.support.saving import save_text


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


@dataclass(frozen=True)
class Page:
    title: str
    lead: str
    """What stands under the title. Its line breaks are kept."""
    sections: Sequence[Section]
    about: str = ""
    """Small print that says what the page was made from."""

    def html(self) -> str:
        """One page that needs nothing else."""
        return self._render("page.html")

    def fragment(self) -> str:
        """For a notebook, whose own styles it leaves alone."""
        return self._render("content.html")

    def save(self, path: str | os.PathLike[str]) -> None:
        save_text(Path(path), [self.html()])

    def _render(self, template: str) -> str:
        loader = PackageLoader(__package__, ".")
        templates = Environment(loader=loader, autoescape=True, trim_blocks=True)
        return templates.get_template(template).render(vars(self))
