"""One set of published cells for every page that is seen outside a school."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from masterymap.reporting.results import factorize_texts
from masterymap.reporting.suppression.hierarchy import UnitVisibility, suppress_units
lazy from masterymap.reporting.suppression.certificate import select_safe_cells

type CellKey = tuple[str, ...]
"""A level of the rates file, then its key columns: `("school", "101")`, `("group", "sex", "Female")`."""
type PublishedCells = frozenset[CellKey]


class DisclosureControl:
    """Chooses cells so that no linear combination of them isolates fewer than `min_group` students.

    That holds for a reader who has every published cell, and who also knows every student of any one school
    or any one district. A subset of a result is as safe, so `a & b` is one pattern for two measures.
    """

    def __init__(self, students: pd.DataFrame, variables: Sequence[str], min_group: int) -> None:
        """
        Args:
            students: A row per student, with `school_id`, `district_id` and the columns in `variables`.
            variables: The columns that hold demographic groups.
            min_group: The smallest number of students that a figure may describe.
        """
        self._students, self._variables, self.min_group = students, variables, min_group
        self._schools, self._school_ids = factorize_texts(students["school_id"])
        first_rows = np.unique(self._schools, return_index=True)[1]
        self._school_districts, self._district_ids = factorize_texts(students["district_id"].iloc[first_rows])
        self._unit_cache: dict[bytes, tuple[UnitVisibility, PublishedCells]] = {}
        self._group_cache: dict[bytes, PublishedCells] = {}

    @property
    def district_count(self) -> int:
        return len(self._district_ids)

    def count_students(self, *unit: str) -> int:
        """Return the size of `unit`, the key of a school, a district or the total. It is not for printing."""
        return self._unit_counts.get(unit, 0)

    def select_units(self, counted: np.ndarray) -> PublishedCells:
        """Return the schools, districts and total to publish.

        Args:
            counted: True for each student that the figure is computed from.
        """
        return self._suppress_units(counted)[1]

    def select_groups(self, counted: np.ndarray) -> PublishedCells:
        """Return the cells of `select_units`, and the groups to publish overall and in each district.

        Args:
            counted: True for each student that the figure is computed from.
        """
        key = np.packbits(counted).tobytes()
        if key not in self._group_cache:
            visibility, units = self._suppress_units(counted)
            self._group_cache[key] = units.union(self._list_safe_groups(counted, visibility))
        return self._group_cache[key]

    def _suppress_units(self, counted: np.ndarray) -> tuple[UnitVisibility, PublishedCells]:
        counts = np.bincount(self._schools[counted], minlength=len(self._school_ids))
        key = counts.tobytes()
        if key not in self._unit_cache:
            visibility = suppress_units(counts, self._school_districts, self.min_group)
            cells: list[CellKey] = [("all",)] if visibility.total else []
            cells += [("school", school) for school in self._school_ids[visibility.schools]]
            cells += [("district", district) for district in self._district_ids[visibility.districts]]
            self._unit_cache[key] = visibility, frozenset(cells)
        return self._unit_cache[key]

    @cached_property
    def _unit_counts(self) -> dict[CellKey, int]:
        schools = np.bincount(self._schools)
        districts = np.bincount(self._school_districts, schools).astype(int)
        counts: dict[CellKey, int] = {("all",): len(self._schools)}
        for level, ids, sizes in (
            ("school", self._school_ids, schools),
            ("district", self._district_ids, districts),
        ):
            counts |= {(level, unit): size for unit, size in zip(ids, sizes.tolist(), strict=True)}
        return counts

    @cached_property
    def _groups(self) -> tuple[list[CellKey], np.ndarray]:
        """Each group's variable and value, and the students-by-groups indicator matrix."""
        labels: list[CellKey] = []
        columns = []
        for variable in self._variables:
            codes, values = factorize_texts(self._students[variable])
            for code, value in enumerate(values):
                if value:
                    labels.append((variable, value))
                    columns.append(codes == code)
        return labels, np.array(columns, np.int8).reshape(len(labels), len(self._schools)).T.copy()

    def _list_safe_groups(self, counted: np.ndarray, visibility: UnitVisibility) -> list[CellKey]:
        labels, membership = self._groups
        if not labels:
            return []
        rows = np.flatnonzero(counted)
        schools, membership = self._schools[rows], membership[rows]
        districts = self._school_districts[schools]
        outer_blocks = np.where(visibility.districts[districts], -2 - districts, -1)
        blocks = np.where(visibility.schools[schools], schools, outer_blocks)

        cells: list[CellKey] = []
        in_district = np.zeros((len(self._district_ids), len(labels)), bool)
        for district, own in pd.Series(districts).groupby(districts).indices.items():
            if visibility.districts[district]:
                in_district[district] = self._select_cells(membership[own], blocks[own], schools[None, own])
                published = np.flatnonzero(in_district[district])
                cells += [("district_group", self._district_ids[district], *labels[i]) for i in published]
        if not visibility.total:
            return cells

        # A group that no district withholds is the sum of published cells. The others need a certificate
        # whose pairs agree on their district's published cells, so that those cancel in any combination.
        covered = membership * in_district[districts]
        overall = (covered == membership).all(axis=0) & membership.any(axis=0)
        if len(self._district_ids) > 1:
            readers = np.stack([schools, districts])
            overall |= self._select_cells(membership * ~overall, blocks, readers, covered)
        return cells + [("group", *labels[index]) for index in np.flatnonzero(overall)]

    def _select_cells(
        self,
        membership: np.ndarray,
        blocks: np.ndarray,
        readers: np.ndarray,
        covered: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return True for each column of `membership` to publish. Larger groups are considered first."""
        counts = membership.sum(axis=0, dtype=np.int64)
        candidates = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= self.min_group)]
        selected = np.zeros(len(counts), bool)
        if len(candidates):
            membership = membership[:, candidates]
            keys = [blocks] if covered is None else [*np.packbits(covered, axis=1).T, blocks]
            # Students of common groups come first, which saves the rare ones for the later sets.
            order = np.lexsort([np.einsum("ij,j->i", membership, 1 / counts[candidates]), *keys])
            pairing_blocks = np.cumsum(np.any([np.diff(key[order], prepend=0) != 0 for key in keys], axis=0))
            selected[candidates] = select_safe_cells(
                np.ascontiguousarray(membership[order], np.int8),
                blocks[order],
                pairing_blocks,
                np.ascontiguousarray(readers[:, order]),
                self.min_group,
            )
        return selected
