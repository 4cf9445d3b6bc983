"""Names in messages, in order and in spreadsheets."""

import re
from collections.abc import Iterable

FORMULA_PATTERN = r"'* *[=+@\t\r\n-]"
_FORMULA = re.compile(FORMULA_PATTERN)
"""The start of a cell that is escaped in CSV. Leading apostrophes match, so escaping is reversible."""


def format_name_list(names: Iterable[object], most: int = 8) -> str:
    """Names for a message, cut short so that a long list cannot bury the remedy."""
    texts = [str(name) for name in names]
    shown = ", ".join(texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most} more"


def pluralize(noun: str, names: Iterable[object], verb: str = "") -> str:
    """`item Q1 has`, or `items Q1, Q2 have`."""
    texts = list(names)
    if len(texts) > 1:
        noun, verb = noun + "s", {"is": "are", "has": "have"}.get(verb, verb.removesuffix("s"))
    return f"{noun} {format_name_list(texts)} {verb}".rstrip()


def format_sentence(clause: str | None) -> str:
    return f"{clause[0].upper()}{clause[1:].rstrip('.')}." if clause else ""


def get_natural_sort_key(name: str) -> list[str | int]:
    """Sorts Q9 before Q10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]{1,18})", name))]


def escape_formula(cell: str) -> str:
    """Return `cell` with a leading apostrophe if a spreadsheet would evaluate it as a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    """Return the text that `escape_formula` turned into `cell`."""
    return cell[1:] if re.match("'" + FORMULA_PATTERN, cell) else cell
