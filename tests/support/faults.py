"""Simulated tests with planted faults, and the flags that the evidence raises on them."""

from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import pandas as pd
from support.designs import simulate_model

from masterymap.evidence.dif import detect_dif
from masterymap.evidence.evaluator import create_model_checks
from masterymap.evidence.findings import run_check
from masterymap.evidence.rivals import estimate_parameters
from masterymap.fitting.calibration import Calibration
from masterymap.inference.mixture.density import MixtureDensity
from masterymap.inference.mixture.modes import MultiStartOptimizer, find_mode
from masterymap.inference.mixture.packing import pack_responses
from masterymap.inference.optimization import maximize_log_posterior
from masterymap.models.base import ModelSpecification
from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.models.parameters import constrain_parameters
from masterymap.models.registry import build_model

FOCAL_SHARE, FOCAL_DISADVANTAGE = 0.3, 0.5
RANDOM_RESPONDER_SHARE = 0.01


@dataclass
class SimulatedTest:
    design: AssessmentDesign
    """With the Q-matrix as the analyst has it."""
    points: np.ndarray
    groups: pd.DataFrame
    truth: tuple
    """The generating model and its parameter values."""
    faults: dict[str, set] = field(default_factory=dict)


def simulate_clean_test(design, student_count, name="rrum", seed=0, booklets=False, **specification):
    """The focal group is weaker, which is not DIF. With `booklets`, each student misses a third."""
    focal = np.random.default_rng([seed, 1]).random(student_count) < FOCAL_SHARE
    advantage = FOCAL_DISADVANTAGE * (FOCAL_SHARE - focal)
    model, values, simulated = simulate_model(design, student_count, name, seed, advantage, **specification)
    points = design.to_points(simulated.answers.steps)
    if booklets:
        block = np.random.default_rng([seed, 2]).permutation(len(design.items)) % 3
        points[np.arange(student_count)[:, None] % 3 == block] = -1
    groups = pd.DataFrame({"group": np.where(focal, "focal", "reference")})
    return SimulatedTest(design, points, groups, (model, values))


def simulate_faulty_test(design, student_count, name="rrum", seed=0, **options):
    """A missing skill, an extra skill, an item with DIF, a dependent pair and 2% of random responders."""
    test, rng = (
        simulate_clean_test(design, student_count, name, seed, **options),
        np.random.default_rng([seed, 3]),
    )
    points, q, items, skills = test.points, design.q.copy(), design.items, design.skills
    skill_counts = q.sum(axis=1)
    underspecified = rng.choice(np.flatnonzero(skill_counts == 2))
    simple = rng.permutation(np.flatnonzero((skill_counts == 1) & (design.points == 1)))
    source, copy = next((a, b) for a, b in combinations(simple, 2) if (q[a] == q[b]).all())
    overspecified, biased = [item for item in simple if item not in (source, copy)][:2]
    missing = rng.choice(np.flatnonzero(q[underspecified]))
    extra = rng.choice(np.flatnonzero(q[overspecified] == 0))
    q[underspecified, missing], q[overspecified, extra] = 0, 1
    is_focal = test.groups["group"] == "focal"
    points[is_focal & (points[:, biased] == 1) & (rng.random(student_count) < 0.3), biased] = 0
    copying = (points[:, [source, copy]] >= 0).all(axis=1) & (rng.random(student_count) < 0.3)
    points[copying, copy] = points[copying, source]
    responders = rng.choice(student_count, (2, int(RANDOM_RESPONDER_SHARE * student_count)), replace=False)
    for rows, probability in zip(responders, (0.25, 0.5), strict=True):
        random_points = design.to_points(rng.random((len(rows), len(design.steps))) < probability)
        points[rows] = np.where(points[rows] >= 0, random_points, -1)
    faults = {
        "add": {(items[underspecified], skills[missing])},
        "remove": {(items[overspecified], skills[extra])},
        "dif": {items[biased]},
        "pair": {frozenset([items[source], items[copy]])},
        "students": set(responders.ravel().tolist()),
    }
    return replace(test, design=replace(design, q=q), faults=faults)


def calibrate_at_mode(design, steps, name="rrum", values=None, **specification):
    """A calibration of one draw: the posterior's mode, or the given `values`."""
    specification = ModelSpecification(name, **specification)
    if values is None:
        model, values = estimate_parameters(specification, design, steps, 1)
        specification = model.specification
    irt = build_model(ModelSpecification("2pl"), design)
    ability = irt.get_ability_scale(find_mode(irt, ResponseMatrix(steps), 1))
    engine = "traits" if name == "hoirt" else "gibbs" if len(design.skills) > 12 else "mixture"
    return Calibration(specification, design, engine, values[None], ability, len(steps), True)


def calibrate_at_maximum(design, steps, name):
    """A calibration at the maximum likelihood under the saturated structure, which is what peers report."""
    model = build_model(ModelSpecification(name, "saturated"), design)
    point = MultiStartOptimizer(model, ResponseMatrix(steps), 1, starts=2).maximum.point
    point = maximize_log_posterior(MixtureDensity(model, pack_responses(steps)), point, 0.0, 1e-5).point
    values = model.to_reported(constrain_parameters(model.priors, point)[None])[0]
    return calibrate_at_mode(design, steps, name, values, structure="saturated")


def collect_flags(test, calibration):
    """What each check flags, in the terms of `SimulatedTest.faults`."""
    checks = create_model_checks(calibration, test.points)
    suggestions = run_check(checks.validate_qmatrix).suggestions
    dif = run_check(lambda: detect_dif(test.design, test.points, test.groups, 100))
    unusual = checks.compute_person_fit(test.design.to_steps(test.points))["unusual"]
    return {
        "add": {(row.item_id, row.skill) for row in suggestions if row.action == "add"},
        "remove": {(row.item_id, row.skill) for row in suggestions if row.action == "remove"},
        "dif": {flag.item_id for flag in dif.flags},
        "pair": {frozenset(flag.items) for flag in run_check(checks.check_pairs).flags},
        "misfit": {item for item, fit in run_check(checks.compute_item_fit).items.items() if fit.flagged},
        "students": set(np.flatnonzero(unusual).tolist()),
        "m2_p": run_check(checks.compute_m2).p,
    }
