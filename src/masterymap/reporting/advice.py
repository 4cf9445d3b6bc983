"""What a class or a school might teach next: the skill to reteach, and the most missed questions."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from masterymap.reporting.rates import RateRow
from masterymap.reporting.results import AssessmentResults
from masterymap.reporting.skills import SkillText

_NO_RETEACH_RATE = 0.8  # With this share showing every skill, tutoring serves better than reteaching.
_PREREQUISITE_RATE = 0.5
_MIN_PRESENTED_COUNT = 5


class ReteachAdvice(NamedTuple):
    skill: SkillText
    leads_to: SkillText | None
    """The skill with the lowest rate, where `skill` is a prerequisite of it that most students lack."""
    as_low: list[SkillText]
    """Skills whose intervals overlap its own."""
    secure: bool
    """Every rate is at least `_NO_RETEACH_RATE`."""


class MissedItem(NamedTuple):
    item: int
    student_count: int
    share: float
    """Of the points possible."""
    option: str | None
    """The most common wrong option, where one stands out."""
    option_count: int
    blank_count: int


def choose_reteach_skill(row: RateRow, skills: list[SkillText]) -> ReteachAdvice | None:
    """Return the skill with the lowest rate in `row`, or a prerequisite of it; None without any rate."""
    rates = {skill.index: rate for skill in skills if (rate := row[skill.index])}
    if not rates:
        return None
    first = lowest = min(rates, key=lambda index: rates[index].rate)
    while lacking := [
        index for index in skills[first].needs if index in rates and rates[index].rate < _PREREQUISITE_RATE
    ]:
        first = min(lacking, key=lambda index: rates[index].rate)
    as_low = [
        skills[index]
        for index, rate in sorted(rates.items(), key=lambda pair: pair[1].rate)
        if index not in (first, lowest) and rate.overlaps(rates[first])
    ]
    leads_to = None if first == lowest else skills[lowest]
    return ReteachAdvice(skills[first], leads_to, as_low, rates[lowest].rate >= _NO_RETEACH_RATE)


class ItemStatistics:
    """Counts of each way of answering, for any set of students."""

    def __init__(self, results: AssessmentResults) -> None:
        self._codes = results.answers.codes
        kinds = [kind for kind in results.answers.kinds if kind]
        self._items = results.items.index.get_indexer([kind.item for kind in kinds])
        self._shares = np.array([kind.points / (kind.possible or 1) for kind in kinds])
        self._is_blank = ~results.answers.answered[1:]
        self._options: dict[int, list[tuple[int, str]]] = defaultdict(list)
        for index, kind in enumerate(kinds):
            if kind.option:
                self._options[self._items[index]].append((index, kind.option))

    def list_most_missed(self, rows: np.ndarray | list[int], limit: int) -> list[MissedItem]:
        """Return the `limit` items with the lowest share of points among the students at `rows`."""
        counts = np.bincount(self._codes[rows].ravel(), minlength=len(self._items) + 1)[1:]
        presented = np.bincount(self._items, counts)
        blanks = np.bincount(self._items, counts * self._is_blank)
        shares = np.bincount(self._items, counts * self._shares) / np.maximum(presented, 1)
        # With several forms, a question that only a student or two saw would head the list by chance.
        listed = np.flatnonzero(
            (presented >= np.clip(presented.max(), 1, _MIN_PRESENTED_COUNT)) & (shares < 1)
        )
        missed = []
        for item in listed[np.argsort(shares[listed], kind="stable")][:limit].tolist():
            wrong = [(int(counts[kind]), option) for kind, option in self._options[item]]
            most = max(wrong)[0] if wrong else 0
            option = " and ".join(option for count, option in wrong if count == most) if most > 1 else None
            missed.append(
                MissedItem(item, int(presented[item]), float(shares[item]), option, most, int(blanks[item]))
            )
        return missed
