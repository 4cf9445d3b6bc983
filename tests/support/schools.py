"""Simulated districts whose schools, classes and groups really differ, with the truth about each student.

The students come from traits, not from the exponential tilts that pooling assumes for discrete skills.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri
from support.designs import make_design
from support.scoring import build_blueprint_design, build_trait_calibration

from masterymap.inference.posterior import PatternPosterior, TraitPosterior
from masterymap.inference.traits.scoring import score_traits
from masterymap.models.base import Model, ModelSpecification
from masterymap.models.design import AssessmentDesign
from masterymap.models.registry import build_model
from masterymap.scoring.rates import build_rates_table

LEVEL_KEYS = {
    "all": [],
    "district": ["district_id"],
    "school": ["school_id"],
    "class": ["school_id", "class_id"],
    "group": ["value"],
    "district_group": ["district_id", "value"],
    "school_group": ["school_id", "value"],
}


class SimulatedDistrict(NamedTuple):
    model: Model
    values: np.ndarray
    students: pd.DataFrame
    steps: np.ndarray
    truth: np.ndarray

    @property
    def tested(self):
        return (self.steps >= 0).astype(np.float32) @ self.model.design.step_q.astype(np.float32) > 0


def build_reduced_model(rng, skills, items):
    """A reduced model with one or two skills an item, and its parameters by kind."""
    q = np.zeros((items, skills), dtype=np.int8)
    q[np.arange(items), np.arange(items) % skills] = 1
    q[np.arange(items // 2, items), rng.integers(skills, size=items - items // 2)] = 1
    names = tuple(f"i{item}" for item in range(items)), tuple(f"s{skill}" for skill in range(skills))
    model = build_model(
        ModelSpecification("rrum"), AssessmentDesign(*names, q, np.ones(items, dtype=np.int8))
    )
    return model, {
        "pi_star": rng.uniform(0.75, 0.95, items),
        "r_star": rng.uniform(0.25, 0.6, q.sum()),
        "prevalence": rng.uniform(0.35, 0.7, skills),
        "loading": rng.uniform(0.7, 0.85, skills),
    }


def simulate_district(
    seed,
    schools=200,
    size=80,
    class_size=20,
    skills=4,
    items=24,
    spread=1.0,
    shift=0.0,
    missing=0.0,
    continuous=None,
):
    """`spread` scales every real difference. `shift` is how far all stand from the calibration group.

    `continuous` is None for the reduced model, or else `blueprint` or `expert`: the kind of `hoirt` Q-matrix.
    """
    rng = np.random.default_rng(seed)
    if continuous:
        design = (build_blueprint_design if continuous == "blueprint" else make_design)(items, skills)
        calibration = build_trait_calibration(rng, design)
        model, values = calibration.model, calibration.draws[0]
        loading = model.get_parameters(values).loading
    else:
        model, parameters = build_reduced_model(rng, skills, items)
        values, loading = np.concatenate(list(parameters.values())), parameters["loading"]
    row = np.arange(schools * size)
    school = row // size
    classes = school * size + row % size // class_size
    poor = rng.random(len(row)) < rng.uniform(0.1, 0.9, schools)[school]

    def draw_factors(column_count, school_sd, class_sd, group_sd):
        sds = spread * np.array([school_sd, class_sd, group_sd])
        effects = rng.normal(size=(3, len(row), column_count))
        shared = sds[0] * effects[0][school] + sds[1] * effects[1][classes] + sds[2] * (1 - 2 * poor[:, None])
        return shared + np.sqrt(1 - sds @ sds) * effects[2]

    traits = loading * (draw_factors(1, 0.4, 0.2, 0.2) + shift)
    traits = traits + np.sqrt(1 - loading**2) * draw_factors(skills, 0.3, 0.15, 0)
    if continuous:
        probabilities = model.compute_step_probabilities(values, traits)
        truth = model.design.compute_shares(probabilities) >= model.cut
    else:
        truth, penalty = traits > -ndtri(parameters["prevalence"]), np.zeros((items, skills))
        penalty[model.design.step_q] = np.log(parameters["r_star"])
        probabilities = parameters["pi_star"] * np.exp(~truth @ penalty.T)
    steps = (rng.random((len(row), items)) < probabilities).astype(np.int8)
    booklets = rng.random((12, items)) < missing
    steps[booklets[row % 12]] = -1
    columns = {"district_id": school // 25, "school_id": school, "class_id": row % size // class_size}
    students = pd.DataFrame({**columns, "poor": np.where(poor, "yes", "no")}).astype("string")
    return SimulatedDistrict(model, values, students, steps, truth)


def compute_trait_posterior(district, threads=1):
    """Under the true parameters."""
    scores = score_traits(district.model, district.values[None], district.steps, threads)
    return TraitPosterior(scores.p_mastery, scores.traits, scores.packed_covariance)


def compute_enumerated_posterior(district):
    """The exact posterior over every pattern, under the true parameters."""
    components = district.model.list_components(district.values)
    right, wrong = ((district.steps == outcome).astype(np.float32) for outcome in (1, 0))
    logs = right @ np.log(components.probabilities, dtype=np.float32) + wrong @ np.log1p(
        -components.probabilities, dtype=np.float32
    )
    weights = np.exp(logs - logs.max(axis=1, keepdims=True)) * components.prior.astype(np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    p_mastery = (
        weights @ district.model.design.decode_patterns(components.pattern).astype(np.float32)
    ).astype(float)
    return PatternPosterior(p_mastery.clip(0, 1), components.pattern[None], weights)


def compute_pooled_rates(district, posterior, threads=1):
    model, values, students, *_ = district
    return build_rates_table(
        model, values[None], 10**6, posterior, district.tested, students, ["poor"], threads
    )


def join_true_rates(district, posterior, rates):
    """`rates`, with each row's `truth` and its `plain` average of the students' probabilities."""
    skills = district.model.design.skills
    long = district.students.rename(columns={"poor": "value"}).iloc[np.nonzero(district.tested)[0]]
    long = long.assign(
        skill=np.array(skills)[np.nonzero(district.tested)[1]],
        truth=district.truth[district.tested],
        plain=posterior.p_mastery[district.tested],
    )
    joined = []
    for level, keys in LEVEL_KEYS.items():
        shares = long.groupby([*keys, "skill"])[["truth", "plain"]].mean().reset_index()
        joined.append(rates[rates.level == level].merge(shares, on=[*keys, "skill"]))
    return pd.concat(joined)


def measure_rate_accuracy(rows):
    """Slope on the truth (within skill), error, error as a share of plain averaging's, and coverage."""
    truth = rows.truth - rows.groupby("skill").truth.transform("mean")
    error, plain = (np.sqrt(((rows[column] - rows.truth) ** 2).mean()) for column in ("rate", "plain"))
    return {
        "slope": truth @ rows.rate / (truth @ truth) if truth.any() else np.nan,
        "rmse": error,
        "ratio": error / plain,
        "coverage": rows.truth.between(rows.low - 1e-9, rows.high + 1e-9).mean(),
    }
