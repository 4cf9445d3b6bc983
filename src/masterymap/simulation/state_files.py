"""Converts simulated answers into the state's fixed-width records, with scale scores and levels."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from masterymap.io.records import LEFT_BLANK
from masterymap.io.state.essay import ESSAY_POINTS
from masterymap.io.state.fixed_width import Chars
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Points
from masterymap.simulation.staar_writer import SubjectResults, build_interim_records, build_staar_records

_LEVEL_CUTS = (0.35, 0.55, 0.78)
"""The shares of all points above which a simulated student approaches, meets and masters grade level."""
_SCALE_CENTER, _SCALE_SLOPE, _SCALE_GAIN_PER_GRADE = 1440, 120, 85


class SimulatedStateFile(NamedTuple):
    kind: str
    """`staar`, `zip`, `eoc` or `interim`."""
    year: int

    @property
    def administration(self) -> str:
        return f"{'15' if self.kind == 'eoc' else '05'}{self.year % 100}"

    def get_name(self, status: str = "SF") -> str:
        """Return the file's name. `status` is SP for a preliminary file and SF for a final one."""
        if self.kind == "interim":
            return "interim_900001_SIMULATED.txt"
        tests, suffix = "EOC" if self.kind == "eoc" else "3-8", "zip" if self.kind == "zip" else "txt"
        return f"{status}_{self.administration}_{tests}_900001_SIMULATED_V01.{suffix}"

    def build_records(self, students: pd.DataFrame, results: SubjectResults) -> Chars:
        """Return the `results` of `students` as grade 3 mathematics, or as Algebra I if `kind` is eoc."""
        if self.kind == "interim":
            return build_interim_records(students, "math", results, 3, self.year)
        subject, grade = ("algebra_1", 9) if self.kind == "eoc" else ("math", 3)
        return build_staar_records(students, {subject: results}, self.administration, grade)


def compute_meets_score(points_possible: int) -> int:
    """Return the lowest raw score that meets grade level on a simulated test of `points_possible`."""
    return int(np.argmax(_compute_shares(np.arange(points_possible + 1), points_possible) > _LEVEL_CUTS[1]))


def build_subject_results(
    items: pd.DataFrame, points: Points, options: Chars, grade: int = 3, **fields: Any
) -> SubjectResults:
    """Return results whose invented scale scores and levels are functions of the total points.

    Args:
        items: As `build_keyed_items`. An essay is moved from the items to its own field.
        points: Students × items.
        options: As `choose_options`.
        grade: Shifts the scale, which is vertical.
        **fields: Further fields of `SubjectResults`.
    """
    shares = _compute_shares(points.sum(axis=1), int(items["points"].sum()))
    center = _SCALE_CENTER + _SCALE_GAIN_PER_GRADE * (grade - 3)
    is_essay = (items["points"] == ESSAY_POINTS).to_numpy()
    return SubjectResults(
        items=items[~is_essay],
        points=points[:, ~is_essay],
        options=options[:, ~is_essay],
        scale_score=np.round(center + _SCALE_SLOPE * np.log(shares / (1 - shares))).astype(int),
        level=np.searchsorted(_LEVEL_CUTS, shares),
        essay=points[:, is_essay].sum(axis=1) if is_essay.any() else None,
        **fields,
    )


def _compute_shares(raw_scores: np.ndarray, points_possible: int) -> np.ndarray:
    return (raw_scores + 0.5) / (points_possible + 1)


def build_keyed_items(
    design: AssessmentDesign, categories: NDArray[np.integer], rng: np.random.Generator
) -> pd.DataFrame:
    """Return the `key`, `points`, `category` and `standard` of each item of `design`.

    As in the state's files, an item of several points is not multiple choice and is keyed A.
    """
    keys = np.where(design.points > 1, "A", rng.choice(list("ABCD"), len(design.items)))
    items = pd.DataFrame({"key": keys, "points": design.points, "category": categories.astype(str)})
    return items.assign(standard="3." + items["category"] + "(A)")


def choose_options(items: pd.DataFrame, points: Points, rng: np.random.Generator) -> Chars:
    """Return the option chosen for each cell of `points`. One distractor dominates, and a few are blank."""
    options = np.empty(points.shape, dtype=np.uint8)
    for index, (key, max_points) in enumerate(zip(items["key"], items["points"], strict=True)):
        distractors = rng.permutation([ord(letter) for letter in "ABCD" if letter != key])
        wrong = [*(distractors if max_points == 1 else [ord("B")] * 3), LEFT_BLANK]
        chosen = rng.choice(wrong, len(points), p=[0.52, 0.27, 0.19, 0.02])
        options[:, index] = np.where(points[:, index] > 0, ord(key), chosen)
    return options
