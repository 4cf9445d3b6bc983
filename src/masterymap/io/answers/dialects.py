"""The export formats of quiz systems, each declared as data. To support another, add it to `DIALECTS`.

Patterns are regular expressions that must match a whole header, in any letter case.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from masterymap.io.answers.questions import Role


@dataclass(frozen=True)
class ColumnRule:
    """How to recognize one of a question's columns."""

    role: Role
    pattern: str
    """Its groups may capture `number`, `code` (the system's own id), `text` and `max_score`. Columns with
    the same `number`, or else the same `text`, belong to one question."""
    offset: int | None = None
    """If given, the column is this far from the one that the dialect's first rule matched."""
    holds_code: bool = False
    """Whether the column's cells are the system's own id of the question."""


@dataclass(frozen=True)
class Dialect:
    """One system's export."""

    name: str
    signature: tuple[str, ...]
    """A header is in this dialect if each pattern matches one of its cells."""
    rules: tuple[ColumnRule, ...]
    """There is a question for each column that the first rule matches."""
    fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Patterns for student fields, best first. Others are found by their usual aliases."""
    total: str | None = None
    """The student's total. It may capture `max_score`."""
    possible: str | None = None
    """The test's points possible, in an export that does not state each question's worth."""
    attempt: str | None = None
    """A number or a time that is highest for a student's last attempt."""
    presented_counts: tuple[str, ...] = ()
    """Columns that add up to the number of questions that the student was given."""
    blanks: str | None = "wrong"
    """The default of the `blanks` setting."""
    is_rounded: bool = False
    """Whether scores are rescaled to the quiz's total and then rounded to two decimals."""
    leading: str = ""
    """A pattern that must also match the start of the header's cells, joined by newlines."""
    scored_export: str | None = None
    """For a format without each question's points, the system's export that has them.

    Points are then derived from the responses, and must reproduce every record's total.
    """

    @property
    def is_responses_only(self) -> bool:
        """Whether a question is one column of responses, which nothing tells from an unscored question."""
        return self.scored_export is not None and len(self.rules) == 1


_NUMBER = r"\d+(?:[.,]\d+)?"
_COPY = r"(?:\.\d+)?"
"""The suffix that pandas adds to a repeated header."""
_EMAIL = r"e-?mail(?: address)?|username"
_MOODLE_FIELDS = {"student_id": ("id ?number", _EMAIL), "score_code": ("state", "status")}
_MOODLE_TOTAL = rf"grade ?/ ?(?P<max_score>{_NUMBER})"
_MOODLE_RESPONSE = ColumnRule(Role.RESPONSE, r"response (?P<number>\d+)")
_MOODLE_OTHERS = (
    ColumnRule(Role.KEY, r"right answer (?P<number>\d+)"),
    ColumnRule(Role.OTHER, r"question (?P<number>\d+)"),
)
_GOOGLE_FIELDS = {
    "student_id": (r"student.?id", r".{0,40}\b(?:id|student number|lunch number)\b.{0,30}", _EMAIL),
    "first_name": (r".{0,20}\bfirst name\W*",),
    "last_name": (r"(?!.*first).{0,20}\blast name\W*",),
    "full_name": (
        r"(?:what is |enter |type )?your (?:full )?name\W*",
        r"(?:full name|first and last name)\W*",
    ),
    "class_id": (
        r"(?:(?:what|which|select) )?(?:(?:is )?your )?(?:class|(?:class )?period)(?: are you in)?\W*",
    ),
}
_ZIPGRADE_FIELDS = {
    "student_id": ("student ?id", "(?:external|custom) ?(?:id|ref)", "zip.?grade.?id"),
    "local_id": ("(?:external|custom) ?(?:id|ref)",),
    "class_id": ("(?:quiz ?)?class",),
}

