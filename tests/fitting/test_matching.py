"""A frozen calibration scores its own form, whoever takes it, and no other."""

from dataclasses import replace

import numpy as np
import pytest
from support.designs import convert_to_frames, make_design, simulate_model

import masterymap
from masterymap.fitting.matching import require_same_form, require_same_test

DESIGN = make_design(20, 2)
MODEL, VALUES, STUDENTS = simulate_model(DESIGN, 1500, "2pl")


@pytest.fixture(scope="module")
def calibration():
    return masterymap.fit(*convert_to_frames(DESIGN, STUDENTS.answers.steps), "dina").calibration


def test_items_and_skills_may_come_in_any_order_but_not_change(calibration):
    reordered = replace(DESIGN, items=DESIGN.items[::-1], skills=DESIGN.skills[::-1], q=DESIGN.q[::-1, ::-1])
    require_same_test(calibration, reordered, "file")
    for changes, message in (
        ({"items": ("new", *DESIGN.items[1:])}, "lacks the items new"),
        ({"q": DESIGN.q[::-1]}, "other skills"),
        ({"points": DESIGN.points * 2}, "more points"),
    ):
        with pytest.raises(masterymap.InputError, match=message):
            require_same_test(calibration, replace(DESIGN, **changes), "file")


def test_a_reordered_form_is_refused_and_a_weak_district_is_not(calibration):
    rng = np.random.default_rng(1)
    steps = MODEL.simulate(VALUES, rng.standard_normal(600) - 1, rng).answers.steps
    untaught = np.where(DESIGN.step_q[:, 0] & (rng.random(steps.shape) < 0.7), 0, steps).astype(np.int8)
    require_same_form(calibration, steps, "file")
    require_same_form(calibration, untaught, "file")
    with pytest.raises(masterymap.InputError, match="another form"):
        require_same_form(calibration, np.roll(steps, 2, axis=1), "file")
