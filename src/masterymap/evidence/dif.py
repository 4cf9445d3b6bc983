"""Differential item functioning: Mantel-Haenszel on the ETS delta scale, with a purified matching score."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from masterymap.evidence.findings import (
    FAMILYWISE_ERROR_RATE,
    NotComputableError,
    adjust_holm,
    compute_two_sided_p,
)
from masterymap.evidence.rest_scores import assign_quantile_bins, center_points
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Booleans, Floats, Integers, Points, find_forms
from masterymap.schemas.evidence import DifAnalysis, DifComparison, DifFlag, GroupContrast

_DELTA_SCALE = -2.35
_CLASS_B_DELTA, _CLASS_C_DELTA = 1.0, 1.5
_MIN_STUDENTS_PER_FORM = 50
_SCORE_BIN_COUNT = 30


class _ScoreMatcher:
    """Stratifies students by form and total score, or by score bins where forms are too many."""

    def __init__(self, points: Points) -> None:
        forms, self._form_index = find_forms(points >= 0)
        self._by_form = len(forms) <= max(len(points) // _MIN_STUDENTS_PER_FORM, 1)
        self._scores = np.maximum(points, 0) if self._by_form else center_points(points)
        self._presented = points >= 0

    def assign_strata(self, anchors: Booleans) -> Integers:
        """Each student's stratum by their score on the items `anchors`."""
        total = self._scores[:, anchors].sum(axis=1)
        if self._by_form:
            return self._form_index * (int(total.max()) + 1) + total.astype(np.int64)
        item_counts = np.maximum(self._presented[:, anchors].sum(axis=1), 1)
        return assign_quantile_bins(total / item_counts, _SCORE_BIN_COUNT)


class _DifTests(NamedTuple):
    """Items × groups, NaN where a group is too small. Group 0, the reference, is never tested."""

    delta: Floats
    z: Floats

    @property
    def adjusted_p(self) -> Floats:
        return adjust_holm(compute_two_sided_p(self.z))

    @property
    def flagged(self) -> Booleans:
        return (self.adjusted_p < FAMILYWISE_ERROR_RATE) & (np.abs(self.delta) >= _CLASS_B_DELTA)


def detect_dif(
    design: AssessmentDesign, points: Points, groups: pd.DataFrame, min_students: int
) -> DifAnalysis:
    """Each group of each column of `groups` against that column's largest group.

    `groups` has the rows of `points`. An item is tested where `min_students` of both groups saw it.
    """
    if groups.columns.empty:
        raise NotComputableError("The students' records hold no groups, such as sex or English learner.")
    matcher = _ScoreMatcher(points)
    contrasts, tests, untested_counts = [], [], {}
    for variable in groups:
        values = groups[variable].astype("string").replace("", pd.NA)
        sizes = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        testable = sizes[sizes >= min_students]
        untested_counts[variable] = len(sizes) - (len(testable) if len(testable) > 1 else 0)
        if len(testable) > 1:
            tests.append(
                _test_with_purification(points, testable.index.get_indexer(values), matcher, min_students)
            )
            contrasts += [
                GroupContrast(variable=variable, group=group, reference=testable.index[0], students=size)
                for group, size in testable.items()
            ]
    if not any(np.isfinite(test.z).any() for test in tests):
        raise NotComputableError(f"No item was answered by {min_students} students in each of two groups.")
    combined = _DifTests(np.hstack([test.delta for test in tests]), np.hstack([test.z for test in tests]))
    return DifAnalysis(
        comparisons=_list_comparisons(design, contrasts, combined),
        flags=_list_flags(design, contrasts, combined),
        untested_groups=untested_counts,
        fewest=min_students,
    )


def _list_comparisons(
    design: AssessmentDesign, contrasts: list[GroupContrast], tests: _DifTests
) -> list[DifComparison]:
    columns = zip(contrasts, tests.delta.T, np.isfinite(tests.z).T, tests.flagged.T, strict=True)
    return [
        DifComparison(
            **dict(contrast),
            delta={design.items[item]: delta[item] for item in np.flatnonzero(tested)},
            flagged=flagged.sum(),
        )
        for contrast, delta, tested, flagged in columns
        if tested.any()
    ]


