import numpy as np
import pandas as pd
import pytest
from support.banks import administer_strategy, build_random_bank, draw_random_points

from masterymap.cat.assembly.constraints import build_constraints
from masterymap.cat.bank import ItemBank
from masterymap.cat.cohort import build_ability_model, build_replay_cohort
from masterymap.cat.posteriors.patterns import PatternSkillModel
from masterymap.cat.study import run_replay, run_simulation
from masterymap.config.cat import STRATEGIES, Blueprint, CatSettings
from masterymap.config.fit import ScoreSettings
from masterymap.errors import InputError
from masterymap.fitting.frames import build_design
from masterymap.models.ability import AbilityScale
from masterymap.models.base import MixtureComponents
from masterymap.models.design import ResponseMatrix


def replay_points(bank, points, threads=1, **settings):
    ids = pd.Index([f"s{row}" for row in range(len(points))])
    answers = ResponseMatrix(bank.design.to_steps(points))
    return run_replay(bank, ids, answers, CatSettings(**settings), threads=threads)


def get_last_rows(study):
    return study.metrics.groupby("strategy").last()


def test_replay_of_the_whole_test_gives_the_full_test_result():
    rng = np.random.default_rng(1)
    bank = build_random_bank(rng, 20, max_points=2, nodes=2)
    points = draw_random_points(rng, bank, 60, missing=0.4)
    points[0] = -1
    study = replay_points(bank, points, strategies=STRATEGIES)
    last = get_last_rows(study)
    assert len(last) == len(STRATEGIES) and study.summary.students == 59
    assert (last["theta_rmse"] < 1e-6).all()
    assert (last[["skill_agreement", "pattern_agreement", "status_agreement"]] == 1).all(axis=None)
    for _, steps in study.steps.groupby("strategy"):
        seen = np.full_like(points, -1)
        seen[steps["student_id"].str[1:].astype(int), steps["item_id"].str[1:].astype(int)] = steps[
            "response"
        ]
        assert (seen == points).all() and len(steps) == (points >= 0).sum()


def test_the_metrics_are_what_the_steps_show():
    rng = np.random.default_rng(2)
    bank = build_random_bank(rng, 12)
    study = replay_points(bank, draw_random_points(rng, bank, 40), strategies=["alpha-gdi"])
    theta = study.steps.pivot(index="student_id", columns="step", values="theta")
    tests = study.steps[study.steps["step"] <= 4].groupby("student_id")["item_id"].agg(set).tolist()
    overlaps = [len(one & other) / 4 for i, one in enumerate(tests) for other in tests[:i]]
    row = study.metrics.set_index("length").loc[4]
    assert row["theta_bias"] == pytest.approx((theta[4] - theta[12]).mean(), abs=1e-6)
    assert row["theta_rmse"] == pytest.approx(np.sqrt(((theta[4] - theta[12]) ** 2).mean()), abs=1e-6)
    assert row["theta_correlation"] == pytest.approx(theta[4].corr(theta[12]))
    assert row["overlap"] == pytest.approx(np.mean(overlaps))
    assert row["items_used"] == len(set.union(*tests))


def test_monte_carlo_errors_match_the_spread_over_seeds():
    bank = build_random_bank(np.random.default_rng(3), 20)
    settings = CatSettings(mode="simulate", length=3, students=300, strategies=["theta"])
    runs = pd.concat(
        get_last_rows(run_simulation(bank, build_ability_model(bank), settings, seed)) for seed in range(60)
    )
    for name in ("theta_bias", "theta_rmse", "theta_correlation", "skill_agreement", "overlap"):
        assert runs[f"{name}_se"].mean() == pytest.approx(runs[name].std(), rel=0.3), name


def test_each_kind_of_criterion_does_best_at_its_own_job():
    bank = build_random_bank(np.random.default_rng(4), 100, skills=4, max_points=2)
    settings = CatSettings(mode="simulate", length=15, students=1500)
    by_skills = get_last_rows(run_simulation(bank, bank.skill_model, settings))["pattern_agreement"]
    assert by_skills["alpha-shannon"] > 0.9 > by_skills["shadow-shannon"] > by_skills["random"]
    by_ability = get_last_rows(run_simulation(bank, build_ability_model(bank), settings))
    rmse = by_ability["theta_rmse"]
    assert max(rmse["theta"], rmse["shadow-shannon"]) < 0.35 < min(rmse["alpha-shannon"], rmse["random"])
    assert (by_ability["theta_bias"].abs() < 4 * by_ability["theta_bias_se"]).all()


