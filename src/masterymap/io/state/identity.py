"""Identifies the test that a state record belongs to."""

import datetime
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from masterymap.config.inputs import Selection
from masterymap.io.headers import to_snake_case
from masterymap.io.ids import normalize_grade
from masterymap.io.state.blocks import RecordBlock
from masterymap.io.state.forms import StateForm, parse_form
from masterymap.io.state.layouts import SEASONS, parse_year
from masterymap.io.subjects import SUBJECTS, normalize_subject

ADMINISTRATION_KEYS, VERSION_KEYS = ("administration", "subject", "grade"), ("language", "form")
"""The keys of `select`: those that identify an administration, and those that tell its versions apart."""
INTERIM_LETTERS = {
    "M": "math",
    "R": "reading",
    "D": "reading",
    "W": "writing",
    "C": "science",
    "S": "social_studies",
}
TEST_FIELDS = (
    "administration_date",
    "administration_type",
    "window",
    "test_date",
    "test_code",
    "eoc_subject_code",
    "grade",
    "language",
)
_LANGUAGES = {"e": "english", "en": "english", "s": "spanish", "es": "spanish", "español": "spanish"}
_MONTHS = "January February March April Spring June July August September October November December"
_PERIODS = {f"{number:02}": name for number, name in enumerate(_MONTHS.split(), 1)} | SEASONS
_PERIODS_ES = dict(
    zip(
        f"{_MONTHS} Summer".split(),
        "enero febrero marzo abril primavera junio julio agosto septiembre octubre noviembre diciembre "  # noqa: SIM905
        "verano".split(),
        strict=True,
    )
)
_SEASON_MONTHS = {"13": 12, "15": 5, "16": 6}
_INTERIM_WORDS_ES = {
    "window": "periodo",
    "boy": "inicio del año",
    "moy": "mitad del año",
    "eoy": "fin del año",
    "fall": "otoño",
    "winter": "invierno",
    "spring": "primavera",
    "opportunity": "oportunidad",
}


class AdministrationKey(NamedTuple):
    """A student has one result for each, whatever the language or form."""

    administration: str
    subject: str
    grade: str


@dataclass(frozen=True)
class StateTest:
    administration: str
    subject: str
    grade: str
    """Empty for a course, which students take in any grade."""
    language: str
    form: StateForm
    kind: str = field(compare=False)

    @property
    def year(self) -> int:
        """The calendar year in which the school year ends."""
        if self.kind == "interim":
            return int(self.administration[:4])
        return parse_year(self.administration) + self.administration.startswith("13")

    @property
    def key(self) -> AdministrationKey:
        return AdministrationKey(self.administration, self.subject, self.grade)

    @property
    def is_language_arts(self) -> bool:
        return self.subject in SUBJECTS and SUBJECTS[self.subject].area == "reading"

    @property
    def date(self) -> datetime.date | None:
        """The first day of the administration's month. None for an interim, whose records have dates."""
        period = self._period_code
        month = period and _SEASON_MONTHS.get(period, int(period))
        return datetime.date(parse_year(self.administration), month, 1) if month else None

    @property
    def _period_code(self) -> str | None:
        is_dated = re.fullmatch("[0-9]{4}", self.administration) and self.administration[:2] in _PERIODS
        return self.administration[:2] if is_dated and self.kind != "interim" else None

    def get_value(self, name: str) -> str:
        """Return the test's value for the key `name` of `select`."""
        return self.form.name if name == "form" else getattr(self, name)

    def matches(self, select: Selection, names: tuple[str, ...]) -> bool:
        """Return whether the test agrees with `select` on the keys `names`."""
        values = {name: get_selected_value(select, name) for name in names}
        return all(value is None or value == self.get_value(name) for name, value in values.items())

    def format_period(self, language: str = "en") -> str:
        """Return the administration in words, such as "Spring 2026", in `language` (en or es)."""
        if self.kind == "interim":
            words, span = self.administration[5:].split("-"), f"{self.year - 1}-{self.year % 100:02}"
            if language == "es":
                window = " ".join(_INTERIM_WORDS_ES.get(word, word) for word in words)
                return f"evaluación intermedia {span} {window}".strip()
            return f"Interim {span} {' '.join(words).title()}".strip()
        if self._period_code is None:
            return self.administration
        period, year = _PERIODS[self._period_code], parse_year(self.administration)
        return f"{_PERIODS_ES[period]} de {year}" if language == "es" else f"{period} {year}"

    def format_title(self, language: str = "en") -> str:
        """Return the heading of the test's pages in `language` (en or es)."""
        subject = SUBJECTS.get(self.subject)
        name = self.subject.replace("_", " ").title()
        if language == "es":
            name = (subject.title_es if subject else name) + f", grado {self.grade}" * bool(self.grade)
            name += " (en español)" * (self.language == "spanish")
        else:
            name = f"Grade {self.grade} " * bool(self.grade) + (subject.title if subject else name)
            name += " (Spanish)" * (self.language == "spanish")
        return ", ".join(filter(None, [name, self.format_period(language)]))


