"""The Jinja environment of every page: the built-in templates, under the agency's theme and brand."""

import base64
import math
import operator
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PrefixLoader, StrictUndefined, TemplateError
from jinja2.runtime import Macro
from markupsafe import Markup, escape

from masterymap import __version__
from masterymap.config.report import ReportSettings
from masterymap.errors import InputError
from masterymap.paths import ASSETS
from masterymap.reporting import table_cells
from masterymap.reporting.charts import render_bar, render_interval
from masterymap.reporting.template_runtime import PageEnvironment, TemplateCache
from masterymap.reporting.tutoring import is_owed_tutoring
from masterymap.text import format_sentence

BUILT_IN_THEME = ASSETS / "reports"
MISSING_TEXT = "–"

_LOGO_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".webp": "webp", ".svg": "svg+xml"}
_MAX_LOGO_BYTES = 50_000


def build_environment(settings: ReportSettings) -> Environment:
    """Return the environment for `settings`. It escapes all but `Markup`, and rejects undefined names."""
    directories = [directory / "templates" for directory in _list_theme_directories(settings)]
    # `built-in/` lets an agency's template extend the one that it replaces.
    built_in = PrefixLoader({"built-in": FileSystemLoader(BUILT_IN_THEME / "templates")})
    pages = PageEnvironment(
        loader=ChoiceLoader([FileSystemLoader(directories), built_in]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=_get_template_cache(),
    )
    pages.filters.update(
        percent=format_percent, number=format_number, sentence=format_sentence, prose=format_prose
    )
    pages.tests["holds"] = operator.contains
    pages.tests["owed_tutoring"] = is_owed_tutoring
    pages.globals.update(
        agency=settings.agency,
        has_logo=settings.logo is not None,
        version=__version__,
        brand=_build_brand_css(settings),
        interval=render_interval,
        bar=render_bar,
        row_heading=table_cells.render_row_heading,
        comparison_rows=table_cells.render_comparison_rows,
        skill_rate_rows=table_cells.render_skill_rate_rows,
        count_rows=table_cells.render_count_rows,
        standard_rows=table_cells.render_standard_rows,
        state_figure=table_cells.format_state_figure,
        state_rows=table_cells.render_state_rows,
        style=cache(lambda name: Markup(_minify_css(_read_theme_file(settings, f"styles/{name}.css")))),
        script=cache(lambda name: Markup(_read_theme_file(settings, f"scripts/{name}.js"))),
    )
    return pages


def load_macros(pages: Environment, name: str, context: dict[str, Any]) -> Any:
    """Return the macros and variables of the template `name`, as attributes.

    A theme's template may define only some of the built-in one's macros, and omit their last parameters.
    """
    template, built_in = pages.get_template(name), pages.get_template(f"built-in/{name}")
    exports = vars(built_in.make_module(context))
    if template.filename != built_in.filename:
        for key, value in vars(template.make_module(context)).items():
            has_fixed_arguments = isinstance(value, Macro) and not value.catch_varargs
            exports[key] = _drop_extra_arguments(value) if has_fixed_arguments else value
    return SimpleNamespace(**exports)


def is_overridden(settings: ReportSettings, relative_path: str) -> bool:
    """Return whether the theme of `settings` has its own file at `relative_path`."""
    return settings.theme is not None and (settings.theme / relative_path).is_file()


@contextmanager
def translate_template_errors(settings: ReportSettings) -> Iterator[None]:
    """Raise `InputError` for an error in a template of the theme of `settings`. A built-in one's is a bug."""
    try:
        yield
    except (TemplateError, UnicodeDecodeError) as error:
        if settings.theme is None:
            raise
        # Jinja puts each template's file and line into the traceback.
        frames = traceback.extract_tb(error.__traceback__)
        own = [(f.filename, f.lineno) for f in frames if Path(f.filename).is_relative_to(settings.theme)]
        location = own[-1] if own else (settings.theme, None)
        raise InputError(f"the theme cannot be used: {error}", *location) from None


def format_percent(share: float | None, digits: int = 0) -> str:
    """0.417 as `42%`."""
    return MISSING_TEXT if share is None or math.isnan(share) else f"{100 * share:z.{digits}f}%"


def format_number(value: float | None, digits: int = 0) -> str:
    """1234.5 as `1,234.5`."""
    return MISSING_TEXT if value is None or math.isnan(value) else f"{value:z,.{digits}f}"


def format_prose(message: str) -> Markup:
    """`message` as HTML, with its backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(message)))


@cache
def _get_template_cache() -> TemplateCache:
    return TemplateCache(__name__)


def _drop_extra_arguments(macro: Macro) -> Callable[..., str]:
    return lambda *arguments: macro(*arguments[: len(macro.arguments)])


def _list_theme_directories(settings: ReportSettings) -> list[Path]:
    if settings.theme is None:
        return [BUILT_IN_THEME]
    if not settings.theme.is_dir():
        raise InputError(
            "there is no such directory. Correct `report.theme`, or leave it out", settings.theme
        )
    return [settings.theme, BUILT_IN_THEME]


def _read_theme_file(settings: ReportSettings, name: str) -> str:
    path = next(
        (f / name for f in _list_theme_directories(settings) if (f / name).is_file()), BUILT_IN_THEME / name
    )
    return path.read_text(encoding="utf-8-sig")


def _minify_css(css: str) -> str:
    """Without comments and line breaks, since every page carries its own copy."""
    return re.sub(r"(?<=[{};])\s*\n\s*", "", re.sub(r"/\*.*?\*/", "", css, flags=re.DOTALL)).strip()


def _build_brand_css(settings: ReportSettings) -> Markup:
    css = f":root{{--brand:{settings.color};--accent:{settings.accent}}}"
    if settings.logo:
        css += f".logo{{background-image:url({_encode_data_url(settings.logo)})}}"
    return Markup(css)


def _encode_data_url(logo: Path) -> str:
    kind = _LOGO_TYPES.get(logo.suffix.lower())
    if kind is None or not logo.is_file():
        raise InputError("`report.logo` must be a PNG, JPEG, WebP or SVG file that exists", logo)
    if logo.stat().st_size > _MAX_LOGO_BYTES:
        raise InputError("the logo is copied into every page: make it smaller than 50 kB", logo)
    return f"data:image/{kind};base64,{base64.b64encode(logo.read_bytes()).decode()}"