@pytest.mark.parametrize("target", [0.15, 0.3])
def test_the_greatest_exposure_stays_near_its_target(target):
    bank = build_random_bank(np.random.default_rng(5), 120)
    strategies = ["theta", "alpha-kl", "dual", "shadow-shannon"]
    bounds = {"content": dict.fromkeys("abc", (3, 5)), "key": dict.fromkeys("ABCD", (2, 4))}
    rules = {"length": 12, "exposure": target, "bounds": bounds, "students": 400}
    study = run_simulation(
        bank, bank.skill_model, CatSettings(mode="simulate", strategies=strategies, **rules)
    )
    last = get_last_rows(study)
    assert last["max_exposure"].to_numpy() == pytest.approx(target, abs=0.02)
    assert last.loc["shadow-shannon", "violations"] == 0 < last.loc["theta", "violations"]
    assert study.summary.answer.strategy == "shadow-shannon" and not study.summary.cautions


def test_an_exposure_target_that_cannot_be_met_is_reported():
    bank = build_random_bank(np.random.default_rng(6), 20)
    study = run_simulation(
        bank, bank.skill_model, CatSettings(mode="simulate", length=10, exposure=0.2, students=100)
    )
    assert (get_last_rows(study)["mean_items"] == 10).all()
    assert "over the target of 20%" in study.summary.cautions[0]


def test_variable_length_ends_as_sure_as_was_asked():
    bank = build_random_bank(np.random.default_rng(7), 100)
    settings = CatSettings(mode="simulate", length=60, stop={"min_length": 2}, strategies=["alpha-gdi"])
    study = run_simulation(bank, bank.skill_model, settings)
    last = get_last_rows(study).iloc[0]
    assert 0.8 < last["pattern_agreement"] < 0.93
    assert last["mean_items"] == len(study.steps) / 2000 < 15


def test_students_whose_booklets_cannot_meet_the_constraints_are_left_out():
    rng = np.random.default_rng(8)
    bank = build_random_bank(rng, 18)
    points = draw_random_points(rng, bank, 30)
    points[:10, ::3] = -1
    rules = {"length": 6, "bounds": {"content": {"a": (2, 3)}}}
    study = replay_points(bank, points, **rules)
    assert (study.summary.students, study.summary.left_out) == (20, 10)
    assert get_last_rows(study).loc["shadow-shannon", "violations"] == 0
    with pytest.raises(InputError, match="12 that a student answered can have 2 to 3 items with content a"):
        replay_points(bank, points[:10], **rules)


def test_a_skill_that_was_never_asked_about_does_not_count():
    rng = np.random.default_rng(9)
    bank = build_random_bank(rng, 30)
    points = draw_random_points(rng, bank, 3)
    points[0, bank.design.q[:, 1] == 1] = -1
    constraints = build_constraints(Blueprint(), bank.attributes)
    cohort = build_replay_cohort(bank, list("abc"), points, constraints, ScoreSettings(), 1)
    assert cohort.tested.tolist() == [0b101, 0b111, 0b111]


def test_results_do_not_depend_on_the_threads():
    rng = np.random.default_rng(10)
    bank = build_random_bank(rng)
    points = draw_random_points(rng, bank, 200)
    one, two = (replay_points(bank, points, threads, length=8, exposure=0.5) for threads in (1, 2))
    assert one.metrics.equals(two.metrics) and one.steps.equals(two.steps)


def test_replay_of_ecpe_ends_at_the_results_of_other_programs(shared):
    def read(directory, name):
        return pd.read_csv(shared / directory / "ecpe" / f"{name}.csv", index_col=0)

    responses = read("data", "responses")
    design = build_design(responses, read("data", "qmatrix"))
    shares, probabilities = (
        read("reference", "rrum_class_proportions"),
        read("reference", "rrum_item_prob_by_class"),
    )
    pattern = (shares[list(design.skills)].to_numpy() @ [1, 2, 4]).astype(np.uint32)
    components = MixtureComponents(
        probabilities.to_numpy(), shares["proportion"].to_numpy(), pattern, np.zeros(8)
    )
    ability = AbilityScale(*read("reference", "irt_2pl_items")[["a", "b", "c"]].to_numpy().T)
    bank = ItemBank(PatternSkillModel(design, components), ability, pd.DataFrame(index=design.items))
    log = administer_strategy(bank, "shadow-shannon", responses.to_numpy(), length=28)
    assert log.theta[:, -1] == pytest.approx(read("reference", "irt_2pl_eap")["eap"].to_numpy(), abs=0.005)
    theirs = read("reference", "rrum_mastery").to_numpy()
    assert (design.decode_patterns(log.classifications[:, -1, 0]) == (theirs > 0.5))[
        abs(theirs - 0.5) > 1e-4
    ].all()
