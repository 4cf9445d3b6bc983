import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.assessments import write_assessment
from support.banks import build_random_bank
from support.report_browser import find_page_faults, launch_chromium

from masterymap import AdaptiveTest, InputError
from masterymap.config.cat import STRATEGIES, CatSettings
from masterymap.config.report import ReportSettings
from masterymap.fitting.calibration import Calibration
from masterymap.models.base import ModelSpecification
from masterymap.models.registry import build_model
from masterymap.reporting.adaptive import render_adaptive
from masterymap.scoring.ability import estimate_ability
from masterymap.stages import cat
from masterymap.storage import read_json, write_json


def create_calibration(paths, bank, name, rng):
    model = build_model(ModelSpecification(name), bank.design)
    values = model.draw_example_values(rng)
    calibration = Calibration(
        model.specification, bank.design, "mixture", values[None], bank.ability, 500, True
    )
    if paths:
        calibration.save(paths.fit(name).calibration)
        write_json({}, paths.fit(name).summary)
    return calibration


def create_assessment(directory, seed=1, items=12, skills=3, students=80, name="rrum"):
    """A calibrated assessment, without the cost of fitting it."""
    rng = np.random.default_rng(seed)
    bank = build_random_bank(rng, items, min(skills, 8), max_points=2)
    if skills > 8:
        names, q = tuple(map(str, range(skills))), np.eye(skills, dtype=np.int8)[np.arange(items) % skills]
        bank = replace(
            bank, skill_model=replace(bank.skill_model, design=replace(bank.design, skills=names, q=q))
        )
    truth = create_calibration(None, bank, name, rng)
    steps = truth.model.simulate(truth.draws[0], rng.normal(size=students), rng).answers.steps
    paths = write_assessment(directory, bank.design, steps)
    pd.read_parquet(paths.items).join(bank.attributes, on="item_id").to_parquet(paths.items)
    truth.save(paths.calibration)
    write_json({}, paths.fit(name).summary)
    write_json({"calibrated": True, "frozen": False, "converged": {"rrum": True, "2pl": True}}, paths.verdict)
    return paths, bank, steps


def run_stage(paths, **settings):
    cat.run_cat(paths, CatSettings(**settings), seed=1, threads=1)
    return pd.read_parquet(paths.cat_summary), pd.read_parquet(paths.cat_steps), read_json(paths.cat_notes)


def read_page_text(paths):
    page = render_adaptive(paths, "Grade 3", ReportSettings())
    return " ".join(re.sub(r"<[^>]*>", "", page[page.index("<main>") :]).split())


def test_by_default_the_whole_test_is_replayed_and_the_page_opens_with_the_answer(tmp_path):
    paths, bank, answers = create_assessment(tmp_path)
    summary, steps, notes = run_stage(paths)
    assert summary.groupby("strategy")["length"].agg(list).tolist() == [list(range(1, 13))] * 4
    final = steps[steps["step"] == 12].groupby("student_id")["theta"].mean()
    scored = pd.Series(
        estimate_ability(bank.ability, answers)[0], pd.read_parquet(paths.students)["student_id"]
    )
    assert final.to_numpy() == pytest.approx(scored[final.index].to_numpy(), abs=1e-4)
    enough = summary[(summary[["skill_agreement", "theta_correlation"]] >= 0.95).all(axis=1)]
    length = enough.loc[enough["strategy"] != "random", "length"].min()
    assert read_page_text(paths).startswith(f"{length} items, out of the 12 that a student answered, give ")
    assert notes["ran"] and final.index[0] not in read_page_text(paths)


@pytest.mark.parametrize("name", ["hoirt", "rrum"])
@pytest.mark.parametrize("skills", [13, 24])
def test_many_skills_are_replayed(tmp_path, name, skills):
    paths, _, _ = create_assessment(tmp_path, items=48, skills=skills, name=name)
    summary, _, notes = run_stage(paths)
    assert notes["ran"] and (notes["model"], notes["skills"]) == (name, skills)
    assert (summary.loc[summary["length"] == 48, "status_agreement"] == 1).all()
    assert ("matter of degree" if name == "hoirt" else "close approximation") in read_page_text(paths)


@pytest.mark.parametrize(("name", "skills"), [("hoirt", 3), ("rrum", 13)])
@pytest.mark.parametrize("answers_from", ["skills", "ability"])
def test_forms_are_pooled_and_replicated_under_an_approximate_posterior(tmp_path, name, skills, answers_from):
    paths, other = (
        create_assessment(tmp_path / form, seed, 26, skills, name=name)[0] for seed, form in enumerate("ab")
    )
    settings = {"mode": "simulate", "students": 100, "bank_size": 156, "length": 156}
    summary, steps, _ = run_stage(
        paths, pool=[other.calibration], answers_from=answers_from, strategies=["alpha-gdi"], **settings
    )
    assert steps["item_id"].nunique() == 156 and "b:I0~3" in set(steps["item_id"])
    assert summary["skill_agreement"].iloc[-1] > max(0.8, summary["skill_agreement"].iloc[0] + 0.05)


def test_a_pool_of_unlike_models_is_skipped_with_the_remedy(tmp_path):
    paths, other = (create_assessment(tmp_path / name, name=name)[0] for name in ("hoirt", "rrum"))
    notes = run_stage(paths, mode="simulate", pool=[other.calibration])[2]
    assert not notes["ran"] and "same `model`" in notes["remedy"]


