"""Adaptive tests of 40 items from a bank of 400, beside PyPI mirt (`pip install mirt`) and HiGHS.

Our time counts building the bank's tables, drawing the answers and keeping every step's estimates.
"""

from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
from harness import RatioRow, get_shared_directory, measure_cpu_time, print_ratios

from masterymap.cat.administration import Administrator
from masterymap.cat.assembly import branch_and_bound as branching
from masterymap.cat.assembly import min_cost_flow as flow
from masterymap.cat.assembly.constraints import build_constraints
from masterymap.cat.bank import ItemBank
from masterymap.cat.bank_file import read_bank
from masterymap.cat.cohort import build_ability_model
from masterymap.cat.examinees import build_simulated_examinees
from masterymap.cat.posteriors.patterns import PatternSkillModel
from masterymap.config.cat import Blueprint
from masterymap.models.base import ModelSpecification
from masterymap.models.registry import build_model

LENGTH = 40
CONTENT = {"content": dict.fromkeys(("C1", "C2", "C3", "C4"), (8, 12))}
CONTENT_AND_KEY = {"bounds": CONTENT | {"key": dict.fromkeys("ABCD", (8, 12))}}
# As in peers/cat/constraints.csv.
MIXED = {
    "bounds": CONTENT | {"format": {"TE": (10, 14)}},
    "sums": {"words": (2400, 2800)},
    "enemies": [(f"I{number:03}", f"I{number + 1:03}") for number in range(1, 20, 2)],
}
CDCATR = 14.0
"""Students a second by R cdcatR, as measured on this kind of machine. No registry that we use has it."""


def add_skills(bank, rng, skills=6):
    """The same items with answer keys, and a reduced model in which each needs one to three skills."""
    q = np.zeros((len(bank), skills), np.int8)
    for row in q:
        row[rng.permutation(skills)[: rng.integers(1, 4)]] = 1
    design = replace(bank.design, skills=tuple(f"S{k}" for k in range(skills)), q=q)
    model = build_model(ModelSpecification("rrum"), design)
    columns = pd.DataFrame(bank.attributes).assign(key=rng.choice(list("ABCD"), len(bank)))
    return ItemBank(
        PatternSkillModel(design, model.list_components(model.draw_example_values(rng))),
        bank.ability,
        columns,
    )


def administer_strategy(bank, model, strategy, students, rules):
    """Each student's true component, and the log of the tests."""
    blueprint = Blueprint(length=LENGTH, **rules)
    constraints = build_constraints(blueprint, bank.attributes)
    component = np.random.default_rng(1).choice(len(model.prior), students, p=model.prior / model.prior.sum())
    administrator = Administrator(
        replace(bank),  # A copy has no cached tables.
        strategy,
        blueprint,
        constraints,
        LENGTH,
    )
    return component, administrator.administer(build_simulated_examinees(component, model.probabilities, 1))


def measure_rate(bank, model, strategy, students, rules):
    administer_strategy(bank, model, strategy, 1, rules)
    (component, log), seconds = measure_cpu_time(
        lambda: administer_strategy(bank, model, strategy, students, rules)
    )
    return students / seconds, component, log


def compute_rmse(estimates, truth):
    return np.sqrt(np.mean((estimates - truth) ** 2))


def measure_ability_row(bank):
    from mirt.cat import CATEngine
    from mirt.models.dichotomous import ThreeParameterLogistic

    model = build_ability_model(bank).components
    ours, component, log = measure_rate(bank, model, "theta", 400_000, {})
    theta = model.theta[component]
    peer = ThreeParameterLogistic(n_items=len(bank))
    peer.set_parameters(discrimination=bank.ability.a, difficulty=bank.ability.b, guessing=bank.ability.c)
    peer._is_fitted = True
    engine = CATEngine(peer, se_threshold=1e-6, min_items=LENGTH, max_items=LENGTH, seed=1)
    engine.run_batch_simulation(theta[:10])
    results, seconds = measure_cpu_time(lambda: engine.run_batch_simulation(theta[:10_000]))
    theirs = compute_rmse(np.array([result.theta for result in results]), theta[:10_000])
    check = f"RMSE {compute_rmse(log.theta[:, -1], theta):.3f}, theirs {theirs:.3f}"
    return RatioRow(
        "Adaptive test by ability", "PyPI mirt, batch", len(results) / seconds, ours, "students/s", 100, check
    )


def measure_skills_row(bank):
    ours, component, log = measure_rate(bank, bank.skill_model.components, "alpha-gdi", 30_000, {})
    correct = log.classifications[:, -1, 0] == bank.skill_model.components.pattern[component]
    check = f"{correct.mean():.1%} of patterns right"
    return RatioRow(
        "Adaptive test by 6 skills (GDI)", "R cdcatR (stated)", CDCATR, ours, "students/s", 1000, check
    )


def measure_shadow_row(work, bank, rules, students, goal):
    """The peer is the same loop with every shadow test sent to HiGHS."""
    model, few = build_ability_model(bank).components, 15
    ours, _, log = measure_rate(bank, model, "shadow-shannon", students, rules)
    with mock.patch.object(flow, "MAX_PAIRS", 0), mock.patch.object(branching, "MAX_ROWS", 0):
        theirs, _, peer = measure_rate(bank, model, "shadow-shannon", few, rules)
    same = (peer.item == log.item[:few]).all(axis=1).sum()
    broken = (
        build_constraints(Blueprint(length=LENGTH, **rules), bank.attributes).find_violations(log.item).sum()
    )
    check = f"{same} of {few} tests identical; {broken} of {students:,} break a constraint"
    return RatioRow(work, "HiGHS at each step", theirs, ours, "students/s", goal, check)


def measure_ratios():
    plain = read_bank(get_shared_directory() / "peers" / "cat" / "bank_3pl.csv")
    bank = add_skills(plain, np.random.default_rng(2027))
    return [
        measure_ability_row(plain),
        measure_skills_row(bank),
        measure_shadow_row("Shadow test, content and key bounds", bank, CONTENT_AND_KEY, 20_000, 2000),
        measure_shadow_row("Shadow test, bounds, a sum and enemies", bank, MIXED, 1000, 30),
    ]


if __name__ == "__main__":
    print_ratios(measure_ratios())
