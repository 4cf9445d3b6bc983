"""Strengths and weaknesses against the truth where items share passages, under a fit of `hoirt`.

python benchmarks/passages.py
"""

from dataclasses import replace

import harness  # noqa: F401
import numpy as np
import pandas as pd
from support import scoring
from support.designs import convert_to_frames

import masterymap
from masterymap.models.design import ResponseMatrix
from masterymap.scoring.dependence import find_dependent_skills, pair_by_passage

ITEM = np.arange(32)
LOOSE_GATE = {"min_ess": 100, "max_rhat": 1.05}
TWO_PER_SKILL = ITEM % 4 * 2 + ITEM // 16
PASSAGE_CASES = [
    ("No passages", 0.7, np.full(32, -1), 0.0),
    ("Two passages a skill, with no effect", 0.7, TWO_PER_SKILL, 0.0),
    ("Two passages a skill", 0.95, TWO_PER_SKILL, 0.8),
    ("Two passages a skill, with a small effect", 0.85, TWO_PER_SKILL, 0.5),
    ("Half of one skill's items share a passage", 0.8, np.where(TWO_PER_SKILL == 0, 0, -1), 1.0),
    ("Four passages, each with every skill", 0.7, ITEM // 8, 0.6),
    ("Each skill is one passage", 0.95, ITEM % 4, 0.6),
]


def describe_relative(calibration, steps, truth):
    relative = scoring.get_column(scoring.score(calibration, ResponseMatrix(steps)), "relative")
    labelled = pd.notna(relative).any(axis=1).mean()
    return f"{labelled:.0%}, {scoring.measure_relative_accuracy(relative, truth):.0%}" if labelled else "0%"


def measure_passages():
    """Each cell is the share of students with a `relative`, and the share of those labels that are right."""
    print("| Case | Correlation of skills | Unchecked | By the item pairs | With `passage` |")
    for name, correlation, passage, passage_sd in PASSAGE_CASES:
        rng = np.random.default_rng(0)
        truth = scoring.build_trait_calibration(rng, correlation=correlation)
        traits, steps = scoring.simulate_passages(rng, truth, 3000, passage, passage_sd)
        fitted = masterymap.fit(*convert_to_frames(truth.design, steps), "hoirt", **LOOSE_GATE).calibration
        labels = [str(index) if index >= 0 else "" for index in passage]
        checks = [
            (),
            *(
                find_dependent_skills(fitted.model, fitted.draws, fitted.ability, steps, given)
                for given in (None, pair_by_passage(labels))
            ),
        ]
        cells = [
            describe_relative(replace(fitted, dependent_skills=skills), steps, traits) for skills in checks
        ]
        print(f"| {name} | {correlation} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    measure_passages()
