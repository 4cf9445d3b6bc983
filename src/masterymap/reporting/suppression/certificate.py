"""A proof that overlapping group cells isolate no small set of students.

A linear combination of published cells gives each student a weight. It discloses if the weight is nonzero
for some students, but fewer than `min_group`. Finding the sparsest combination is NP-hard, so this module
builds a sufficient certificate: `min_group` disjoint sets of students, each of whose within-block
differences in cell membership span those of all the students. A combination that varies within a block
then varies within every set, so it weights at least one student of each. A combination that does not vary
within blocks is one of units alone, and `hierarchy` has made those safe.
"""

import numpy as np

from masterymap.numerics.jit import njit_kernel

_TOLERANCE = 1e-9


@njit_kernel
def select_safe_cells(
    membership: np.ndarray,
    blocks: np.ndarray,
    pairing_blocks: np.ndarray,
    readers: np.ndarray,
    min_group: int,
) -> np.ndarray:
    """Accept each cell in turn if the certificate holds for it together with those accepted before it.

    Args:
        membership: Students by cells, 1 where the student is in the cell. Cells are in order of priority.
        blocks: Each student's block of units. The rows are sorted by it.
        pairing_blocks: A refinement of `blocks`, also sorted, within which the certificate pairs students.
        readers: Levels by students: the index of the reader at each level who knows the student.
        min_group: The smallest number of students that a figure may describe.
    """
    cell_count = membership.shape[1]
    if _is_safe(membership, np.arange(cell_count), blocks, pairing_blocks, readers, min_group):
        return np.ones(cell_count, np.bool_)
    accepted = np.zeros(cell_count, np.bool_)
    for cell in range(cell_count):
        accepted[cell] = True
        cells = np.flatnonzero(accepted)
        accepted[cell] = _is_safe(membership, cells, blocks, pairing_blocks, readers, min_group)
    return accepted


@njit_kernel
def _is_safe(
    membership: np.ndarray,
    cells: np.ndarray,
    blocks: np.ndarray,
    pairing_blocks: np.ndarray,
    readers: np.ndarray,
    min_group: int,
) -> bool:
    """Return whether the certificate exists for a reader who knows nobody, and for each of `readers`."""
    nobody = np.zeros(len(blocks), np.bool_)
    rank = _take_spanning_set(membership, cells, blocks, nobody.copy(), len(cells))
    used = nobody.copy()
    if not _take_disjoint_sets(membership, cells, pairing_blocks, used, rank, min_group):
        return False
    for level in range(len(readers)):
        # The certificate above stands for a reader who knows none of its students.
        checked = np.zeros(readers[level].max() + 1, np.bool_)
        for reader in readers[level][used]:
            if checked[reader]:
                continue
            checked[reader] = True
            known = readers[level] == reader
            if _take_disjoint_sets(membership, cells, pairing_blocks, known.copy(), rank, min_group):
                continue
            # A cell that lies wholly among the reader's own students tells that reader nothing.
            lower_rank = _take_spanning_set(membership, cells, blocks, known.copy(), rank)
            if not _take_disjoint_sets(membership, cells, pairing_blocks, known, lower_rank, min_group):
                return False
    return True


@njit_kernel
def _take_disjoint_sets(
    membership: np.ndarray, cells: np.ndarray, blocks: np.ndarray, used: np.ndarray, rank: int, count: int
) -> bool:
    """Return whether `count` disjoint sets of unused students each reach `rank`, and mark them in `used`."""
    for _ in range(count):  # noqa: SIM110 (Numba does not compile generator expressions)
        if _take_spanning_set(membership, cells, blocks, used, rank) < rank:
            return False
    return True


@njit_kernel
def _take_spanning_set(
    membership: np.ndarray, cells: np.ndarray, blocks: np.ndarray, used: np.ndarray, max_rank: int
) -> int:
    """Mark in `used` a set of students with independent within-block differences, and return their rank."""
    size = len(cells)
    # The rows of `complement` span the directions that the differences so far leave out.
    complement = np.zeros((size, size))
    for index in range(size):
        complement[index, index] = 1.0
    products = np.zeros(size)
    remaining, anchor = size, -1
    for student in range(len(blocks)):
        if size - remaining == max_rank:
            break
        if used[student]:
            continue
        if anchor < 0 or blocks[anchor] != blocks[student]:
            anchor = student
            continue
        products[:remaining] = 0.0
        for index in range(size):
            difference = membership[student, cells[index]] - membership[anchor, cells[index]]
            if difference:
                for row in range(remaining):
                    products[row] += difference * complement[row, index]
        pivot = 0
        for row in range(remaining):
            if abs(products[row]) > abs(products[pivot]):
                pivot = row
        if abs(products[pivot]) > _TOLERANCE:
            remaining -= 1
            for index in range(size):
                pivot_value = complement[pivot, index] / products[pivot]
                for row in range(remaining + 1):
                    complement[row, index] -= products[row] * pivot_value
                complement[pivot, index] = complement[remaining, index]
            used[student] = used[anchor] = True
    return size - remaining
