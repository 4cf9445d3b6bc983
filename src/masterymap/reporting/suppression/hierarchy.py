"""Suppression of nested units: schools in districts in one total.

The published units split the students into blocks: each unit's students minus those of the published units
inside it. Every linear combination of published figures is constant on each block, and each block's figure
is such a combination. So the units are safe exactly when every block, less the students that one reader
already knows, is empty or holds `min_group` students.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

# Hiding whole districts to keep the total is worthwhile only while they hold at most this share of it.
_MAX_COMPLEMENT_SHARE = 0.1


@dataclass(frozen=True)
class UnitVisibility:
    """True for each unit that is published."""

    schools: np.ndarray
    districts: np.ndarray
    total: bool


def suppress_units(counts: np.ndarray, school_districts: np.ndarray, min_group: int) -> UnitVisibility:
    """Choose the units to publish, for readers who know every student of one school or one district.

    Args:
        counts: The number of students in each school.
        school_districts: Each school's district index.
        min_group: The smallest number of students that a figure may describe.
    """
    schools = counts >= min_group
    district_counts = np.bincount(school_districts, counts).astype(int)
    districts = district_counts >= min_group
    for district in np.unique(school_districts[(counts > 0) & ~schools]):
        members = np.flatnonzero((school_districts == district) & (counts > 0))
        complements = _choose_complementary_schools(counts[members], min_group)
        if complements is None:
            districts[district] = False
        else:
            schools[members[complements]] = False

    # The total's block holds the hidden schools of hidden districts. A district's office knows its share.
    remainder = np.bincount(school_districts, counts * ~schools).astype(int) * ~districts
    block = Counter({int(district): int(remainder[district]) for district in np.flatnonzero(remainder)})
    extra_schools, extra_districts = schools.copy(), districts.copy()
    budget = _MAX_COMPLEMENT_SHARE * counts.sum()
    candidates = iter(np.argsort(district_counts, kind="stable").tolist())
    while not _is_block_safe(list(block.values()), min_group):
        district = next((d for d in candidates if districts[d]), None)
        if district is None or (budget := budget - district_counts[district]) < 0:
            return UnitVisibility(schools, districts, total=False)
        members = np.flatnonzero((school_districts == district) & (counts > 0))
        if schools[members].all():
            extra_schools[members[counts[members].argmin()]] = False
        extra_districts[district] = False
        block[district] = int(counts[members][~extra_schools[members]].sum())
    return UnitVisibility(extra_schools, extra_districts, total=bool(counts.sum() >= min_group))


def _choose_complementary_schools(counts: np.ndarray, min_group: int) -> np.ndarray | None:
    """Return the fewest of a district's smallest schools that make a safe block, or None if none do."""
    order = np.argsort(counts, kind="stable")
    for size in range(np.count_nonzero(counts < min_group), len(counts) + 1):
        if _is_block_safe(counts[order[:size]].tolist(), min_group):
            return order[:size]
    return None


def _is_block_safe(part_counts: list[int], min_group: int) -> bool:
    """Return whether a block stays at `min_group` students for a reader who knows any one of its parts."""
    return not part_counts or sum(part_counts) - max(part_counts) >= min_group
