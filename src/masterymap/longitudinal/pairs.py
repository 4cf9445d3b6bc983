"""Which earlier assessment each student's result is compared with."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from masterymap.longitudinal.timeline import TimelineEntry

NO_PREVIOUS = -1


class AssessmentPair(NamedTuple):
    earlier: TimelineEntry
    later: TimelineEntry
    students: np.ndarray
    """The indices of the students for whom `earlier` directly precedes `later`."""


def list_compared_pairs(
    timeline: Sequence[TimelineEntry], students: Mapping[str, np.ndarray], state_tests: Collection[str]
) -> list[AssessmentPair]:
    """Return the comparisons to report, ordered by the later assessment and then by the earlier.

    A result is compared with the student's previous one on the same scale, and a state test with the
    previous state test. Where there is neither, it is paired with the previous result, so that pages can say
    why skills are not compared.

    Args:
        timeline: The assessments, oldest first.
        students: By assessment name, the indices of the students who have a result.
        state_tests: The names of the assessments that have the state's levels.
    """
    scales = {entry.name: entry.scale.calibration_ids or entry.name for entry in timeline}
    pairs = list(find_consecutive_pairs(timeline, students, scales))
    state_tracks = {entry.name: entry.name in state_tests or entry.name for entry in timeline}
    pairs += [
        pair
        for pair in find_consecutive_pairs(timeline, students, state_tracks)
        if scales[pair.earlier.name] != scales[pair.later.name]
    ]
    for pair in list(find_consecutive_pairs(timeline, students, dict.fromkeys(students))):
        paired = [other.students for other in pairs if other.later is pair.later]
        remaining = np.setdiff1d(pair.students, np.concatenate([pair.students[:0], *paired]))
        if len(remaining):
            pairs.append(pair._replace(students=remaining))
    order = {entry.name: index for index, entry in enumerate(timeline)}
    return sorted(pairs, key=lambda pair: (order[pair.later.name], order[pair.earlier.name]))


def find_consecutive_pairs(
    timeline: Sequence[TimelineEntry], students: Mapping[str, np.ndarray], tracks: Mapping[str, Hashable]
) -> Iterator[AssessmentPair]:
    """Yield the pairs of assessments that are consecutive for some student, within a series and a track.

    Args:
        timeline: The assessments, oldest first.
        students: By assessment name, the indices of the students who have a result.
        tracks: By assessment name, a key such as its scale. Assessments of other tracks are skipped.
    """
    student_count = 1 + max((indices.max(initial=0) for indices in students.values()), default=0)
    members: dict[Hashable, list[TimelineEntry]] = {}
    for entry in timeline:
        members.setdefault((entry.series, tracks[entry.name]), []).append(entry)
    for entries in members.values():
        previous = np.full(student_count, NO_PREVIOUS)
        for _, step_members in groupby(enumerate(entries), lambda member: member[1].step):
            simultaneous = list(step_members)
            for _, later in simultaneous:
                indices = students[later.name]
                for index in np.setdiff1d(previous[indices], [NO_PREVIOUS]):
                    yield AssessmentPair(entries[index], later, indices[previous[indices] == index])
            for index, entry in simultaneous:
                previous[students[entry.name]] = index
