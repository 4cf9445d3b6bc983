"""The mastery threshold of continuous skills: a fixed share, the state's Meets Grade Level, or an earlier
form's.
"""

from dataclasses import replace

import numpy as np

from masterymap.config.fit import DEFAULT_CUT
from masterymap.errors import InputError
from masterymap.fitting.calibration import Calibration, MasteryCut
from masterymap.models.base import Model
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.numerics.arrays import Booleans, Floats, Points
from masterymap.numerics.quasirandom import generate_normal_points
from masterymap.scoring.ability import estimate_ability
from masterymap.storage import STATE_LEVELS

_POINT_COUNT, _NEIGHBOR_COUNT = 16384, 1024
_MEETS_LEVELS = STATE_LEVELS[STATE_LEVELS.index("meets") :]
_MIN_COMPLETE_SHARE = 0.9
"""Where fewer students than this saw every item, raw scores are not comparable and abilities are used."""
_DECIMALS = 4


def choose_initial_cut(model: Model, draws: Floats, earlier: Calibration | None) -> MasteryCut | None:
    """The cut of a new calibration with these `draws` of `model`, or None if its skills are discrete.

    A form that is linked to `earlier` takes the shares that students on the earlier line would earn on it.
    """
    if not isinstance(model, HigherOrderIRT):
        return None
    if earlier is None:
        return MasteryCut((DEFAULT_CUT,) * len(model.design.skills), "fixed")
    assert isinstance(earlier.model, HigherOrderIRT) and earlier.cut
    earlier_values = earlier.model.summarize_draws(earlier.draws)
    traits = _list_traits(earlier.model, earlier_values)
    before, now = (
        earlier.model.compute_shares(earlier_values, traits),
        model.compute_shares(model.summarize_draws(draws), traits),
    )
    shares = [_regress_locally(before[:, k], now[:, k], cut) for k, cut in enumerate(earlier.cut.shares)]
    return MasteryCut(_round_shares(np.array(shares)), earlier.cut.source)


def apply_cut(
    calibration: Calibration,
    cut: float | str | None,
    steps: Points | None = None,
    state_levels: np.ndarray | None = None,
    is_frozen: bool = False,
) -> Calibration:
    """`calibration` under the setting `score: {cut: ...}`. One of discrete skills is returned as it is.

    Args:
        calibration: With the cut that it was fitted or stored with.
        cut: A share, `meets`, or None for the default.
        steps: Students × steps, where `state_levels` are given.
        state_levels: Each student's `state_level`, or None if the export has none.
        is_frozen: Whether other students were calibrated. The stored cut is then the default.
    """
    current = calibration.cut
    if current is None:
        return calibration
    if isinstance(cut, float):
        return _replace_cut(calibration, MasteryCut((cut,) * len(current.shares), "fixed"))
    if is_frozen and (cut is None or current.source == "meets"):
        return calibration
    total_share = (
        None if state_levels is None or steps is None else _find_meets_share(calibration, steps, state_levels)
    )
    if total_share is None:
        if cut == "meets" and current.source != "meets":
            raise InputError(
                "`cut: meets` needs the state's performance levels, with students both below and at Meets "
                f"Grade Level. Give the state's file, or a share such as `cut: {DEFAULT_CUT}`."
            )
        return calibration
    model = calibration.model
    assert isinstance(model, HigherOrderIRT)
    values = model.summarize_draws(calibration.draws)
    earned = model.design.compute_step_points(
        model.compute_step_probabilities(values, _list_traits(model, values))
    )
    shares = _regress_locally(earned.mean(axis=1), earned @ model.design.share_weights, total_share)
    return _replace_cut(calibration, MasteryCut(_round_shares(shares), "meets"))


def _replace_cut(calibration: Calibration, cut: MasteryCut) -> Calibration:
    return calibration if cut == calibration.cut else replace(calibration, cut=cut)


def _find_meets_share(calibration: Calibration, steps: Points, state_levels: np.ndarray) -> float | None:
    """The share of all points at the lowest Meets score, or None if the levels do not show it."""
    has_level = np.isin(state_levels, STATE_LEVELS)
    steps, meets = steps[has_level], np.isin(state_levels[has_level], _MEETS_LEVELS)
    if meets.all() or not meets.any():
        return None
    complete = calibration.design.find_presented(steps).all(axis=1)
    if complete.mean() >= _MIN_COMPLETE_SHARE:
        return _find_threshold((steps[complete] == 1).sum(axis=1), meets[complete]) / steps.shape[1]
    theta = _find_threshold(estimate_ability(calibration.ability, steps)[0], meets)
    probabilities = calibration.ability.compute_probabilities(np.array([theta])).T
    return float(calibration.design.compute_step_points(probabilities).mean())


def _find_threshold(scores: np.ndarray, meets: Booleans) -> float:
    """The score that best separates the students who `meets`. A few odd records cannot move it."""
    values, index = np.unique(scores, return_inverse=True)
    return float(values[np.cumsum(np.bincount(index, 2.0 * meets - 1)[::-1])[::-1].argmax()])


def _list_traits(model: HigherOrderIRT, values: Floats) -> Floats:
    """Points of the population, with the common factor widened so that a cut in either tail has neighbors."""
    points = generate_normal_points(_POINT_COUNT, len(model.design.skills) + 1)
    return model.get_parameters(values).compose_traits(1.5 * points[:, 0], points[:, 1:])


def _regress_locally(x: Floats, y: Floats, target: float) -> Floats:
    """The mean of `y` where `x` equals `target`, from a line through the nearest points."""
    nearest = np.argsort(np.abs(x - target), kind="stable")[:_NEIGHBOR_COUNT]
    centered = x[nearest] - x[nearest].mean()
    slope = centered @ y[nearest] / (centered @ centered + 1e-300)
    return y[nearest].mean(axis=0) + slope * (target - x[nearest].mean())


def _round_shares(shares: Floats) -> tuple[float, ...]:
    return tuple(shares.clip(0.01, 0.99).round(_DECIMALS).tolist())
