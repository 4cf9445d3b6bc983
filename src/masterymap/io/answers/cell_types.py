"""Decides, for a whole table, which items hold points and which hold answers to compare with a key."""

import re
from dataclasses import dataclass, replace

import numpy as np

from masterymap.errors import InputError
from masterymap.io.answers import item_scoring
from masterymap.io.answers.item_scoring import OMITTED, ZERO_VALUES, CellCounts, ItemScoring
from masterymap.io.answers.options import LETTERS, convert_digits_to_letters, parse_key
from masterymap.text import format_name_list, pluralize

_KEY_REMEDY = "Give an items table (`items`) with the `key` of each, or add a row named ANSWER KEY."
_OTHER_OPTIONS = {"A-D": "[F-Kf-k]", "F-J": "[A-Ea-e]", "1-5": "[A-Ka-k]"}
_MIN_ANSWERS_TO_CONTRADICT_KEY = 3


class MissingKeyError(InputError):
    """The answers are options, and nothing gives their key."""


@dataclass(frozen=True)
class ItemInput:
    """What is known of one item before it is scored."""

    item_id: str
    counts: CellCounts
    key: str
    max_score: float
    """0 if not stated."""
    is_scored: bool
    """Whether the cells are known to be points."""


def score_items(items: list[ItemInput], source: str, is_trusted: bool) -> list[ItemScoring]:
    """Return the scoring of each of `items`.

    Args:
        items: All items of the test.
        source: The file to name in messages.
        is_trusted: Whether a quiz system wrote the cells.
    """
    items = _convert_numbered_options(items, source)
    undecided = [item for item in items if not item.is_scored]
    has_zeros = any(value.lower() in ZERO_VALUES for item in undecided for value, _ in item.counts.answers)
    has_options = _has_options(undecided, has_zeros)
    _reject_unkeyed_items(undecided, has_options or has_zeros or is_trusted, source)
    _reject_mismatched_keys(undecided, source)

    def score(item: ItemInput, allow_outliers: bool) -> ItemScoring:
        holds_points = item.key.isalpha() and item.counts.compute_share(r"\d+") > 0.9
        if (
            has_options
            and not item.is_scored
            and (item.counts.has_letters or (item.key and not holds_points))
        ):
            return item_scoring.score_options(item.counts, item.key, item.max_score)
        answer_count = sum(count for _, count in item.counts.answers)
        max_outliers = 0 if allow_outliers or answer_count < 100 else max(1, answer_count // 1000)
        return item_scoring.score_points(item.counts, item.max_score, max_outliers, is_trusted)

    scorings = [score(item, allow_outliers=False) for item in items]
    # Where some item clearly has partial credit, a rare 2 on another is valid too.
    if any(scoring.max_score > 1 for scoring in scorings):
        scorings = [score(item, allow_outliers=True) for item in items]
    _complete_max_scores(items, scorings)
    return scorings


def require_keys(items: list[ItemInput], source: str, scored_export: str) -> None:
    """Raise a `MissingKeyError` if one of `items`, whose cells in `source` are never points, has no key."""
    if unkeyed := [item.item_id for item in items if not item.is_scored and not item.key]:
        raise MissingKeyError(
            f"{pluralize('item', unkeyed, 'holds')} responses but no key. Use {scored_export}. Or give an "
            "items table (`items`) with the `key` of each, and list a column that is not a scored question "
            "under `ignore`.",
            source,
        )


def _complete_max_scores(items: list[ItemInput], scorings: list[ItemScoring]) -> None:
    """Correct in place the inferred worth of items on which no student earned full credit."""
    pairs = list(zip(items, scorings, strict=True))
    partial_scores = {
        score
        for item, scoring in pairs
        for score in scoring.scores[item.counts.counts > 0].tolist()
        if 0 < score < scoring.max_score
    }
    known = {scoring.max_score for scoring in scorings} - {0}
    for scoring in scorings:
        if not scoring.max_score:
            scoring.max_score = min(known) if len(known) == 1 and min(known) not in (2, 3, 4) else 1
        elif not scoring.is_worth_stated and (scoring.max_score in partial_scores or 1 in scoring.scores):
            scoring.max_score = float(np.ceil(scoring.max_score))


def _convert_numbered_options(items: list[ItemInput], source: str) -> list[ItemInput]:
    """Return `items` with answers 1 to 5 as letters, if keys are letters and the digits cannot be points."""
    lettered = [
        item
        for item in items
        if item.key and not item.is_scored and all(map(LETTERS.fullmatch, parse_key(item.key)))
    ]
    digits = {
        item.item_id: {int(value) for value, _ in item.counts.answers if re.fullmatch("[1-5]", value)}
        for item in lettered
        if item.counts.compute_share(r"\d([ ,;&+]*\d)*") > 0.9
    }
    # A keyed item earns nothing or its worth, so as points its cells would have one value above 0.
    mixed = [
        item
        for item in lettered
        if len(seen := digits.get(item.item_id, ())) > 1 and max(seen) > item.max_score
    ]
    has_zeros = any(item.counts.compute_share("0") for item in lettered)
    highest = max((max(seen, default=0) for seen in digits.values()), default=0)
    if highest < 2 or (has_zeros and (2 * len(mixed) <= len(digits) or highest < 3)):
        return items
    # If a key is the option after the highest digit, the options probably count from 0.
    is_unused = [
        convert_digits_to_letters(str(highest + 1), item.key) in item.key.upper() for item in lettered
    ]
    if (has_zeros and any(is_unused)) or any(item.key == "T" for item in lettered):
        raise InputError(
            "the key is in letters, but the answers are digits that may stand for other letters. Write the "
            "key as the answers are written.",
            source,
        )

    def convert(item: ItemInput) -> ItemInput:
        values = [
            OMITTED if value == "0" else convert_digits_to_letters(value, item.key)
            for value in item.counts.values
        ]
        return replace(item, counts=CellCounts(values, item.counts.counts))

    return [convert(item) if item.item_id in digits else item for item in items]


def _has_options(items: list[ItemInput], has_zeros: bool) -> bool:
    """A table of points may come with a key as well."""
    if any(item.counts.has_letters for item in items):
        return True
    keyed = [item for item in items if item.key and item.counts.answers]
    keys = {item.key.lower() for item in keyed}
    if not keys:
        return False
    if keys & set("abcdefghjk"):
        return False
    is_true_or_false = keys <= {"1", "true", *ZERO_VALUES} and bool(keys & ZERO_VALUES)
    return is_true_or_false or not has_zeros or 2 * sum(map(_has_points, keyed)) <= len(keyed)


def _has_points(item: ItemInput) -> bool:
    def is_score(value: str) -> bool:
        return "/" not in value and 0 <= item_scoring.parse_score(value)[0] <= (item.max_score or 2)

    answers = item.counts.answers
    return sum(count for value, count in answers if is_score(value)) > 0.9 * sum(
        count for _, count in answers
    )


def _reject_unkeyed_items(items: list[ItemInput], can_be_points: bool, source: str) -> None:
    has_marks = any(item.counts.compute_share(r"\+.*") for item in items)
    unkeyed = [
        item.item_id
        for item in items
        if not item.key
        and not (has_marks and item.counts.has_letters)
        and (item.counts.has_letters or _has_text(item.counts))
    ]
    if unkeyed:
        raise MissingKeyError(
            f"{pluralize('item', unkeyed, 'holds')} options but no key. {_KEY_REMEDY} List a column that is "
            "not a question under `ignore`.",
            source,
        )
    if (
        not can_be_points
        and not any(item.max_score for item in items)
        and any(item.counts.compute_share("[2-5]") > 0.3 for item in items)
    ):
        raise MissingKeyError(
            f"no answer is 0, so these look like numbered options and not points. {_KEY_REMEDY} If they are "
            "points, give each item's `points` there.",
            source,
        )


def _has_text(counts: CellCounts) -> bool:
    scoring = item_scoring.score_points(counts, 0, 0, is_trusted=True)
    is_text = (scoring.statuses == item_scoring.CellStatus.INVALID) & (counts.counts > 0)
    is_text &= np.array([any(map(str.isalpha, value)) for value in counts.values], dtype=bool)
    return is_text.sum() > 1 and counts.counts[is_text].sum() > 0.8 * sum(
        count for _, count in counts.answers
    )


def _reject_mismatched_keys(items: list[ItemInput], source: str) -> None:
    for key_range, other_options in _OTHER_OPTIONS.items():
        mismatched = [
            item.item_id
            for item in items
            if re.fullmatch(f"[{key_range}]", item.key)
            and item.counts.compute_share(rf"\+?{other_options}") == 1
            and sum(count for _, count in item.counts.answers) >= _MIN_ANSWERS_TO_CONTRADICT_KEY
        ]
        if mismatched:
            raise InputError(
                f"the key of item {format_name_list(mismatched)} is in {key_range}, but the answers use "
                "other options. Write the key as the answers are written.",
                source,
            )
