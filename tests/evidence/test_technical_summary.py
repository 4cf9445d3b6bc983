"""The page's summary reports every fault that its tables show, and claims nothing that was not tested."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.assessments import extract_text, render_page, run_stages, write_assessment
from support.designs import make_design, simulate_model

from masterymap.evidence.comparison import ComparedFit, compare_models
from masterymap.reporting.technical.flags import ItemFlag, collect_item_flags
from masterymap.reporting.technical.questions import assess_model_choice
from masterymap.reporting.technical.summary import summarize_evidence
from masterymap.schemas.evidence import SkippedCheck
from masterymap.storage import read_csv, read_json, write_parquet

FORMULA = "=2+2"


@pytest.fixture(scope="module")
def continuous(tmp_path_factory):
    """Under `auto`: a coin flip (q3), a miscategorized item (FORMULA), and a mistranslated one (q7)."""
    design, rng = make_design(24, 3, two_point=1), np.random.default_rng(0)
    design = replace(
        design, q=np.eye(3, dtype=np.int8)[np.arange(24) % 3], items=(*design.items[:-1], FORMULA)
    )
    model, values, _ = simulate_model(design, 1, "hoirt")
    values[-3:] = 0.8
    points = design.to_points(model.simulate(values, rng.standard_normal(1500), rng).answers.steps)
    language = np.where(rng.random(1500) < 0.3, "spanish", "english")
    points[:, 2] = rng.random(1500) < 0.5
    points[(language == "spanish") & (rng.random(1500) < 0.5), 6] = 0
    design.q[-1] = design.q[0]
    paths = write_assessment(tmp_path_factory.mktemp("continuous"), design, design.to_steps(points))
    write_parquet(pd.read_parquet(paths.students).assign(language=language), paths.students)
    return paths, run_stages(paths, "auto")


def summarize_answers(evidence):
    """The answers by section."""
    summary = summarize_evidence(evidence, None, collect_item_flags(evidence, []), [])
    return {answer.section: answer for answer in summary.answers}


def test_the_page_says_which_model_is_reported_and_why(continuous):
    paths, evidence = continuous
    page = render_page(paths)
    assert set(evidence.get_skip_reasons()) == {"distractors", "rule_space"}
    assert "reports hoirt, because hoirt explains the answers better" in extract_text(page)
    assert "fusion not sampled" in extract_text(page, "comparison") and "did not converge" not in page
    assert "The cut is a fixed share" in extract_text(page, "skills")
    assert f"{evidence.traits.correlations[1][0]:.2f}" in extract_text(page, "skills")
    assert [skill.loading for skill in evidence.traits.skills.values()] == pytest.approx([0.8] * 3, abs=0.08)
    assert "a Discrimination" in extract_text(page, "items") and "intercept(step 2)" in page


def test_planted_faults_reach_the_summary(continuous):
    summary = extract_text(render_page(continuous[0]))
    assert "little better than weaker ones on item q3." in summary
    assert f"dispute the skills of item {FORMULA}." in summary
    assert "fare differently by language on item q7." in summary


def test_suggestions_hold_no_live_formula(continuous):
    path = continuous[0].qmatrix_suggestions
    assert [line.split(",")[0] for line in path.read_text().splitlines()[1:]] == [f"'{FORMULA}"] * 2
    assert read_csv(path)["item_id"].tolist() == [FORMULA] * 2


@pytest.mark.parametrize("flag", sorted(set(ItemFlag) - {ItemFlag.PAIR, ItemFlag.DIF}))
def test_every_flag_of_the_item_table_is_in_the_summary(continuous, flag):
    flagged = {entry: [] for entry in ItemFlag} | {flag: ["planted"]}
    answers = summarize_evidence(continuous[1], None, flagged, []).answers
    assert any("item planted" in answer.text for answer in answers)


def test_untested_pairs_are_not_called_independent(faulty):
    evidence = faulty[2].model_copy(update={"pairs": SkippedCheck(reason="Too few students.")})
    answer = summarize_answers(evidence)["items"]
    assert answer.mark == "unchecked" and "No pair of items was tested" in answer.text


def test_a_better_comparison_model_reaches_the_headline(faulty):
    evidence = faulty[2]
    rrum, dina, _ = evidence.comparison.models
    comparison = evidence.comparison.model_copy(update={"models": [dina, rrum]})
    evidence = evidence.model_copy(update={"comparison": comparison})
    summary = summarize_evidence(evidence, None, collect_item_flags(evidence, []), [])
    assert "Another model explains the answers better." in summary.headline
    assert f"than the reported dina, by {dina.bic - rrum.bic:,.0f} in BIC" in summary.answers[1].text


def test_a_model_that_alone_has_a_loo_is_not_ranked(faulty):
    test, paths, *_ = faulty
    model, values, _ = simulate_model(test.design, 1, "dina")
    draws = values * np.random.default_rng(0).uniform(0.99, 1.01, (50, len(values)))
    summaries = {name: read_json(paths.fit(name).summary) for name in ("rrum", "dina")}
    fits = {"rrum": ComparedFit(summaries["rrum"]), "dina": ComparedFit(summaries["dina"], model, draws)}
    _, dina = compare_models(fits, test.points[:50], 2500, np.random.default_rng(0)).models
    assert dina.loo < 0 and dina.loo_behind is None


def test_a_single_skill_adds_nothing_to_the_total(tmp_path):
    design = make_design(10, 1)
    paths = write_assessment(tmp_path, design, simulate_model(design, 400)[2].answers.steps)
    assert run_stages(paths).skills_add_value
    summary = extract_text(render_page(paths))
    assert "This test has one skill" in summary and "say more than the total score does" not in summary


@pytest.mark.parametrize(("likelihood_gain", "mark"), [(-8, "note"), (50, "review")])
def test_a_fluency_model_is_not_rejected_for_its_parameters_alone(faulty, likelihood_gain, mark):
    evidence = faulty[2]
    reported, rival, _ = evidence.comparison.models
    criteria = {
        "bic": reported.bic - 100,
        "max_log_likelihood": reported.max_log_likelihood + likelihood_gain,
    }
    models = [reported.model_copy(update={"uses_times": True}), rival.model_copy(update=criteria)]
    comparison = evidence.comparison.model_copy(update={"models": models})
    assert assess_model_choice(evidence.model_copy(update={"comparison": comparison})).mark == mark
