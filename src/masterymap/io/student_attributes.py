"""Normalization of the student attributes that later stages interpret: grade and home language."""

import re
from collections.abc import Callable

import pandas as pd

from masterymap.io.headers import normalize_header
from masterymap.io.ids import normalize_grade
from masterymap.io.sheets.columns import build_categorical

# The numbers are the PEIMS language codes.
_LANGUAGE_ALIASES = {
    "en": "english eng e inglés ingles 98",
    "es": "spanish spa span sp s español espanol castellano 01 1",
    "vi": "vietnamese vie",
    "zh": "chinese mandarin cantonese zho chi",
    "ar": "arabic ara",
    "ur": "urdu urd",
    "ko": "korean kor",
    "hi": "hindi hin",
    "fr": "french fra fre",
}
_LANGUAGE_CODES = {
    alias: code for code, aliases in _LANGUAGE_ALIASES.items() for alias in (code, *aliases.split())
}
_KINDERGARTEN = {"k", "kg", "kinder", "kindergarten"}


def normalize_language(name: str) -> str:
    """Return the ISO 639-1 code of a common language (`es` for "Spanish" or "es-MX"), or else `name`."""
    words = [normalize_header(word) for word in re.split(r"[\s_(:-]+", name.strip())]
    codes = {_LANGUAGE_CODES[word] for word in words if word in _LANGUAGE_CODES}
    return codes.pop() if len(codes) == 1 and words[0] in _LANGUAGE_CODES else name


def normalize_grade_level(text: str) -> str:
    """Return `3` for "03", "3rd" or "Grade 3", and `k` for kindergarten. Other `text` is unchanged."""
    grade = re.sub(r"(?<=\d)(st|nd|rd|th)\b|\s*grade$", "", normalize_grade(text))
    return "k" if grade in _KINDERGARTEN else grade if grade.isdecimal() else text


def normalize_attributes(students: pd.DataFrame) -> None:
    """Normalize the `grade` and `home_language` columns of `students` in place. Unknown values are ""."""
    if "grade" not in students and "grade_level" in students:
        students["grade"] = students["grade_level"]
    for name, normalize in (("grade", normalize_grade_level), ("home_language", normalize_language)):
        if name in students:
            students[name] = _map_distinct(students[name], normalize)


def infer_home_language(students: pd.DataFrame) -> None:
    """Set `home_language` to `es` in place where it is unknown and the student was tested in Spanish."""
    if "language" not in students:
        return
    in_spanish = _map_distinct(students["language"], normalize_language) == "es"
    if in_spanish.any():
        known = students.get("home_language", pd.Series("", students.index)).astype("str")
        students["home_language"] = known.mask((known == "") & in_spanish, "es")


def _map_distinct(column: pd.Series, function: Callable[[str], str]) -> pd.Categorical:
    codes, values = pd.factorize(column)
    return build_categorical([*(function(str(value)) for value in values), ""], codes)
