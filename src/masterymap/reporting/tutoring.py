"""Who is owed tutoring under Texas House Bill 1416, and groups of students who share a need."""

import math
from collections import defaultdict
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from masterymap.reporting.people import ReportStudent

# Texas Education Code 28.0211(a-4), as amended by House Bill 1416 (88th Legislature).
MAX_TUTORING_GROUP_SIZE = 4


class TutoringGroup(NamedTuple):
    number: int
    skill: int | None
    """The next skill that its students share, or None for a group by level or for general review."""
    band: int | None
    students: list[ReportStudent]


def is_owed_tutoring(state_level: str | None) -> bool:
    """Return whether `state_level`, on STAAR grades 3-8 or an end of course, is below Approaches."""
    return state_level == "did_not_meet"


def build_tutoring_groups(students: list[ReportStudent], by_skill: bool) -> list[TutoringGroup]:
    """Split students who share a need into even groups of near ability.

    Args:
        students: A school's or a class's students.
        by_skill: The need is the next skill, and otherwise the band. A student below the state's
            Approaches level has a group even without a next skill.
    """
    by_need: dict[int | None, list[ReportStudent]] = defaultdict(list)
    for student in sorted(students, key=attrgetter("ability")):
        if not by_skill:
            by_need[student.band].append(student)
        elif student.next_skill is not None or is_owed_tutoring(student.state_level):
            by_need[student.next_skill].append(student)
    groups: list[TutoringGroup] = []
    for need in sorted(by_need, key=lambda need: (need is None, need)):
        members = by_need[need]
        skill, band = (need, None) if by_skill else (None, need)
        group_count = math.ceil(len(members) / MAX_TUTORING_GROUP_SIZE)
        for index in range(group_count):
            own = members[index * len(members) // group_count : (index + 1) * len(members) // group_count]
            groups.append(TutoringGroup(len(groups) + 1, skill, band, own))
    return groups