def get_selected_value(select: Selection, name: str) -> str | None:
    """Return the key `name` of `select` as `StateTest` spells it, or None if any value matches."""
    value = (getattr(select, name) or "").strip().lower()
    if not value or (name == "language" and value == "all"):
        return None
    if name == "subject":
        return normalize_subject(value)
    if name == "grade":
        return normalize_grade(value)
    if name == "language":
        return _LANGUAGES.get(value, value)
    return value.zfill(4) if name == "administration" and value.isdigit() else value


def identify_test(block: RecordBlock, row: int) -> StateTest:
    """Return the test of record `row` of `block`, which holds one subject."""
    cells = {name: block.get_cell(name, row).strip() for name in TEST_FIELDS}
    form = parse_form(block, row)
    if block.kind == "interim":
        subject, grade, language = _parse_interim_code(cells["test_code"].upper())
        kind = "" if cells["administration_type"].upper() == "INT" else cells["administration_type"]
        window = to_snake_case(f"{kind} {cells['window']}").replace("_", "-")
        # A window can span New Year, so the school year identifies it: 2023-window-2.
        administration = "-".join(filter(None, [f"{parse_school_year(cells['test_date']):04}", window]))
        return StateTest(administration, subject, grade, language, form, block.kind)
    course = cells["eoc_subject_code"]
    subject = normalize_subject(block.prefixes[0] or course or "test")
    grade = "" if course else cells["grade"].lstrip("0").lower()
    language = cells["language"].lower()
    language = _LANGUAGES.get(language, language or "english")
    return StateTest(cells["administration_date"].lower(), subject, grade, language, form, block.kind)


def parse_test_date(text: str) -> datetime.date | None:
    """Return the date that `text` gives as MMDDYYYY, or None if it is not one."""
    digits = re.sub("[^0-9]", "", text).zfill(8)
    try:
        return datetime.date(int(digits[4:8]), int(digits[:2]), int(digits[2:4]))
    except ValueError:
        return None


def parse_school_year(text: str) -> int:
    """Return the year in which the school year of the date `text` (MMDDYYYY) ends, or 0."""
    date = parse_test_date(text)
    return date.year + (date.month >= 8) if date and date.year < 3000 else 0


def _parse_interim_code(code: str) -> tuple[str, str, str]:
    """Return subject, grade and language: I5C is grade 5 science, IC5 the same in Spanish, IA1 Algebra I."""
    rest = code[1:]
    if rest[:1].isdigit() and rest[1:] in INTERIM_LETTERS:
        return INTERIM_LETTERS[rest[1:]], rest[0], "english"
    if rest[1:].isdigit() and rest[:1] in INTERIM_LETTERS:
        return INTERIM_LETTERS[rest[0]], rest[1:], "spanish"
    return normalize_subject(rest) or "test", "", "english"
