"""Parsing of standards in any of their spellings into the state's own: 3.4(A)."""

import re

_TEKS = re.compile(
    r"(?:TEKS\s*)?(?P<course>[0-9]{1,2}|K|A2?|2A|B|BIO|E[1-4]|US)\.\s*(?P<number>[0-9]{1,2})"
    r"(?:[\s.]*\(?(?P<letter>[A-Z])\)?(?:[\s.]*\(?(?P<numeral>[IVX]+)\)?)?)?"
)
# The state's files put the tested grade and the reporting category first: 5.2.3.6.B, or 3.1.2.A on grade.
_CODED = re.compile(
    r"(?P<grade>\w{1,3})\.(?P<category>[0-9])\.(?:(?P<course>\w{1,3})\.)?(?P<rest>[0-9]{1,2}(?:\.?[A-Z].*)?)"
)
_READINESS_SUFFIX = re.compile(r" ?[(\[]([RS])[)\]]$")
_READINESS_WORDS = {"R": "readiness", "S": "supporting"}
_RANGE = re.compile(r"(.*\d)[\s.]{0,3}\(?([A-Z])\)? ?[-–] ?\(?([A-Z])\)?")
_SEPARATOR = re.compile(r"[;,|]| (?:and|&) |(?<!TEKS) (?=\w{1,3}\.\d)")


def normalize_standard(text: str) -> str:
    """Return the state's spelling of a TEKS code. Other `text` is only trimmed."""
    code = _READINESS_SUFFIX.sub("", text.strip().upper()).strip()
    if coded := _CODED.fullmatch(code):
        code = f"{coded['course'] or coded['grade']}.{coded['rest']}"
    if not (parts := _TEKS.fullmatch(code)):
        return text.strip()
    letter = f"({parts['letter']})" if parts["letter"] else ""
    numeral = f"({parts['numeral'].lower()})" if parts["numeral"] else ""
    return f"{parts['course'].lstrip('0') or '0'}.{int(parts['number'])}{letter}{numeral}"


def is_student_expectation(text: str) -> bool:
    """Return whether `text` starts with a TEKS code that has a letter, so that it cannot be a number."""
    codes = parse_standards(text)
    return bool(codes) and "(" in codes[0] and bool(_TEKS.fullmatch(codes[0].upper()))


def parse_category(text: str) -> str:
    """Return the reporting category in a code such as `5.2.3.6.B`, or ""."""
    coded = _CODED.fullmatch(text.strip().upper())
    return coded["category"] if coded else ""


def parse_readiness(text: str) -> str:
    """Return `readiness`, `supporting` or "" for text such as `Readiness`, `S` or `3.4(A) [R]`."""
    text = text.strip().upper()
    if suffix := _READINESS_SUFFIX.search(text):
        return _READINESS_WORDS[suffix[1]]
    return _READINESS_WORDS[text[0]] if re.fullmatch(r"[RS]|(READINESS|SUPPORTING)( STANDARD)?", text) else ""


def parse_standards(text: str) -> list[str]:
    """Return the distinct standards in a cell such as `3.4A, 3.4(B); 3.5A-C`."""
    found = []
    text = " ".join(text.replace("\n", ";").split())
    for part in filter(None, map(str.strip, _SEPARATOR.split(text))):
        span = _RANGE.fullmatch(part.upper())
        if span and span[2] < span[3] and _TEKS.fullmatch(span[1]):
            found += [
                normalize_standard(span[1] + chr(code)) for code in range(ord(span[2]), ord(span[3]) + 1)
            ]
        else:
            found.append(normalize_standard(part))
    return list(dict.fromkeys(found))


def get_parent_standard(standard: str) -> str:
    """Return `standard` without its last level: 3.4 for 3.4(A), and 3.NBT.A for 3.NBT.A.1."""
    return re.sub(r"(?<=.)(\(.*|\.[^.(]*)$", "", standard)


def covers_standard(parent: str, standard: str) -> bool:
    """Return whether `standard` is `parent` or lies under it: 3.4 covers 3.4(A), but not 3.40."""
    return standard.casefold() == parent.casefold() or standard.casefold().startswith(parent.casefold() + "(")
