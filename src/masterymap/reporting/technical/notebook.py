"""The technical page's figures as HTML fragments that a notebook displays."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from masterymap.config.report import ReportSettings
from masterymap.reporting.technical.page import build_technical_environment


@dataclass(frozen=True, repr=False)
class Figure:
    """`html` is a fragment with its own styles, which affect nothing outside it."""

    html: str

    def _repr_html_(self) -> str:
        return self.html

    def save(self, path: str | PathLike[str]) -> None:
        """Write the figure to `path` as an HTML page."""
        Path(path).write_text(f'<!doctype html><meta charset="utf-8">{self.html}', encoding="utf-8")


def render_figure(name: str, **context: Any) -> Figure:
    """The figure `name` of `technical/notebook.html`, with the template variables `context`."""
    template = build_technical_environment(ReportSettings()).get_template("technical/notebook.html")
    return Figure(template.render(name=name, **context))
