"""The parts of a calibration that come from tables which the fit does not read, and so cause no refit."""

from dataclasses import replace

import pandas as pd

from masterymap.fitting.calibration import Calibration
from masterymap.fitting.cuts import apply_cut
from masterymap.numerics.arrays import Booleans, Points
from masterymap.scoring.dependence import find_dependent_skills, pair_by_passage, pair_by_position


def finalize_calibration(
    calibration: Calibration,
    cut: float | str | None,
    steps: Points,
    students: pd.DataFrame,
    items: pd.DataFrame,
    is_frozen: bool,
    has_passages: bool = False,
) -> Calibration:
    """`calibration` with its cut, the skills that a shared passage makes dependent, and the items' worth.

    Args:
        calibration: As it was fitted or stored.
        cut: The setting `score: {cut: ...}`.
        steps: Students × steps.
        students: A row for each row of `steps`, with `state_level` if that is known.
        items: Indexed by item id, with `passage` and `max_score` if those are known.
        is_frozen: Whether other students were calibrated. Only the cut can then change.
        has_passages: Whether to assume passages where `items` names none, as on a reading test.
    """
    design = calibration.design
    if not is_frozen and calibration.version > 1:
        items = items.reindex(list(design.items))
        shares_passage = _find_passage_pairs(items, has_passages)
        if shares_passage is not None and calibration.skills_add_value:
            skills = find_dependent_skills(
                calibration.model, calibration.draws, calibration.ability, steps, shares_passage
            )
            calibration = replace(calibration, dependent_skills=skills)
        if "max_score" in items and (items["max_score"] != design.points).any():
            calibration = replace(calibration, max_scores=tuple(items["max_score"].tolist()))
    state_levels = students["state_level"].fillna("").to_numpy(str) if "state_level" in students else None
    return apply_cut(calibration, cut, steps, state_levels, is_frozen)


def _find_passage_pairs(items: pd.DataFrame, has_passages: bool) -> Booleans | None:
    if "passage" in items and items["passage"].notna().any():
        return pair_by_passage(items["passage"].tolist())
    return pair_by_position(len(items)) if has_passages else None
