"""Settings of the report stage."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

from masterymap.config.section import Section

# The tag becomes part of file names, so nothing but a language tag may pass.
Language = Annotated[str, StringConstraints(pattern=r"^[a-z]{2,3}(-[A-Za-z0-9]{2,8})*$")]
Color = Annotated[str, StringConstraints(pattern=r"^#[0-9a-fA-F]{6}$")]

_MIN_CONTRAST_RATIO = 4.5  # WCAG 2.1 AA, for text


class ReportSettings(Section):
    """What the pages show, and to whom."""

    languages: tuple[Language, ...] = Field(("en", "es"), min_length=1)
    """The languages of the students' pages."""
    min_group: int = Field(5, ge=1)
    """Groups smaller than this are suppressed outside their school."""
    zip: bool = False
    """Write each school's directory as one zip file, in place of a file for each page."""
    pdf: bool = False
    """Also write each child's combined handout as a PDF. It needs `masterymap[pdf]` and Chromium."""
    agency: str | None = None
    """The name at the top of every page."""
    logo: Path | None = None
    """A PNG, JPEG, WebP or SVG file of at most 50 kB. It is copied into every page."""
    color: Color = "#17456b"
    """The color of headings, links and charts, in quotes. It must be dark enough to read on white."""
    accent: Color = "#d9a441"
    """The color of the line at the top of every page, in quotes."""
    theme: Path | None = None
    """A directory whose `templates/`, `styles/` and `wording/` files override the built-in ones."""

    @field_validator("languages")
    @classmethod
    def _deduplicate_languages(cls, languages: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(languages))

    @field_validator("color")
    @classmethod
    def _validate_contrast(cls, color: str) -> str:
        channels = [channel / 255 for channel in bytes.fromhex(color[1:])]
        red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
        # Against the palest panel that text stands on, whose luminance is 0.9.
        contrast = 0.95 / (0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05)
        if contrast < _MIN_CONTRAST_RATIO:
            raise ValueError(f"{color} is too light for text: choose a darker color, or use it as `accent`")
        return color

    def files(self) -> list[Path]:
        """The agency's own files that the pages depend on."""
        themed = [
            path
            for part in ("templates", "styles", "scripts", "wording")
            for path in (sorted((self.theme / part).rglob("*")) if self.theme else [])
            if path.is_file()
        ]
        return ([self.logo] if self.logo else []) + themed
