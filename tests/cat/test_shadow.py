import numpy as np
import pytest
from support import cat_reference as reference
from support.banks import administer_strategy, build_random_bank, draw_random_points

from masterymap.cat.assembly import branch_and_bound, solvers
from masterymap.cat.assembly.constraints import build_constraints
from masterymap.cat.assembly.integer_program import is_feasible, require_feasible
from masterymap.cat.exposure import ADMINISTERED, INELIGIBLE, UNAVAILABLE
from masterymap.config.cat import Blueprint
from masterymap.errors import InputError

KINDS = ("one column", "two columns", "three columns", "sums and enemies", "passages")


def draw_random_rules(rng, bank, kind):
    """Tight constraints around a random test, so most can be met and few are met by accident."""
    length = int(rng.integers(5, 11))
    test = bank.attributes.iloc[rng.permutation(len(bank))[:length]]

    def draw_range(count, slack=2):
        return max(0, int(count - rng.integers(slack))), int(count + rng.integers(slack))

    names = ("content", "key", "format")[: {"two columns": 2, "three columns": 3}.get(kind, 1)]
    labels = {name: rng.permutation(bank.attributes[name].unique())[: rng.integers(1, 5)] for name in names}
    bounds = {
        name: {str(label): draw_range((test[name] == label).sum()) for label in labels[name]}
        for name in names
    }
    rules = {"length": length, "bounds": bounds}
    if kind == "sums and enemies":
        rules["sums"] = {"words": draw_range(test["words"].sum(), 15)}
        rules["enemies"] = [list(rng.permutation(bank.design.items)[: rng.integers(2, 5)]) for _ in range(6)]
    if kind == "passages":
        rules["passages"] = {"count": (2, 3), "items": (2, 3)}
    return rules


def solve_without_fallback(_solver, program):
    return branch_and_bound.solve_by_branch_and_bound(program)


@pytest.mark.parametrize("kind", KINDS)
def test_every_shadow_test_has_the_objective_of_an_independent_program(kind, monkeypatch):
    rng = np.random.default_rng(len(kind))
    monkeypatch.setattr(solvers.BranchAndBoundSolver, "_solve_program", solve_without_fallback)
    bank, solved = build_random_bank(rng, 30), 0
    for trial in range(60):
        rules = draw_random_rules(rng, bank, kind)
        constraints = build_constraints(Blueprint(**rules), bank.attributes)
        fastest = solvers.create_solver(constraints, rules["length"], 100.0)
        assert isinstance(fastest, solvers.FlowSolver) == (kind in KINDS[:2])
        # Rounding makes ties, as copies of an item do.
        information = rng.exponential(0.4, 30).round(1 if trial % 3 == 0 else 12)
        item_states = rng.choice(3, 30, p=[0.1, 0.9, 0] if trial % 2 else [0.1, 0.4, 0.5]).astype(np.int8)
        administered = rng.permutation(30)[: rng.integers(4)]
        item_states[administered] = ADMINISTERED
        value = information - 100 * (item_states == INELIGIBLE)
        expected = reference.assemble_best_test(
            bank.attributes, rules, value, administered, item_states != UNAVAILABLE
        )
        solved += expected is not None
        general = [solvers.HighsSolver(constraints, rules["length"], 100.0)] if trial < 10 else []
        for solver in (fastest, *general):
            found = solver.solve(information, item_states, rules["length"])
            assert (found is None) == (expected is None)
            if found is not None:
                found = np.union1d(found, administered)
                assert len(found) == rules["length"] and (item_states[found] != UNAVAILABLE).all()
                assert reference.satisfies_constraints(bank.attributes, rules, found)
                assert value[found].sum() == pytest.approx(value[expected].sum(), abs=1e-6)
    assert solved >= 25


def draw_feasible_rules(rng, bank, kind):
    while True:
        rules = draw_random_rules(rng, bank, kind)
        constraints = build_constraints(Blueprint(**rules), bank.attributes)
        if is_feasible(constraints, np.ones(len(bank), bool), rules["length"]):
            return rules, constraints


