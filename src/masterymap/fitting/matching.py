"""Whether a frozen calibration is of the test that it is asked to score."""

from pathlib import Path

import numpy as np

from masterymap.config.fit import ABILITY_MODELS
from masterymap.errors import InputError
from masterymap.fitting.calibration import Calibration
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Floats, Points
from masterymap.scoring.ability import estimate_ability
from masterymap.text import format_name_list

# The answers are of another form where this share of the steps is off by this much, and beyond doubt.
_MISFIT_SHARE, _MISFIT_GAP, _MISFIT_STANDARD_ERRORS = 0.25, 0.15, 4
_MAX_OWN_GAP = 0.1
"""How far a step's pass rate can be from that of a calibration which was fitted to those very responses."""
_MAX_CHECKED_STUDENTS = 5000


def require_same_test(calibration: Calibration, design: AssessmentDesign, path: Path) -> None:
    """Items and skills may come in any order. A small batch need not have anybody on an item's top score."""

    def create_error(problem: str) -> InputError:
        return InputError(f"{problem}. Use the calibration of this very form, or remove `calibration`.", path)

    frozen = calibration.design
    if calibration.specification.name in ABILITY_MODELS:
        raise create_error(
            f"this is a calibration of the {calibration.specification.name}, which has no skills"
        )
    for label, present, expected in (
        ("items", design.items, frozen.items),
        ("skills", design.skills, frozen.skills),
    ):
        if unknown := [name for name in present if name not in expected]:
            raise create_error(f"the calibration lacks the {label} {format_name_list(unknown)}")
        if missing := [name for name in expected if name not in present]:
            raise create_error(f"this assessment lacks the calibration's {label} {format_name_list(missing)}")
    rows = [design.items.index(item) for item in frozen.items]
    q = design.q[rows][:, [design.skills.index(skill) for skill in frozen.skills]]
    if changed := [item for j, item in enumerate(frozen.items) if (q[j] != frozen.q[j]).any()]:
        raise create_error(f"the items {format_name_list(changed)} have other skills than in the calibration")
    if larger_items := [
        item for j, item in enumerate(frozen.items) if design.points[rows[j]] > frozen.points[j]
    ]:
        raise create_error(
            f"the items {format_name_list(larger_items)} are worth more points than in the calibration"
        )


def require_same_form(calibration: Calibration, steps: np.ndarray, path: Path | None = None) -> None:
    """Items can match in id and skills and still be other questions, as when a form is reordered."""
    design, (gap, max_chance_gap) = calibration.design, _compute_pass_rate_gaps(calibration, steps)
    # These students may well be unusually strong or weak in a whole skill.
    skills = np.column_stack([design.step_q, np.ones(len(gap))])
    gap -= skills @ np.linalg.lstsq(skills, gap)[0]
    is_misfit = np.abs(gap) > np.maximum(_MISFIT_GAP, max_chance_gap)
    if is_misfit.mean() >= _MISFIT_SHARE:
        raise InputError(
            f"these answers seem to be to another form: "
            f"{format_name_list(np.array(design.steps)[is_misfit])} are far easier "
            "or harder than in the calibration. Check the items' order and key, or remove `calibration`.",
            path,
        )


def reproduces_pass_rates(calibration: Calibration, steps: Points) -> bool:
    """Whether `calibration` could have been fitted to `steps`, judging by each step's pass rate."""
    return bool((np.abs(_compute_pass_rate_gaps(calibration, steps)[0]) <= _MAX_OWN_GAP).all())


def _compute_pass_rate_gaps(calibration: Calibration, steps: Points) -> tuple[Floats, Floats]:
    """For each step: its pass rate less the one expected at the students' abilities, and a chance bound."""
    steps = steps[:: 1 + len(steps) // _MAX_CHECKED_STUDENTS]
    presented = steps >= 0
    expected = calibration.ability.compute_probabilities(estimate_ability(calibration.ability, steps)[0]).T
    response_counts = np.maximum(presented.sum(axis=0), 1)
    gap = ((steps - expected) * presented).sum(axis=0) / response_counts
    return gap, _MISFIT_STANDARD_ERRORS * np.sqrt(0.25 / response_counts)
