"""Converts one item's distinct cells to scores: as points, or as options compared with a key."""

import re
import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from masterymap.io.answers.options import LETTERS, is_accepted, normalize_option, parse_key
from masterymap.io.limits import MAX_ITEM_SCORE, MAX_POINTS
from masterymap.io.records import LEFT_BLANK, NO_OPTION
from masterymap.io.sheets.listings import is_null, parse_integer, parse_number
from masterymap.numerics.arrays import Floats, Integers

ZERO_VALUES = {"0", "false", "incorrect", "wrong"}
MISSING_VALUE_CODES = {"7", "8", "9", "77", "88", "97", "98", "99", "999", "-1", "-9", "-99", "-999"}
OMITTED = "*"
_OMITTED_VALUES = {OMITTED, "blank", "omit", "omitted", "skipped", "no response", "not answered", "no answer"}
_ABSENT_VALUES = {"absent", "abs"}
_UNGRADED = re.compile(r"(?i)(requires|needs) grading|not (yet )?graded|ungraded|-- ?/ ?[\d.,]+")
_SCORE_WORDS = {"true": 1, "false": 0, "correct": 1, "incorrect": 0, "right": 1, "wrong": 0}
TYPICAL_MAX_POINTS = 4
"""Without a stated worth, a score up to this is valid. A higher one needs support from the other scores."""


class CellStatus(IntEnum):
    """What a cell holds."""

    SCORED = 0
    OMITTED = 1
    EMPTY = 2
    UNGRADED = 3
    INVALID = 4
    NOT_IN_FILE = 5


type CellStatuses = NDArray[np.int8]
"""Records × items of `CellStatus`."""


@dataclass(frozen=True)
class CellCounts:
    """The distinct cells of one item, and the number of records that hold each."""

    values: list[str]
    counts: Integers

    @cached_property
    def answers(self) -> list[tuple[str, int]]:
        """Each value that some record holds and that is not empty or omitted, with its count."""
        pairs = zip(self.values, self.counts.tolist(), strict=True)
        return [(value, count) for value, count in pairs if count and value and not is_omitted(value)]

    def compute_share(self, pattern: str) -> float:
        """Return the fraction of the answers that `pattern` matches."""
        matched = sum(count for value, count in self.answers if re.fullmatch(pattern, value))
        return matched / max(sum(count for _, count in self.answers), 1)

    @cached_property
    def has_letters(self) -> bool:
        return self.compute_share(r"[+-]?[A-Ka-kTt]|\+|[A-Ka-k]([ ,;]+[A-Ka-k])+|[A-K]{2,5}") > 0.5


@dataclass
class ItemScoring:
    """How one item is scored. Each array has an entry for each distinct cell."""

    statuses: NDArray[np.int8]
    scores: Floats
    """0 unless the status is `SCORED`."""
    max_score: float
    options: NDArray[np.uint8] | None = None
    key: str = ""
    is_multiple_choice: bool = False
    is_worth_stated: bool = False
    """Whether `max_score` was given, in the cells or elsewhere, and not inferred."""


def normalize_cell(text: str, missing: set[str]) -> str:
    """Return the canonical spelling of `text`, which is "" for a null or one of the `missing` codes."""
    text = unicodedata.normalize("NFKC", text) if re.search("[０-９Ａ-Ｚ]", text) else text
    number = parse_integer(text)
    text = text.removeprefix("'") if number is None else str(number)
    return "" if is_null(text) or text.casefold() in missing or text.casefold() in _ABSENT_VALUES else text


def is_omitted(text: str) -> bool:
    return text.casefold() in _OMITTED_VALUES


def parse_score(text: str) -> tuple[float, float | None]:
    """Return the score in `text` (NaN if it is none) and any worth that it states: `0.5 / 1` or `50%`."""
    if (number := _SCORE_WORDS.get(text.casefold(), parse_number(text))) is not None:
        return number, None
    if text.endswith("%") and (percent := parse_number(text[:-1].strip())) is not None:
        return percent / 100, 1.0
    earned, _, possible = text.replace(" out of ", "/").replace(" of ", "/").partition("/")
    score, max_score = parse_number(earned.strip()), parse_number(possible.strip())
    return (np.nan if score is None or max_score is None else score), max_score


