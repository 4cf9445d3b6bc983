"""Applies a `Dialect` to a table's header."""

import re
from collections import Counter
from collections.abc import Collection

from masterymap.errors import InputError
from masterymap.io import headers
from masterymap.io.answers.derived_scores import find_unscored_columns
from masterymap.io.answers.dialects import DIALECTS, Dialect
from masterymap.io.answers.questions import Question, Role
from masterymap.io.ids import normalize_id
from masterymap.io.sheets.listings import parse_number
from masterymap.io.sheets.sheet import Sheet
from masterymap.text import get_natural_sort_key

_NUMBERED_TEXT = re.compile(r"(?i)(?:q|question)? ?#?(\d{1,3}[a-z]?)(?:[.:)] ?(?!\d)(.*))?")


def detect_dialect(header: list[str]) -> Dialect | None:
    """Return the first dialect whose signature `header` has."""
    for dialect in DIALECTS:
        has_signature = all(find_columns(header, pattern) for pattern in dialect.signature)
        if has_signature and re.match(dialect.leading, "\n".join(header), re.IGNORECASE):
            return dialect
    return None


def find_columns(header: list[str], pattern: str, excluded: Collection[int] = ()) -> list[int]:
    """Return the indices of the cells of `header` that `pattern` matches, other than `excluded`."""
    compiled = re.compile(pattern, re.IGNORECASE)
    return [index for index, name in enumerate(header) if index not in excluded and compiled.fullmatch(name)]


def parse_questions(sheet: Sheet, dialect: Dialect) -> tuple[list[Question], set[int]]:
    """Return the scored questions of `sheet`, and the indices of the columns that cannot be student fields.

    A question that is worth nothing is not an item, and its response may be a student field.
    """
    found = _group_columns(sheet, dialect)
    worthless = _find_worthless_columns(sheet, dialect, [question for question, _ in found])
    candidates = [question.main_index for question, _ in found if _is_scored(sheet, dialect, question)]
    if dialect.is_responses_only and dialect.total:
        worthless = find_unscored_columns(sheet, candidates, find_columns(sheet.header, dialect.total)[0])
    is_scored = [
        question.main_index in candidates and question.main_index not in worthless for question, _ in found
    ]
    reserved = {
        index
        for (question, _), scored in zip(found, is_scored, strict=True)
        for index in question.indices
        if scored or index != question.columns.get(Role.RESPONSE)
    }
    kept = [(position, *pair) for position, pair in enumerate(found, 1) if is_scored[position - 1]]
    numbers = [
        captured.get("number") or _parse_numbered_text(question.text)[0] for _, question, captured in kept
    ]
    has_numbers = all(numbers) and len(set(numbers)) == len(numbers)
    for rank, ((position, question, captured), number) in enumerate(zip(kept, numbers, strict=True), 1):
        question.names = [
            f"Q{number}" if has_numbers else f"Q{rank}",
            number if has_numbers else "",
            f"Q{rank}",
            f"Q{position}",
            captured.get("code", ""),
            question.text,
            _parse_numbered_text(question.text)[1],
            sheet.header[question.indices[0]],
        ]
    questions = [question for _, question, _ in kept]
    return sorted(questions, key=lambda question: get_natural_sort_key(question.names[0])), reserved


def _group_columns(sheet: Sheet, dialect: Dialect) -> list[tuple[Question, dict[str, str]]]:
    """Return each question, with the groups that its headers captured."""
    found: dict[tuple[str, int], tuple[Question, dict[str, str]]] = {}
    used: set[int] = set()
    for rule in dialect.rules:
        occurrences: Counter[str] = Counter()
        if rule.offset is None:
            indices = find_columns(sheet.header, rule.pattern, used)
        else:
            anchors = {question.indices[0] + rule.offset: key for key, (question, _) in found.items()}
            indices = list(anchors)
        for index in indices:
            match = index < len(sheet.header) and re.fullmatch(
                rule.pattern, sheet.header[index], re.IGNORECASE
            )
            if not match:
                raise InputError(
                    f"is a {dialect.name} export whose columns were moved or removed after "
                    f"{sheet.describe_column(index - 1)}. Use the file as it was downloaded.",
                    sheet.name,
                )
            captured = {name: value for name, value in match.groupdict().items() if value}
            if rule.holds_code:
                captured["code"] = next(
                    filter(None, map(normalize_id, sheet.columns[index].list_values())), ""
                )
            name = (captured.get("number") or captured.get("text", "")).casefold()
            occurrences[name] += 1
            key = (name, occurrences[name]) if rule.offset is None else anchors[index]
            if rule is dialect.rules[0]:
                found[key] = Question([]), {}
            if key in found:
                found[key][0].add_column(rule.role, index)
                found[key][1].update(captured)
                used.add(index)
    for question, captured in found.values():
        question.text = captured.get("text", "")
        question.max_score = parse_number(captured.get("max_score", ""))
    return list(found.values())


def _find_worthless_columns(sheet: Sheet, dialect: Dialect, questions: list[Question]) -> set[int]:
    """Return the score columns in which no student scored, if the others account for the points possible."""

    def find_maximum(index: int) -> float:
        return max(filter(None, map(parse_number, sheet.columns[index].list_values())), default=0.0)

    stated = find_columns(sheet.header, dialect.possible) if dialect.possible else []
    if not stated:
        return set()
    maxima = {question.main_index: max(find_maximum(question.main_index), 0.0) for question in questions}
    is_complete = 0 < find_maximum(stated[-1]) == round(sum(maxima.values()), 6)
    return {index for index, maximum in maxima.items() if is_complete and not maximum}


def _is_scored(sheet: Sheet, dialect: Dialect, question: Question) -> bool:
    if dialect.is_responses_only:
        patterns = [pattern for patterns in dialect.fields.values() for pattern in patterns]
        return not (
            headers.locate_columns([question.text], headers.STUDENT_ALIASES)
            or headers.is_group(question.text)
            or (len(question.text.split()) < 4 and headers.is_private(question.text))
            or any(find_columns([question.text], pattern) for pattern in patterns)
        )
    scores = sheet.columns[question.main_index]
    is_out_of_zero = scores.matches(r".*/ *0(\.0*)?")
    is_student_field = headers.locate_columns([question.text], headers.STUDENT_ALIASES).keys() & {
        "student_id",
        "first_name",
        "last_name",
    }
    if Role.SCORE in question.columns and is_out_of_zero.any():
        return False
    return question.max_score != 0 and not is_student_field


def _parse_numbered_text(text: str) -> tuple[str, str]:
    """Return `2` and `Why?` for the `text` `2. Why?`, and two empty strings if it has no number."""
    match = _NUMBERED_TEXT.fullmatch(text)
    return (match[1], match[2] or "") if match else ("", "")
