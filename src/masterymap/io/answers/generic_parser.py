"""Finds the questions of a wide table that is in no known dialect, from the words in its headers."""

import re
from collections import Counter

from masterymap.errors import InputError
from masterymap.io import headers
from masterymap.io.answers.questions import Question, Role
from masterymap.io.ids import extract_number_key, match_names, normalize_id
from masterymap.io.sheets.columns import TextColumn
from masterymap.io.sheets.listings import parse_number
from masterymap.io.sheets.sheet import Sheet
from masterymap.io.standards import is_student_expectation
from masterymap.io.times import split_unit

_ROLE_WORDS = {
    Role.KEY: "key|answer key|(?:correct|right) (?:answer|response|option)",
    Role.MAX_SCORE: "max(?:imum)?(?: points| score)?|(?:points )?possible|possible points|out of",
    Role.SCORE: "scored?|points(?: earned)?|earned(?: points)?|pts|credit|marks?|(?:is )?correct",
    Role.RESPONSE: "(?:student )?(?:answer|response)|resp|ans|choice|option|selected",
    Role.OTHER: "feedback|comments?|text|(?:response )?time|rt|duration|seconds",
}
_ROLES = "|".join(f"(?P<{role.name}>{words.replace(' ', '[ _]?')})" for role, words in _ROLE_WORDS.items())
_ROLE_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<stem>)(?:{_ROLES})",
        rf"(?:{_ROLES})[ _.:#-]*(?P<stem>(?:q|item|question)?[ _]?\d+[a-z]?)",
        rf"(?P<stem>.+?)(?:[ _.:(\[-]+|(?<=\d))(?:{_ROLES})[)\]]?",
    )
]
_NUMBER = r"\d+(?:[.,]\d+)?"
_MAX_SCORE_SUFFIX = re.compile(
    rf"(?i)(.*?\S) ?(?:[(\[] ?(?:(?:max:?|out of|/) ?({_NUMBER})(?: ?(?:pts?|points?))?"
    rf"|({_NUMBER}) ?(?:pts?\.?|points?|marks?)) ?[)\]]| / ?({_NUMBER}))"
)
_NUMBERED_TEXT = re.compile(
    r"(?i)((?:q|question|item)[ #]*\d{1,3}[a-z]?|\d{1,3}[a-z]?(?=[.:)] | - | \())[.:)]? (?:- )?(.+)"
)
_RESPONSE = re.compile(
    rf"[+']?[A-K]([ ,;]*[A-K]){{0,3}}|'?\d{{1,2}}([.,]\d+)?|\.\d+|(--|{_NUMBER}) ?/ ?{_NUMBER}|[+*.-]?|NA"
    r"|true|false|t|(in)?correct",
    re.IGNORECASE,
)
_AGGREGATE = re.compile(r"total|percent|pct|%|\b(sum|average|avg|mean)\b")
_BOOKKEEPING = re.compile(
    r"score|points|correct|level|date|time|name|mail|weight|note|comment|attempt|duration|minutes|status"
    r"|\b(id|age|row|rank|index|seat|room|year|count|absences|possible|questions|items|complete|completed)\b"
)
_MAX_RESPONSE_VALUES = 200
_MAX_HEADER_LENGTH = 300
_MIN_WORTH_ROWS = 3


def parse_questions(sheet: Sheet, indices: list[int], items: list[str]) -> list[Question]:
    """Group the columns at `indices` into candidate questions. Most columns are a question of their own.

    A header that is one of `items` is never split into a name and a role.
    """
    names = {index: normalize_id(sheet.header[index]) for index in indices}
    listed = match_names(names.values(), items)
    parsed = {
        index: (name, None, None) if name in listed else _parse_header(name) for index, name in names.items()
    }
    for index in _find_worth_columns(sheet, {index: role for index, (_, role, _) in parsed.items()}):
        parsed[index] = parsed[index][0], Role.MAX_SCORE, None
    bare_counts = Counter(role for stem, role, _ in parsed.values() if role and not stem)
    questions: dict[object, Question] = {}
    previous: Question | None = None
    for index, (stem, role, max_score) in parsed.items():
        if role is Role.SCORE and sheet.columns[index].matches("[a-k]").mean() > 0.9:
            role = Role.KEY if "correct" in names[index].lower() else role
        if role and not stem and previous and bare_counts[role] > 1 and role not in previous.columns:
            # A bare `Score` after each question belongs to it.
            previous.add_column(role, index)
            continue
        if not stem:
            stem, role = names[index], None
        role = role or Role.RESPONSE
        key: object = extract_number_key(stem)
        if key in questions and role is Role.RESPONSE and role in questions[key].columns:
            key = index
        numbered = None if names[index] in listed else _NUMBERED_TEXT.fullmatch(stem)
        short_name, text = numbered.groups() if numbered else (stem, "")
        previous = questions.setdefault(key, Question([short_name, stem], text=text))
        if role is not Role.OTHER and role in previous.columns:
            sheet.reject_duplicate_headers([previous.columns[role], index])
        previous.add_column(role, index)
        previous.max_score = previous.max_score or max_score
    found = [
        question for question in questions.values() if question.columns.keys() & {Role.RESPONSE, Role.SCORE}
    ]
    sheet.reject_duplicate_headers(
        question.indices[0] for question in found if _is_numbered(question) or question.names[1] in listed
    )
    if len({question.names[0] for question in found}) < len(found):
        for question in found:
            question.names[0] = question.names[1]
    return found


