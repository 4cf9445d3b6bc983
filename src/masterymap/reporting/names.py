"""File names for ids, and the order of names in lists.

An id can be anything, a person's name included, so only an id made of digits stands in a path as it is.
"""

import hashlib
import re
import unicodedata

from masterymap.text import get_natural_sort_key

_DIGITS = re.compile(r"[0-9]{1,24}")
_ACCENTS = re.compile("[\u0300-\u036f]")


def build_private_filename(identifier: str) -> str:
    """For a student or a class: distinct ids get distinct names, even where letter case is ignored."""
    return identifier if _DIGITS.fullmatch(identifier) else "x" + _hash_identifier(identifier, 10)


def build_public_filename(identifier: str) -> str:
    """For a school or a district, whose directory should be easy to find."""
    if _DIGITS.fullmatch(identifier):
        return identifier
    readable = "-".join(re.findall("[a-z0-9]+", fold_text(identifier)))[:32]
    return f"{readable or 'x'}-{_hash_identifier(identifier, 6)}"


def fold_text(text: str) -> str:
    """Without accents or capitals, so that Álvarez comes before Baker."""
    return (
        text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    )


def build_sort_key(text: str) -> tuple[list[str | int], str]:
    """The order in which a reader looks for names."""
    return get_natural_sort_key(fold_text(text)), text


def format_unit_name(kind: str, identifier: str) -> str:
    """Return `School 12` for the `kind` School and a numeric `identifier`, but a name as it is."""
    return f"{kind} {identifier}" if identifier and sum(map(str.isalpha, identifier)) < 3 else identifier


def _hash_identifier(identifier: str, size: int) -> str:
    return hashlib.blake2b(identifier.encode(), digest_size=size).hexdigest()
