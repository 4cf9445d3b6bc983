"""What mastery of each skill means under a calibration."""

import numpy as np

from masterymap.models.base import Model, SimulatedResponses
from masterymap.numerics.arrays import Booleans, Floats
from masterymap.schemas.scores import SkillSummary

# Simulating serves every model on any number of skills. This many students give shares to about .003.
_SIMULATED_STUDENT_COUNT = 30_000


def simulate_population(model: Model, draws: Floats) -> SimulatedResponses:
    """A fixed sample of the calibration's population, under the mean of the `draws` of `model`."""
    rng = np.random.default_rng(0)
    return model.simulate(draws.mean(axis=0), rng.standard_normal(_SIMULATED_STUDENT_COUNT), rng)


def describe_skill_mastery(model: Model, draws: Floats) -> list[SkillSummary]:
    """Each skill's prevalence under the `draws` of `model`, and the share that masters and others earn."""
    design, simulated = model.design, simulate_population(model, draws)
    mastery, passed = design.decode_patterns(simulated.pattern), simulated.answers.steps == 1
    means = dict(zip(model.names, draws.mean(axis=0).tolist(), strict=True))
    summaries = []
    for index, skill in enumerate(design.skills):
        earned, masters = passed[:, design.step_q[:, index]], mastery[:, index]
        summaries.append(
            SkillSummary(
                prevalence=means.get(f"prevalence[{skill}]", float(masters.mean())),
                masters_right=_compute_pass_rate(earned[masters]),
                others_right=_compute_pass_rate(earned[~masters]),
            )
        )
    return summaries


def _compute_pass_rate(passed: Booleans) -> float | None:
    return round(float(passed.mean()), 3) if passed.size else None