def _find_worth_columns(sheet: Sheet, roles: dict[int, Role | None]) -> list[int]:
    """Return the columns like `Q1 Points` if each is one positive number throughout, and so is a worth."""
    indices = [
        index
        for index, role in roles.items()
        if role is Role.SCORE and re.search(r"(?i)(points|pts)\W*$", sheet.header[index])
    ]
    if len(sheet.lines) < _MIN_WORTH_ROWS or len(roles) < 2 * len(indices):
        return []
    columns = [sheet.columns[index] for index in indices]
    is_constant = all(len(column.values) == 1 and (parse_number(column[0]) or 0) > 0 for column in columns)
    return indices if is_constant else []


def _parse_header(name: str) -> tuple[str, Role | None, float | None]:
    """Return the question's name, the column's role and the stated worth, as in `Q1 score (2 pts)`."""
    if len(name) > _MAX_HEADER_LENGTH:
        return name, None, None
    max_score = None
    if suffix := _MAX_SCORE_SUFFIX.fullmatch(name):
        name, max_score = suffix[1], parse_number(suffix[2] or suffix[3] or suffix[4])
    without_unit, unit = split_unit(name)
    for pattern in _ROLE_PATTERNS:
        if match := pattern.fullmatch(without_unit):
            return match["stem"], next(role for role in _ROLE_WORDS if match[role.name]), max_score
    return (without_unit, Role.OTHER, None) if unit else (name, None, max_score)


def find_items(sheet: Sheet, questions: list[Question]) -> list[int]:
    """Return the indices of the `questions` that are items, judged by their names and cells alone."""
    patterns = [_get_name_pattern(question) for question in questions]
    plausible = [index for index, question in enumerate(questions) if _is_plausible_item(sheet, question)]
    counts = Counter(patterns[index] for index in plausible if "0" in patterns[index])
    usual = max(counts, key=lambda pattern: counts[pattern], default=None)
    # Beside Q1, Q2 and Q3, `Part 1 score` is a subtotal and a count before Q1 is bookkeeping.
    numbered = [index for index in plausible if "0" in patterns[index]]
    first = numbered[0] if 2 * len(numbered) > len(plausible) else 0
    return [
        index
        for index in plausible
        if index >= first and (patterns[index] == usual or not _is_lone_score(questions[index]))
    ]


def find_unlisted_items(sheet: Sheet, questions: list[Question], listed: list[int]) -> list[int]:
    """Return the indices of the `questions` that look like items but are not `listed` in the Q-matrix."""
    first, last = min(listed), max(listed)
    unlisted = sorted(set(range(len(questions))) - set(listed))
    if unnamed := [questions[index] for index in unlisted if index > first and not questions[index].names[1]]:
        raise InputError(
            f"{sheet.describe_column(unnamed[0].main_index)} has cells but no header. Add a header or remove "
            "the column.",
            sheet.name,
        )
    patterns = {_get_name_pattern(questions[index]) for index in listed}
    plausible = set(find_items(sheet, questions))
    return [
        index
        for index in unlisted
        if _get_name_pattern(questions[index]) in patterns
        or (index in plausible and (first < index < last or "0" in _get_name_pattern(questions[index])))
    ]


def reject_percentages(sheet: Sheet, indices: list[int]) -> None:
    """Raise an `InputError` if most numeric columns at `indices` are percentages by standard or skill."""
    numeric = [index for index in indices if sheet.columns[index].matches(r"[\d.,]+ ?%?").mean() > 0.5]
    numeric = [index for index in numeric if not headers.is_question_number(sheet.header[index])]
    percentages = [index for index in numeric if _has_percentages(sheet.header[index], sheet.columns[index])]
    question_count = sum(headers.is_question_number(sheet.header[index].split(" ")[0]) for index in indices)
    if len(percentages) > 1 and 2 * len(percentages) > len(numeric) + question_count and question_count < 2:
        raise InputError(
            "holds percentages by standard or skill, not answers to questions. Export the item-level "
            "results: a column for each question, with each student's answer or points.",
            sheet.name,
        )


def _has_percentages(name: str, column: TextColumn) -> bool:
    if len(column.values) > 10_000:
        return False
    numbers = [
        number for value in column.list_values() if (number := parse_number(value.rstrip(" %"))) is not None
    ]
    highest = max(numbers, default=0.0)
    if column.matches(".*%").mean() > 0.5 or (10 < highest <= 100 and re.search(r"(?i)%|percent|pct", name)):
        return True
    is_standard = is_student_expectation(name) or bool(
        re.search(r"(?i)teks|\brc ?\d|category|standard", name)
    )
    return is_standard and (10 < highest <= 100 or (highest <= 1 and len(numbers) > 3))


def _is_plausible_item(sheet: Sheet, question: Question) -> bool:
    if _is_numbered(question):
        return not _AGGREGATE.fullmatch(question.text.lower())
    words = question.names[1].lower().replace("_", " ")
    if not words or _AGGREGATE.search(words) or headers.is_group(words):
        return False
    if _BOOKKEEPING.search(words) and not re.search(r"\d", words):
        return False
    return _has_responses(sheet.columns[question.main_index])


def _is_numbered(question: Question) -> bool:
    return bool(re.fullmatch(r"\d+[a-z]?", extract_number_key(question.names[0])))


def _is_lone_score(question: Question) -> bool:
    return list(question.columns) == [Role.SCORE] and not question.max_score


def _has_responses(column: TextColumn) -> bool:
    if len(column.values) > _MAX_RESPONSE_VALUES or column.equals("").all():
        return False
    return bool(column.map_values(lambda value: bool(_RESPONSE.fullmatch(value)), bool).mean() > 0.8)


def _get_name_pattern(question: Question) -> str:
    """Return the question's name with each number replaced by 0."""
    return re.sub(r"\d+[a-z]?", "0", question.names[0].lower())
