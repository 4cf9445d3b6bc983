"""A passage effect must not pass for a personal strength."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.scoring import (
    build_blueprint_design,
    build_trait_calibration,
    get_column,
    score,
    simulate_passages,
)

from masterymap.fitting.finalization import finalize_calibration
from masterymap.io.subjects import is_reading_subject
from masterymap.models.design import ResponseMatrix
from masterymap.scoring.dependence import find_dependent_skills, pair_by_passage

ITEM = np.arange(32)
TWO_PER_SKILL = ITEM % 4 * 2 + ITEM // 16
ALL_SKILLS = ("s1", "s2", "s3", "s4")


@pytest.mark.parametrize(
    ("correlation", "passage", "passage_sd", "labelled", "expected"),
    [
        (0.7, np.full(32, -1), 0, False, ()),
        (0.7, TWO_PER_SKILL, 0, True, ()),
        (0.95, TWO_PER_SKILL, 0.9, True, ALL_SKILLS),
        (0.95, TWO_PER_SKILL, 0.9, False, ALL_SKILLS),
        (0.8, np.where(TWO_PER_SKILL == 0, 0, -1), 1.2, False, ("s1",)),
        (0.95, ITEM % 4, 0.6, True, ALL_SKILLS),
    ],
    ids=["none", "no effect", "labelled", "unlabelled", "one skill", "a passage for each skill"],
)
def test_dependent_skills_are_found(correlation, passage, passage_sd, labelled, expected):
    rng = np.random.default_rng(0)
    calibration = build_trait_calibration(rng, correlation=correlation)
    steps = simulate_passages(rng, calibration, 8000, passage, passage_sd)[1]
    pairs = pair_by_passage(passage.astype(str).tolist()) if labelled else None
    assert (
        find_dependent_skills(calibration.model, calibration.draws, calibration.ability, steps, pairs)
        == expected
    )


@pytest.mark.parametrize(
    ("subject", "skill_of_item", "passage_sd", "expected"),
    [
        ("English I", ITEM // 8, 0.6, ALL_SKILLS),
        ("reading", ITEM % 4, 0, ()),
        ("math", ITEM // 8, 0, ()),
    ],
    ids=["each skill is a passage", "passages with no effect", "no passages"],
)
def test_a_reading_test_has_passages_without_naming_them(subject, skill_of_item, passage_sd, expected):
    rng = np.random.default_rng(0)
    design = replace(build_blueprint_design(), q=np.eye(4, dtype=np.int8)[skill_of_item])
    calibration = build_trait_calibration(rng, design, correlation=0.7)
    steps = simulate_passages(rng, calibration, 3000, ITEM // 8, passage_sd)[1]
    students, items = pd.DataFrame(), pd.DataFrame(index=design.items)
    finalized = finalize_calibration(
        calibration, 0.7, steps, students, items, False, is_reading_subject(subject)
    )
    assert finalized.dependent_skills == expected


def test_a_dependent_skill_is_no_strength_and_makes_no_other_a_weakness():
    calibration = build_trait_calibration(np.random.default_rng(0), correlation=0.5)
    responses = ResponseMatrix(calibration.design.q[:, 0][None].copy())
    assert get_column(score(calibration, responses), "relative")[0, 0] == "strength"
    for dependent_skills in (("s1",), None):
        assert pd.isna(
            get_column(score(replace(calibration, dependent_skills=dependent_skills), responses), "relative")
        ).all()
