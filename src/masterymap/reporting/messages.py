"""The words of the families' pages, from one YAML file per language."""

from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path
from string import Formatter

import yaml

from masterymap.config.report import ReportSettings
from masterymap.errors import InputError
from masterymap.reporting.environment import BUILT_IN_THEME
from masterymap.text import format_name_list

# A translation must have every key of en.yaml before this one. The rest fall back to English.
_FIRST_OPTIONAL_KEY = "school"


class MessageCatalog:
    """`say("key", name=value)` returns a phrase as plain text, which the page then escapes."""

    def __init__(self, language: str, settings: ReportSettings, section: str | None = None) -> None:
        """
        Args:
            language: The language tag, which names the file in `wording/`.
            settings: Its `theme` may override phrases and add languages.
            section: A subdirectory of `wording/` with further phrases, all of them optional.
        """
        self.language = language
        english, translated = _load_language(Path("wording"), language, settings)
        if not translated:
            raise InputError(
                f"there is no wording for the language `{language}`. "
                f"Translate {BUILT_IN_THEME}/wording/en.yaml, "
                f"and save it as wording/{language}.yaml in the directory that `report.theme` names"
            )
        required = takewhile(lambda key: key != _FIRST_OPTIONAL_KEY, english)
        if missing := [key for key in required if key not in translated]:
            raise InputError(
                f"these phrases are missing: {format_name_list(missing)}. Add them, as in en.yaml",
                settings.theme / "wording" / f"{language}.yaml" if settings.theme else None,
            )
        self.untranslated_keys = [key for key in english if key not in translated]
        self._phrases = english | translated
        if section:
            english, translated = _load_language(Path("wording", section), language, settings)
            self._phrases |= english | translated

    def __call__(self, key: str, **values: object) -> str:
        return self._phrases[key].format_map(values)

    def series(self, names: Sequence[str]) -> str:
        """Return `A, B and C`, each in quotes, since a name may itself hold a comma or an "and"."""
        *first, last = (f"“{name}”" for name in names)
        return ", ".join(first) + self("and") + last if first else last


def _load_language(
    directory: Path, language: str, settings: ReportSettings
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the built-in English phrases of `directory`, and those of `language` under the theme's."""
    english = _read_messages(BUILT_IN_THEME / directory / "en.yaml")
    relative_path = directory / f"{language}.yaml"
    built_in = BUILT_IN_THEME / relative_path
    translated = _read_messages(built_in) if built_in.is_file() else {}
    if settings.theme and (override := settings.theme / relative_path).is_file():
        translated |= _validate_messages(_read_messages(override), english, override)
    return english, translated


def _read_messages(path: Path) -> dict[str, str]:
    try:
        phrases = _parse_yaml(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"this is not YAML in UTF-8: {error}", path) from None
    if not isinstance(phrases, dict) or not all(isinstance(phrase, str) for phrase in phrases.values()):
        raise InputError("each line must be `key: phrase`. Quote a phrase that starts with a brace", path)
    return dict(phrases)


@cache
def _parse_yaml(content: bytes) -> object:
    # The base loader leaves every value as text, so that "No" is not read as false.
    return yaml.load(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader))


def _validate_messages(phrases: dict[str, str], english: dict[str, str], path: Path) -> dict[str, str]:
    """New keys pass, for an agency's own templates. A known phrase may use only its English placeholders."""
    for key, phrase in phrases.items():
        try:
            placeholders = _list_placeholders(phrase)
        except ValueError:
            raise InputError(f"`{key}` has an unmatched brace", path) from None
        if unknown := placeholders - _list_placeholders(english.get(key, phrase)):
            allowed = format_name_list(sorted(_list_placeholders(english[key]))) or "none"
            raise InputError(
                f"`{key}` has no placeholder called {format_name_list(sorted(unknown))}. It has: {allowed}",
                path,
            )
    return phrases


def _list_placeholders(phrase: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(phrase) if name is not None}
