"""Merges several raters' Q-matrices, and measures their agreement."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from masterymap.errors import InputError
from masterymap.io.ids import match_names
from masterymap.schemas.qmatrix import DisputedCell, RaterAgreement
from masterymap.text import format_name_list


def merge_ratings(ratings: dict[str, pd.DataFrame]) -> tuple[pd.DataFrame, RaterAgreement]:
    """Return the majority matrix of `ratings`, which are by rater, and their agreement.

    A tie keeps the skill, since an unnecessary one shows in the fit as an r* near 1.
    """
    names = list(ratings)
    first = ratings[names[0]]
    marks = np.stack([_align_matrix(ratings[name], first, name, names[0]) for name in names]) != 0
    votes = marks.sum(axis=0)
    merged = pd.DataFrame((2 * votes >= len(names)).astype(np.int8), index=first.index, columns=first.columns)
    disputed: list[DisputedCell] = [
        {
            "item_id": first.index[item],
            "skill": first.columns[skill],
            "votes": int(votes[item, skill]),
            "for": [name for name, mark in zip(names, marks[:, item, skill], strict=True) if mark],
            "kept": bool(merged.iloc[item, skill]),
        }
        for item, skill in np.argwhere((votes > 0) & (votes < len(names)))
    ]
    return merged, {
        "names": names,
        "agreement": 1 - len(disputed) / votes.size,
        "kappa": compute_fleiss_kappa(votes, len(names)),
        "kappa_by_skill": {
            skill: compute_fleiss_kappa(votes[:, index], len(names))
            for index, skill in enumerate(first.columns)
        },
        "disputed": disputed,
    }


def compute_fleiss_kappa(votes: NDArray[np.integer], rater_count: int) -> float | None:
    """Return Fleiss' (1971) kappa for binary ratings, where `votes` of `rater_count` raters marked each cell.

    It is undefined, and None, if every rating is the same.
    """
    share = votes.mean() / rater_count
    expected = 2 * share * (1 - share)
    observed = (2 * votes * (rater_count - votes)).mean() / (rater_count * (rater_count - 1))
    return float(1 - observed / expected) if expected > 0 else None


def _align_matrix(matrix: pd.DataFrame, first: pd.DataFrame, name: str, first_name: str) -> NDArray[np.int8]:
    matrix = matrix.rename(
        index=match_names(matrix.index, first.index), columns=match_names(matrix.columns, first.columns)
    )
    for noun, names, first_names in (
        ("item", matrix.index, first.index),
        ("skill", matrix.columns, first.columns),
    ):
        if unshared := list(names.symmetric_difference(first_names)):
            raise InputError(
                f"The raters {name} and {first_name} differ in listing {noun} "
                f"{format_name_list(unshared)}. Give every rater the same items and skills."
            )
    return matrix.loc[first.index, first.columns].to_numpy()