@pytest.mark.parametrize(
    ("items", "skills", "name", "reason", "remedy"),
    [(300, 12, "dina", "would be slow", "cat.students"), (12, 3, "rrum", "not calibrated", "`calibration`")],
)
def test_a_skipped_test_has_a_reason_and_a_remedy(tmp_path, items, skills, name, reason, remedy):
    paths, _, _ = create_assessment(tmp_path, items=items, skills=skills, name=name)
    if skills == 3:
        write_json({"calibrated": False}, paths.verdict)
    summary, steps, notes = run_stage(paths)
    assert not notes["ran"] and reason in notes["reason"] and remedy in notes["remedy"]
    assert summary.empty and "theta_rmse" in summary and steps.empty and "item_id" in steps
    assert render_adaptive(paths, "Grade 3", ReportSettings()) is None


def test_turned_off_it_reads_nothing(tmp_path):
    paths = cat.AssessmentPaths(tmp_path)
    cat.run_cat(paths, None, seed=1, threads=1)
    assert "cat: false" in read_json(paths.cat_notes)["reason"]


def test_impossible_constraints_are_rejected_and_nothing_is_written(tmp_path):
    paths, _, _ = create_assessment(tmp_path)
    with pytest.raises(InputError, match="content a"):
        run_stage(paths, length=6, bounds={"content": {"a": (5, 6)}})
    assert not paths.cat_summary.exists()


def test_simulation_from_another_fitted_model_on_a_replicated_bank(tmp_path):
    paths, bank, _ = create_assessment(tmp_path)
    create_calibration(paths, bank, "2pl", np.random.default_rng(2))
    summary, steps, _ = run_stage(paths, mode="simulate", answers_from="2pl", bank_size=40, students=100)
    assert steps["item_id"].nunique() == 40 and "I0~4" in set(steps["item_id"])
    assert summary["length"].max() == 12
    assert "drawn from the 2pl model" in read_page_text(paths)


def test_a_comparison_model_s_students_are_put_on_the_linked_scale(tmp_path):
    paths, bank, _ = create_assessment(tmp_path)
    rival = create_calibration(paths, bank, "2pl", np.random.default_rng(2))
    a, b, c, _, _ = rival.model.get_ability_scale(rival.draws[0])
    linked = bank.ability._replace(a=a / 1.2, b=1 + 1.2 * b, c=c, mean=1.0, sd=1.2)
    replace(Calibration.load(paths.calibration), ability=linked).save(paths.calibration)
    summary, _, _ = run_stage(paths, mode="simulate", answers_from="2pl", strategies=["theta"])
    assert summary["theta_bias"].abs().max() < 0.1


def test_pooled_forms_keep_their_columns_and_hold_an_anchor_once(tmp_path):
    (paths, _, _), (earlier, _, _) = (
        create_assessment(tmp_path / "now"),
        create_assessment(tmp_path / "then", seed=2),
    )
    link = {"to": Calibration.load(earlier.calibration).id, "gaps": {"I0": 0.01, "I1": 0.01}}
    write_json({"link": link}, paths.fit("rrum").summary)
    settings = {"mode": "simulate", "students": 100, "length": 8, "bounds": {"content": {"a": (6, 6)}}}
    summary, steps, _ = run_stage(paths, pool=[earlier.calibration, paths.calibration], **settings)
    assert set(steps["item_id"]) == {f"I{n}" for n in range(2, 12)} | {f"then:I{n}" for n in range(12)}
    assert summary.loc[summary["strategy"] == "shadow-shannon", "violations"].sum() == 0
    other, _, _ = create_assessment(tmp_path / "other", skills=4)
    with pytest.raises(InputError, match="same skills"):
        run_stage(paths, pool=[other.calibration], **settings)


def test_a_bank_without_skills_needs_no_calibration(tmp_path):
    paths, _, _ = create_assessment(tmp_path)
    write_json({"calibrated": False}, paths.verdict)
    (tmp_path / "bank.csv").write_text("item_id,a,b\n" + "".join(f"b{n},2,{n / 10 - 2}\n" for n in range(40)))
    summary, _, notes = run_stage(paths, mode="simulate", bank=tmp_path / "bank.csv", students=200)
    assert notes["strategies"] == ["theta", "shadow-theta", "random"]
    assert summary["skill_agreement"].isna().all()
    assert re.match(
        r"\d+ items, from a bank of 40, give an ability correlation of 0.9", read_page_text(paths)
    )


def test_a_live_test_starts_from_a_calibration_file(tmp_path):
    paths, _, _ = create_assessment(tmp_path)
    items = pd.read_parquet(paths.items).iloc[::-1]
    test = AdaptiveTest(paths.calibration, 2, items=items, bounds={"content": {"b": (2, 2)}})
    assert test.next_item() in ("I1", "I4", "I7", "I10")


def test_the_page_is_accessible_and_keeps_users_text_as_text(tmp_path):
    paths, _, _ = create_assessment(tmp_path)
    pd.read_parquet(paths.items).replace({"content": {"a": "<i>a"}}).to_parquet(paths.items)
    rules = {"length": 6, "bounds": {"content": {"<i>a": (1, 3)}}, "stop": {}, "exposure": 0.7}
    run_stage(paths, strategies=STRATEGIES, **rules)
    page = render_adaptive(paths, "Grade 3", ReportSettings())
    assert "&lt;i&gt;a" in page and "<i>a" not in page
    (tmp_path / "adaptive.html").write_text(page, encoding="utf-8")
    with launch_chromium() as browser:
        assert find_page_faults(browser, tmp_path / "adaptive.html") == []