def _list_flags(design: AssessmentDesign, contrasts: list[GroupContrast], tests: _DifTests) -> list[DifFlag]:
    """In descending order of absolute delta."""
    size, adjusted_p = np.abs(tests.delta), tests.adjusted_p
    # ETS's class C is also significantly above class B's bound. The standard error here is delta / z.
    is_class_c = (size >= _CLASS_C_DELTA) & (np.abs(tests.z) * (1 - _CLASS_B_DELTA / size) > 1.645)
    flags = [
        DifFlag(
            **dict(contrasts[column]),
            item_id=design.items[item],
            delta=tests.delta[item, column],
            p=adjusted_p[item, column],
            ets_class="C" if is_class_c[item, column] else "B",
        )
        for item, column in np.argwhere(tests.flagged)
    ]
    return sorted(flags, key=lambda flag: -abs(flag.delta))


def _test_with_purification(
    points: Points, group: Integers, matcher: _ScoreMatcher, min_students: int
) -> _DifTests:
    """Test twice, the second time matching without the items that the first flagged: they bias the score."""
    first = _test_items(points, group, matcher, np.ones(points.shape[1], dtype=bool), min_students)
    anchors = np.count_nonzero(first.flagged, axis=1) == 0
    if anchors.all() or anchors.mean() < 0.5:
        return first
    return _test_items(points, group, matcher, anchors, min_students)


def _test_items(
    points: Points, group: Integers, matcher: _ScoreMatcher, anchors: Booleans, min_students: int
) -> _DifTests:
    group_count, anchor_strata = int(group.max()) + 1, matcher.assign_strata(anchors)
    delta, z = np.full((2, len(anchors), group_count), np.nan)
    for item, earned in enumerate(points.T):
        # The studied item always counts toward its own matching score.
        with_item = anchors | (np.arange(len(anchors)) == item)
        stratum = anchor_strata if anchors[item] else matcher.assign_strata(with_item)
        rows = (earned >= 0) & (group >= 0)
        shape = group_count, int(stratum.max()) + 1, max(int(earned.max()), 1) + 1
        flat_index = (group[rows] * shape[1] + stratum[rows]) * shape[2] + earned[rows]
        counts = np.bincount(flat_index, minlength=math.prod(shape)).reshape(shape).astype(float)
        for focal in range(1, group_count):
            if min(counts[0].sum(), counts[focal].sum()) >= min_students:
                delta[item, focal], z[item, focal] = compute_mantel_haenszel(counts[0], counts[focal])
    return _DifTests(delta, z)


def compute_mantel_haenszel(reference: Floats, focal: Floats) -> tuple[float, float]:
    """Delta and z from each group's counts, strata × points. Both are negative where `focal` does worse.

    With more than one point these are the Liu-Agresti cumulative odds ratio and Mantel's test.
    """
    shared = (reference.sum(axis=1) > 0) & (focal.sum(axis=1) > 0)
    reference, focal = reference[shared], focal[shared]
    n_reference, n_focal = reference.sum(axis=1), focal.sum(axis=1)
    n, score = n_reference + n_focal, np.arange(focal.shape[1])
    mean = (reference + focal) @ score / n
    variance = (n_reference * n_focal / (n - 1)) @ ((reference + focal) @ score**2 / n - mean**2)
    if variance <= 1e-9:
        return np.nan, np.nan
    low_reference, low_focal = reference.cumsum(axis=1)[:, :-1], focal.cumsum(axis=1)[:, :-1]
    numerator = ((n_reference[:, None] - low_reference) * low_focal / n[:, None]).sum()
    denominator = (low_reference * (n_focal[:, None] - low_focal) / n[:, None]).sum()
    correction = 0.0 if numerator and denominator else 0.5  # keeps the odds ratio finite
    z = (focal @ score - n_focal * mean).sum() / np.sqrt(variance)
    return _DELTA_SCALE * np.log((numerator + correction) / (denominator + correction)), float(z)