def score_points(counts: CellCounts, max_score: float, max_outliers: int, is_trusted: bool) -> ItemScoring:
    """Score cells that hold points.

    Args:
        counts: The item's cells.
        max_score: The item's worth, or 0 to take it from the cells.
        max_outliers: An inferred worth above 1 must be earned by more records than this.
        is_trusted: Whether a quiz system wrote the cells, so that every number is a score.
    """
    parsed = [parse_score(value) for value in counts.values]
    scores = np.array([score for score, _ in parsed], dtype=float)
    statuses = _classify_cells(counts)
    statuses[[bool(_UNGRADED.fullmatch(value)) for value in counts.values]] = CellStatus.UNGRADED
    stated = np.array([worth or np.nan for _, worth in parsed], dtype=float)
    if (has_worth := ~np.isnan(stated) & (counts.counts > 0)).any():
        max_score = float(stated[has_worth][counts.counts[has_worth].argmax()])
        scores[~np.isnan(stated) & (stated != max_score)] = np.nan
    is_worth_stated = bool(max_score)
    if is_worth_stated:
        scores[[_SCORE_WORDS.get(value.casefold()) == 1 for value in counts.values]] = max_score
    else:
        is_seen = (
            (statuses == CellStatus.SCORED) & (counts.counts > 0) & (scores > 0) & (scores <= MAX_ITEM_SCORE)
        )
        if is_trusted:
            max_score = float(scores[is_seen].max()) if is_seen.any() else 0.0
        else:
            max_score = _infer_max_score(scores[is_seen], counts.counts[is_seen], max_outliers)
    upper = max_score or 1
    is_valid = np.abs(scores) <= MAX_ITEM_SCORE if is_trusted else (scores >= 0) & (scores <= upper)
    statuses[(statuses == CellStatus.SCORED) & ~(is_valid & (upper <= MAX_ITEM_SCORE))] = CellStatus.INVALID
    return ItemScoring(
        statuses,
        np.where(statuses == CellStatus.SCORED, scores, 0.0),
        max_score,
        is_worth_stated=is_worth_stated,
    )


def _infer_max_score(scores: Floats, counts: Integers, max_outliers: int) -> float:
    """Return the highest of the positive `scores` that is not a typing error or a code, or 0 if none is."""
    seen = set(scores.tolist())
    for score in sorted(seen, reverse=True):
        is_frequent = score <= 1 or counts[scores > np.ceil(score) - 1].sum() > max_outliers
        has_lower_scores = score <= MAX_POINTS and seen >= set(range(1, int(np.ceil(score))))
        # An all-or-nothing item has 0 and its worth, and perhaps half of that. A code comes beside a 1.
        is_weighted = seen <= {score, score / 2} or _has_even_levels(seen, score)
        is_weighted &= f"{score:g}" not in MISSING_VALUE_CODES
        if is_frequent and (score <= TYPICAL_MAX_POINTS or has_lower_scores or is_weighted):
            return score
    return 0.0


def _has_even_levels(scores: set[float], max_score: float) -> bool:
    """Return whether `scores` are three or more of the thirds, quarters or fifths of `max_score`, none 1."""
    levels = np.outer((3, 4, 5), np.array(list(scores)) / max_score)
    is_even = (np.abs(levels - levels.round()) < 0.01).all(axis=1).any()
    return bool(is_even) and len(scores) > 2 and 1 not in scores and max(scores) == max_score


def score_options(counts: CellCounts, key: str, max_score: float) -> ItemScoring:
    """Score cells that hold answers against `key`. Without a key, `+A` marks A as right."""
    is_worth_stated, max_score = bool(max_score), max_score or 1
    marked = {
        normalize_option(value) for value, _ in counts.answers if value.startswith("+") and len(value) > 1
    }
    accepted = parse_key(key) if key else marked
    is_lettered = all(LETTERS.fullmatch(answer) for answer in accepted)
    is_numbered = not is_lettered and accepted <= set("12345") and counts.compute_share("[1-5]") > 0.7
    statuses, scores = _classify_cells(counts), np.zeros(len(counts.values))
    options = np.where(statuses == CellStatus.OMITTED, LEFT_BLANK, NO_OPTION).astype(np.uint8)
    for index in np.flatnonzero(statuses == CellStatus.SCORED).tolist():
        value = counts.values[index]
        option = normalize_option(value)
        if value == "+" or is_accepted(value, accepted) or (not key and value.startswith("+")):
            scores[index] = max_score
            option = option or (min(accepted) if len(accepted) == 1 else "")
        elif (is_lettered and not LETTERS.fullmatch(option)) or (
            is_numbered and value in MISSING_VALUE_CODES and value != "7"
        ):
            statuses[index] = CellStatus.INVALID
        if (is_lettered or is_numbered) and len(option) == 1 and option.isascii() and option.isalnum():
            options[index] = ord(option)
    is_single = (is_lettered or is_numbered) and all(len(answer) == 1 for answer in accepted)
    return ItemScoring(
        statuses, scores, max_score, options, key or "|".join(sorted(accepted)), is_single, is_worth_stated
    )


def _classify_cells(counts: CellCounts) -> NDArray[np.int8]:
    statuses = [
        CellStatus.EMPTY if not value else CellStatus.OMITTED if is_omitted(value) else CellStatus.SCORED
        for value in counts.values
    ]
    return np.array(statuses, dtype=np.int8)
