"""Random item banks, and one strategy's run on them."""

import numpy as np
import pandas as pd

from masterymap.cat.administration import Administrator
from masterymap.cat.assembly.constraints import build_constraints
from masterymap.cat.bank import ItemBank
from masterymap.cat.examinees import build_real_examinees
from masterymap.cat.posteriors.patterns import PatternSkillModel
from masterymap.config.cat import Blueprint
from masterymap.fitting.calibration import Calibration
from masterymap.models.ability import AbilityScale
from masterymap.models.base import MixtureComponents, ModelSpecification
from masterymap.models.design import AssessmentDesign
from masterymap.models.registry import build_model


def build_random_bank(rng, items=30, skills=3, max_points=1, nodes=1, prerequisites=()):
    """A 3PL and a reduced model of the same items; with `nodes`, a residual ability as well."""
    q = rng.random((items, skills)) < 0.25
    q[np.arange(items), np.arange(items) % skills] = True
    ids = tuple(f"I{number}" for number in range(items))
    points = rng.integers(1, max_points + 1, items).astype(np.int8)
    design = AssessmentDesign(
        ids, tuple(f"S{k}" for k in range(skills)), q.astype(np.int8), points, prerequisites
    )
    steps = len(design.steps)
    ability = AbilityScale(rng.uniform(0.6, 2.2, steps), rng.normal(0, 1, steps), rng.uniform(0, 0.25, steps))
    pattern = np.tile(design.patterns, nodes)
    unmastered = design.step_q[:, None, :] & ~design.decode_patterns(pattern)
    passing = np.where(unmastered, rng.uniform(0.2, 0.8, (steps, 1, skills)), 1).prod(axis=2)
    node = np.repeat(np.linspace(1, 0.6, nodes), len(design.patterns))
    passing *= rng.uniform(0.75, 0.97, (steps, 1)) * node ** rng.random((steps, 1))
    components = MixtureComponents(passing, rng.dirichlet(np.full(len(pattern), 3.0)), pattern, node)
    columns = {
        "content": np.resize(list("abc"), items),
        "key": rng.permutation(np.resize(list("ABCD"), items)),
        "format": rng.permutation(np.resize(["MC", "MC", "TE"], items)),
        "words": rng.integers(20, 121, items),
        "passage": [f"P{number // 4}" if number < 2 * items // 3 else None for number in range(items)],
    }
    return ItemBank(PatternSkillModel(design, components), ability, pd.DataFrame(columns, index=list(ids)))


def draw_random_points(rng, bank, students, missing=0.0):
    """Answers from the bank's skill model, with -1 for items not presented."""
    component = rng.choice(
        len(bank.skill_model.components.prior), students, p=bank.skill_model.components.prior
    )
    passing = bank.skill_model.components.probabilities[:, component].T
    points = bank.design.to_points(rng.random(passing.shape) < passing)
    points[rng.random(points.shape) < missing] = -1
    return points


def administer_strategy(bank, strategy, points, **rules):
    blueprint = Blueprint(**rules)
    constraints = build_constraints(blueprint, bank.attributes)
    administrator = Administrator(bank, strategy, blueprint, constraints, blueprint.length)
    return administrator.administer(build_real_examinees(points, 1))


def build_calibration(name, skills, items, students, seed, extra_skills=0.0, prerequisites=(), **options):
    """A calibration at example values, without the cost of a fit, and students simulated from it.

    Every tenth item has two points. Each item needs one skill, and each other with probability
    `extra_skills`.
    """
    rng = np.random.default_rng(seed)
    q = (rng.random((items, skills)) < extra_skills) | np.eye(skills, dtype=bool)[np.arange(items) % skills]
    ids, names = tuple(f"I{item}" for item in range(items)), tuple(f"S{k}" for k in range(skills))
    points = 1 + (np.arange(items) % 10 == 0).astype(np.int8)
    design = AssessmentDesign(ids, names, q.astype(np.int8), points, prerequisites)
    model = build_model(ModelSpecification(name, **options), design)
    values, steps = model.draw_example_values(rng), len(design.steps)
    ability = AbilityScale(rng.uniform(0.6, 2.2, steps), rng.normal(0, 1, steps), np.zeros(steps))
    if name == "hoirt":
        slope, intercept, guess, *_ = model.get_parameters(values)
        ability = AbilityScale(0.9 * slope, -intercept / (0.9 * slope), guess)
    calibration = Calibration(model.specification, design, "mixture", values[None], ability, 500, True)
    return calibration, model.simulate(values, rng.standard_normal(students), rng)