@pytest.mark.parametrize("kind", KINDS[:4])
def test_a_shadow_strategy_gives_the_shadow_test_s_best_item_for_the_skills(kind):
    rng = np.random.default_rng(11)
    bank = build_random_bank(rng, 30, max_points=2)
    rules, _ = draw_feasible_rules(rng, bank, kind)
    log = administer_strategy(bank, "shadow-shannon", draw_random_points(rng, bank, 2), **rules)
    for student, step in np.ndindex(log.item.shape):
        administered = log.item[student, :step]
        answers = list(zip(administered, log.points[student], strict=False))
        fisher = reference.compute_information(bank, reference.estimate_ability(bank, answers)[0])
        shadow = np.setdiff1d(
            reference.assemble_best_test(bank.attributes, rules, fisher, administered, np.ones(30)),
            administered,
        )
        expected = max(
            shadow, key=lambda item: reference.compute_selection_index("shannon", bank, answers, item, fisher)
        )
        assert log.item[student, step] == expected


@pytest.mark.parametrize("extra", [{}, {"exposure": 0.3}, {"stop": {"pattern": 0.3}}], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_no_finished_test_breaks_a_constraint(kind, extra):
    rng = np.random.default_rng(12)
    bank = build_random_bank(rng, 36)
    rules, constraints = draw_feasible_rules(rng, bank, kind)
    points = draw_random_points(rng, bank, 40)
    log = administer_strategy(bank, "shadow-kl", points, **rules, **extra)
    assert "stop" in extra or (log.length == rules["length"]).all()
    for items, length in zip(log.item, log.length, strict=True):
        assert reference.satisfies_constraints(bank.attributes, rules, items[:length])
    tests = np.vstack([log.item, administer_strategy(bank, "random", points, **rules, **extra).item])
    assert list(constraints.find_violations(tests)) == [
        not reference.satisfies_constraints(bank.attributes, rules, t[t >= 0]) for t in tests
    ]


def test_the_items_of_a_passage_come_together():
    rng = np.random.default_rng(13)
    bank = build_random_bank(rng, 36)
    log = administer_strategy(bank, "shadow-gdi", draw_random_points(rng, bank, 30), length=12, passages={})
    for items in log.item:
        passages = bank.attributes["passage"].iloc[items].reset_index(drop=True).dropna()
        assert all(np.ptp(part.index) == len(part) - 1 for _, part in passages.groupby(passages))


def test_highs_takes_over_where_branching_gives_up(monkeypatch):
    rng = np.random.default_rng(14)
    bank = build_random_bank(rng, 30)
    rules, _ = draw_feasible_rules(rng, bank, "sums and enemies")
    points = draw_random_points(rng, bank, 2)
    expected = administer_strategy(bank, "shadow-shannon", points, **rules)
    monkeypatch.setattr(branch_and_bound, "MAX_WORK", 1)
    assert (administer_strategy(bank, "shadow-shannon", points, **rules).item == expected.item).all()


def test_a_refusal_names_the_constraints_in_conflict_and_no_others():
    bank = build_random_bank(np.random.default_rng(15))
    bounds = {"content": {"a": (5, 8), "b": (6, 8), "c": (0, 9)}, "key": {"A": (0, 5)}}
    constraints = build_constraints(
        Blueprint(length=10, bounds=bounds, enemies=[["I1", "I2"]]), bank.attributes
    )
    with pytest.raises(InputError) as error:
        require_feasible(constraints, np.ones(30, bool), 10)
    message = str(error.value)
    assert "content a" in message and "content b" in message
    assert not any(other in message for other in ("content c", "key", "I1"))


def test_names_match_in_any_case_and_every_error_is_listed():
    columns = build_random_bank(np.random.default_rng(16)).attributes.assign(
        level=np.resize([1.0, 2.0, np.nan], 30)
    )
    typed = build_constraints(
        Blueprint(length=5, bounds={"Key": {" a": (1, 2)}, "level": {2: (1, 2)}}), columns
    )
    assert (typed.rows == [columns["key"] == "A", columns["level"] == 2]).all()
    invalid = {"bounds": {"contnet": {"a": (1, 2)}, "key": {"E": (0, 1)}}, "sums": {"level": (1, 9)}}
    with pytest.raises(InputError, match=r"(?s)mean `content`.*`E`.*A.*Add one for I2.*`X1`"):
        build_constraints(Blueprint(length=5, enemies=[["I1", "X1"]], **invalid), columns)
