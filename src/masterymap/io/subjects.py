"""The subjects that the state tests, and the subject that a course's name refers to."""

import re
from typing import NamedTuple

from masterymap.io.headers import normalize_header, to_snake_case


class Subject(NamedTuple):
    title: str
    title_es: str
    area: str
    """The subject of grades 3-8 that a course continues."""
    aliases: tuple[str, ...] = ()
    """The first alias of a course is its code in the state's files."""


SUBJECTS = {
    "math": Subject("Mathematics", "Matemáticas", "math", ("maths",)),
    "reading": Subject("Reading", "Lectura", "reading", ("rla", "reading language arts", "ela", "elar")),
    "writing": Subject("Writing", "Escritura", "reading"),
    "science": Subject("Science", "Ciencias", "science"),
    "social_studies": Subject("Social Studies", "Estudios Sociales", "social_studies"),
    "algebra_1": Subject("Algebra I", "Álgebra I", "math", ("A1", "algebra", "alg1")),
    "algebra_2": Subject("Algebra II", "Álgebra II", "math", ("A2", "alg2")),
    "english_1": Subject("English I", "Inglés I", "reading", ("E1", "eng1")),
    "english_2": Subject("English II", "Inglés II", "reading", ("E2", "eng2")),
    "english_3": Subject("English III", "Inglés III", "reading", ("E3", "eng3")),
    "biology": Subject("Biology", "Biología", "science", ("BI", "bio")),
    "us_history": Subject("U.S. History", "Historia de EE. UU.", "social_studies", ("US", "ush")),
}
_SUBJECT_BY_ALIAS = {
    normalize_header(alias): name
    for name, subject in SUBJECTS.items()
    for alias in (name, subject.title, subject.title_es, *subject.aliases)
}

_AREA_KEYWORDS = {
    "social_studies": r"social|soc ?st\w*|ss|hist\w*|geography|government|civics|economics|sociales",
    "other": r"computer|art|music|band|choir|pe|physical ed\w*|athletics|health|theat\w+|esl|lunch",
    "math": r"math\w*|mth|matem\w+|(?:pre)?(?:alg|álgebra|algebra|calc|calculus)|geom\w*|statistics",
    "reading": r"read\w*|rdg|rla|[es]lar?|eng|english|esol|lang\w* arts?|literacy|literature|writing|lectura",
    "science": r"sci|science|ciencias?|bio|biolog\w+|chem\w*|physics|ipc",
}


def normalize_subject(name: str) -> str:
    """Return the key of `SUBJECTS` that `name` is an alias of, or else `name` in snake case."""
    return _SUBJECT_BY_ALIAS.get(normalize_header(name), to_snake_case(name))


def find_subject_areas(course: str) -> set[str]:
    """Return the subject areas that `course` names: `math` for "MATH3 Honors", two for "Math/Science"."""
    text = re.sub(r"[\W\d_]+", " ", course.casefold())
    text = re.sub(r"(social|computer) science", r"\1", text)
    return {area for area, pattern in _AREA_KEYWORDS.items() if re.search(rf"\b(?:{pattern})\b", text)}


def is_reading_subject(name: str | None) -> bool:
    """Return whether the subject or course `name` is reading or English."""
    return name is not None and "reading" in find_subject_areas(normalize_subject(name))
