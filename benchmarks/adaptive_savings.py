"""The items that each strategy needs to match random selection's status agreement, on a 120-item bank.

The model is `hoirt` with 5 skills, at example values. Replay uses simulated answers to the whole bank.
"""

import numpy as np
import pandas as pd

from masterymap import AdaptiveTest
from masterymap.cat.bank import ItemBank
from masterymap.cat.study import run_replay, run_simulation
from masterymap.config.cat import CatSettings
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.estimation import compute_reported_posterior
from masterymap.models.ability import AbilityScale
from masterymap.models.base import ModelSpecification
from masterymap.models.design import AssessmentDesign
from masterymap.models.registry import build_model

ITEMS, SKILLS, STUDENTS = 120, 5, 2000
RANDOM_LENGTHS = (20, 40, 60)
STRATEGIES = ("random", "theta", "alpha-shannon", "alpha-gdi", "alpha-kl", "dual", "shadow-shannon")


def build_calibration(rng):
    q = np.eye(SKILLS, dtype=np.int8)[np.arange(ITEMS) % SKILLS]
    items, skills = tuple(map(str, range(ITEMS))), tuple(map(str, range(SKILLS)))
    design = AssessmentDesign(items, skills, q, np.ones(ITEMS, np.int8))
    model = build_model(ModelSpecification("hoirt", guessing=True), design)
    values = model.draw_example_values(rng)
    slope, intercept, guess, weights, loading, *_ = model.get_parameters(values)
    # The ability model is that of the common factor: each item's own skill adds noise to its logit.
    attenuation = np.sqrt(1 + slope**2 * (1 - (weights @ loading) ** 2) / 1.7**2)
    ability = AbilityScale(
        slope * (weights @ loading) / attenuation, -intercept / slope / (weights @ loading), guess
    )
    return Calibration(model.specification, design, "traits", values[None], ability, STUDENTS, True)


def count_matching_lengths(metrics):
    agreement = metrics.pivot(index="length", columns="strategy", values="status_agreement")
    targets = agreement.loc[list(RANDOM_LENGTHS), "random"]
    columns = {
        f"{length} ({target:.1%})": (agreement >= target).idxmax() for length, target in targets.items()
    }
    return pd.DataFrame(columns).loc[list(STRATEGIES[1:])]


def main():
    rng = np.random.default_rng(1)
    calibration = build_calibration(rng)
    bank, ids = ItemBank.from_calibration(calibration), pd.Index(map(str, range(STUDENTS)))
    responses = calibration.model.simulate(calibration.draws[0], rng.standard_normal(STUDENTS), rng).answers
    settings = {"strategies": STRATEGIES, "students": STUDENTS}
    # Without a length, a shadow test first holds half of the bank.
    replay = run_replay(bank, ids, responses, CatSettings(**settings))
    simulation = run_simulation(bank, bank.skill_model, CatSettings(mode="simulate", **settings))
    for name, study in (("Replay", replay), ("Simulation", simulation)):
        print(f"{name}: items to match random selection at", count_matching_lengths(study.metrics), sep="\n")
    test, reported = AdaptiveTest(bank, ITEMS, "fixed"), compute_reported_posterior(calibration, responses, 1)
    live = []
    for row in responses.steps[:100]:
        session = test.start_session()
        live.append([session.answer(points) for points in row][-1].p_mastery.values())
    gaps = np.abs([list(row) for row in live] - reported.p_mastery[:100])
    print(f"Full-length p_mastery against the reports': mean gap {gaps.mean():.4f}, largest {gaps.max():.3f}")


if __name__ == "__main__":
    main()
