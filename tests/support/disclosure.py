"""A brute-force audit of published cells: the reference implementation for small-cell suppression."""

from itertools import combinations

import numpy as np
from scipy.linalg import orth


def build_indicator(students, cell):
    """Return 1 for each student in `cell`, a key such as `("district_group", "1", "sex", "Female")`."""
    level, *key = cell
    inside = np.ones(len(students), bool)
    if level not in ("all", "group"):
        inside &= (students[level.removesuffix("_group") + "_id"] == key[0]).to_numpy()
    if level.endswith("group"):
        inside &= (students[key[-2]] == key[-1]).to_numpy()
    return inside.astype(float)


def list_readers(students):
    """Return the students whom each reader knows: nobody, one school, or one district."""
    units = [("school", s) for s in students["school_id"].unique()]
    units += [("district", d) for d in students["district_id"].unique()]
    return [np.zeros(len(students), bool), *(build_indicator(students, unit) > 0 for unit in units)]


def find_disclosure(matrix, min_group):
    """Return fewer than `min_group` columns outside which a nonzero combination of the rows is 0, or None.

    Such a combination exists exactly where the row space's projection, restricted to those columns, has an
    eigenvalue of 1. Students with equal columns get equal weights, so they are taken together.
    """
    if not matrix.any():
        return None
    basis = orth(matrix.T.astype(float))
    projection = basis @ basis.T
    _, labels, counts = np.unique(matrix.T, axis=0, return_inverse=True, return_counts=True)
    small = [np.flatnonzero(labels == label).tolist() for label in np.flatnonzero(counts < min_group)]
    for size in range(1, min_group):
        for subset in combinations(small, size):
            columns = [column for part in subset for column in part]
            if (
                len(columns) < min_group
                and np.linalg.eigvalsh(projection[np.ix_(columns, columns)])[-1] > 1 - 1e-9
            ):
                return columns
    return None
