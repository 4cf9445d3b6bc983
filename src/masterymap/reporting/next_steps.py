"""The one next step of each student. It is chosen in one place, so that no page contradicts itself."""

import numpy as np

from masterymap.reporting.results import AssessmentResults
from masterymap.storage import FLUENCIES, STATUSES


def choose_next_steps(
    results: AssessmentResults,
    rows: np.ndarray,
    has_next_skill: np.ndarray,
    many_blanks: np.ndarray,
    state_levels: np.ndarray,
    bands: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the phrase key of each student's next step, and the kind of help that goes with it.

    Args:
        results: The assessment.
        rows: The students' rows in the result files. The other arrays have one entry for each.
        has_next_skill: The scores name a next skill.
        many_blanks: The student left too many questions blank for advice by level.
        state_levels: The state's level, or the empty string.
        bands: The quarter of the calibration group, from 0 to 3.
    """
    points, possible = results.points[rows].sum(axis=1), results.possible[rows].sum(axis=1)
    if results.form == "points":
        by_level = np.where((points == possible) & (possible > 0), "stretch", "review")
    else:
        by_level = np.array(["support", "practice", "practice", "stretch"])[bands]
    # The state's level comes first: a quarter only says how others did.
    level_help = _select_first(
        (state_levels == "did_not_meet", "support"),
        (state_levels == "masters", "stretch"),
        (state_levels != "", "practice"),
        (many_blanks, "review"),
        default=by_level,
    )
    below_stretch = np.where(level_help == "stretch", "practice", level_help)
    if results.form != "skills":
        next_step = np.where(many_blanks, "next_blanks", np.strings.add("help_", level_help))
        return next_step.astype(object), np.where(many_blanks, below_stretch, level_help).astype(object)

    status = results.status[rows]
    all_shown = np.isin(status, [STATUSES.index("mastered"), STATUSES.index("not_tested")]).all(axis=1)
    all_shown &= possible > 0
    below_state_line = np.isin(state_levels, ["did_not_meet", "approaches"])
    next_step = _select_first(
        (has_next_skill, "next_skill"),
        (many_blanks & ~all_shown, "next_blanks"),
        ((results.fluency[rows] == FLUENCIES.index("slow")).any(axis=1), "next_practice"),
        (all_shown & below_state_line, "next_keep_going"),
        (all_shown, "next_all_shown"),
        default="next_not_known",
    )
    help_kind = _select_first(
        (next_step == "next_all_shown", "stretch"),
        ((next_step == "next_practice") & all_shown & ~below_state_line, "speed"),
        default=below_stretch,
    )
    return next_step.astype(object), help_kind.astype(object)


def _select_first(*rules: tuple[np.ndarray, str], default: np.ndarray | str) -> np.ndarray:
    """Return for each student the value of the first of `rules` whose condition holds."""
    conditions, values = zip(*rules, strict=True)
    return np.select(conditions, values, default)