DIALECTS = (
    Dialect(
        "Canvas student analysis",
        signature=(r"n.correct", r"\d+: ?.*"),
        rules=(
            ColumnRule(Role.RESPONSE, r"(?P<code>\d+): ?(?P<text>.*)"),
            ColumnRule(Role.SCORE, rf"(?P<max_score>{_NUMBER}(?:e[-+]\d+)?){_COPY}|", offset=1),
        ),
        fields={"student_id": ("sis.id", "id"), "class_id": ("section",)},
        total="score",
        attempt="attempt|submitted",
        presented_counts=("n.correct", "n.incorrect"),
    ),
    Dialect(
        "Canvas New Quizzes student analysis",
        signature=("item ?id", "item ?type", "earned ?points", "overall ?score"),
        rules=(
            ColumnRule(Role.OTHER, f"item ?id{_COPY}", holds_code=True),
            ColumnRule(Role.OTHER, f"item ?type{_COPY}", offset=1),
            ColumnRule(Role.RESPONSE, "(?P<text>.*)", offset=2),
            ColumnRule(Role.SCORE, f"earned ?points{_COPY}", offset=3),
            ColumnRule(Role.OTHER, f"status{_COPY}", offset=4),
        ),
        fields={"student_id": ("sis ?id", "id"), "class_id": ("section ?names",)},
        total="overall ?score",
        possible="points ?possible",
        attempt="attempt",
        blanks=None,
    ),
    Dialect(
        "Moodle grades",
        signature=(rf"q\. ?\d+ ?/ ?{_NUMBER}",),
        rules=(
            ColumnRule(Role.SCORE, rf"q\. ?(?P<number>\d+) ?/ ?(?P<max_score>{_NUMBER})"),
            _MOODLE_RESPONSE,
            *_MOODLE_OTHERS,
        ),
        fields=_MOODLE_FIELDS,
        total=_MOODLE_TOTAL,
        attempt="started(?: on)?",
        is_rounded=True,
    ),
    Dialect(
        "Moodle responses",
        signature=(_MOODLE_TOTAL, r"response \d+"),
        rules=(_MOODLE_RESPONSE, *_MOODLE_OTHERS),
        fields=_MOODLE_FIELDS,
        total=_MOODLE_TOTAL,
        attempt="started(?: on)?",
        is_rounded=True,
        scored_export="Moodle's Grades report",
    ),
    Dialect(
        "Google Forms",
        signature=(r".*\[score\]", r".*\[feedback\]"),
        rules=(
            ColumnRule(Role.SCORE, r"(?P<text>.*?) ?\[score\]"),
            ColumnRule(Role.OTHER, r"(?P<text>.*?) ?\[feedback\]"),
            ColumnRule(Role.RESPONSE, r"(?P<text>.*)"),
        ),
        fields=_GOOGLE_FIELDS,
        total="total score",
        attempt="timestamp",
    ),
    Dialect(
        "Google Forms spreadsheet",
        signature=("timestamp", "score"),
        # Columns named Q1 and Q2 may hold points, and are left to the generic parser.
        leading=rf"timestamp\n(?:(?:{_EMAIL})\n)?score\n(?!(?:.*\n)*q\d+(?:\n|$))",
        rules=(ColumnRule(Role.RESPONSE, rf"(?!(?:timestamp|score|{_EMAIL})$)(?P<text>.+)"),),
        fields=_GOOGLE_FIELDS,
        total="score",
        attempt="timestamp",
        scored_export="the CSV file from the form's Responses tab, with a [Score] column for each question",
    ),
    Dialect(
        "ZipGrade full format",
        signature=(r"stu ?\d+", r"pri ?key ?\d+"),
        rules=(
            ColumnRule(Role.RESPONSE, r"stu ?(?P<number>\d+)"),
            ColumnRule(Role.KEY, r"pri ?key ?(?P<number>\d+)"),
            ColumnRule(Role.SCORE, r"points ?(?P<number>\d+)"),
            ColumnRule(Role.OTHER, r"mark ?(?P<number>\d+)"),
        ),
        fields=_ZIPGRADE_FIELDS,
        total="earned ?points",
        possible="possible ?points",
    ),
    Dialect(
        "ZipGrade full format",
        signature=(r"#\d+ student response",),
        rules=(
            ColumnRule(Role.RESPONSE, r"#(?P<number>\d+) student response"),
            ColumnRule(Role.KEY, r"#(?P<number>\d+) primary answer"),
            ColumnRule(Role.SCORE, r"#(?P<number>\d+) points earned"),
            ColumnRule(Role.MAX_SCORE, r"#(?P<number>\d+) points possible"),
            ColumnRule(Role.OTHER, r"#(?P<number>\d+) .*"),
        ),
        fields=_ZIPGRADE_FIELDS,
        total="earned ?points",
        attempt="paper timestamp",
    ),
    Dialect(
        "ZipGrade standard format",
        signature=("zip.?grade.?id", r"q\d+"),
        rules=(ColumnRule(Role.RESPONSE, r"q(?P<number>\d+)"),),
        fields=_ZIPGRADE_FIELDS,
        total="num ?correct",
    ),
    Dialect(
        "Gradescope",
        signature=("max points", rf"[\d.]+: ?.*\({_NUMBER} pts?\)"),
        rules=(
            ColumnRule(Role.SCORE, rf"(?P<number>[\d.]+): ?(?P<text>.*?) ?\((?P<max_score>{_NUMBER}) pts?\)"),
        ),
        fields={
            "student_id": ("sid", _EMAIL),
            "class_id": ("sections?", "section.name"),
            "score_code": ("status",),
        },
        total="total score",
        blanks=None,
    ),
)
