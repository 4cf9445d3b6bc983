"""The Python toolkit against the pipeline's files, the reference results and the worked notebook."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from support.designs import convert_to_frames, make_design, pivot_by_student, read_public_data, simulate_model
from support.pipeline import run_masterymap
from support.report_browser import launch_chromium

import masterymap
from masterymap.paths import AssessmentPaths
from masterymap.storage import read_csv, read_json

NOTEBOOK = Path(__file__).parents[2] / "docs/release-decision.ipynb"
SEED = 2027
DESIGN = make_design(12, 2, two_point=1)
RESPONSES, QMATRIX = convert_to_frames(DESIGN, simulate_model(DESIGN, 400)[2].answers.steps)


@pytest.fixture(scope="module")
def state_test(tmp_path_factory):
    """A state file's results from the pipeline, and its export and fit from Python."""
    directory = tmp_path_factory.mktemp("state")
    options = "--model hoirt --correlation 0.6 --format staar --students 600 --items 16 --skills 2"
    run_masterymap("simulate", directory, *options.split(), "--two-point-items", 2, "--seed", SEED)
    (directory / "config.yaml").write_text(
        f"seed: {SEED}\nassessments:\n  math: {{responses: exports/*.txt, qmatrix: qmatrix.csv}}\n"
    )
    run_masterymap("run", directory / "config.yaml", "--cores", 1, "--until", "evidence")
    export = masterymap.read_export(directory / "exports/*.txt", qmatrix=directory / "qmatrix.csv")
    return AssessmentPaths(directory / "results/math"), export, masterymap.fit(export, seed=SEED)


@pytest.fixture(scope="module")
def discrete_fit():
    return masterymap.fit(RESPONSES, QMATRIX, "rrum")


def test_the_export_the_fit_and_the_scores_equal_the_pipelines_files(state_test):
    paths, export, fit = state_test
    for name in ("responses", "students", "options", "blanks"):
        pd.testing.assert_frame_equal(
            getattr(export, name).reset_index(), pd.read_parquet(getattr(paths, name))
        )
    assert fit.summary == read_json(paths.fit("hoirt").summary) and fit.calibration.cut.source == "meets"
    assert fit.calibration.id == read_json(paths.verdict)["calibration_id"]
    pd.testing.assert_frame_equal(fit.draws, pd.read_parquet(paths.fit("hoirt").draws), check_exact=True)
    pd.testing.assert_frame_equal(fit.score(export), pd.read_parquet(paths.skill_scores), check_exact=True)


def test_the_evaluation_equals_the_pipelines_files(state_test):
    paths, _, fit = state_test
    evaluation, expected = fit.evaluate(), read_json(paths.evidence)
    assert json.loads(evaluation.evidence.model_dump_json()) == expected
    assert all(isinstance(table, pd.DataFrame) for table in evaluation.values()) and len(evaluation) == 15
    assert evaluation.model_fit.loc["hoirt", "m2"] == expected["m2"]["m2"]
    assert evaluation["item_fit"]["rmsd"].to_dict() == {
        item: row["rmsd"] for item, row in expected["item_fit"]["items"].items()
    }
    assert len(evaluation.dif) == sum(len(row["delta"]) for row in expected["dif"]["comparisons"]) > 0
    assert list(evaluation.qmatrix_suggestions) == list(read_csv(paths.qmatrix_suggestions))
    pd.testing.assert_frame_equal(
        evaluation.person_fit.reset_index(), pd.read_parquet(paths.student_fit), check_dtype=False
    )


def test_a_stricter_cut_lowers_mastery_and_leaves_the_shares(state_test):
    _, export, fit = state_test
    lenient, strict = (fit.score(export, cut=cut) for cut in (0.4, 0.8))
    assert (strict["p_mastery"] <= lenient["p_mastery"]).all() and strict["expected_share"].equals(
        lenient["expected_share"]
    )
    refit = masterymap.fit(export, seed=SEED, cut=0.8)
    pd.testing.assert_frame_equal(refit.score(export), strict)


def test_profile_probabilities_sum_to_the_mastery_probabilities(state_test, discrete_fit):
    for fit, responses, tolerance in (
        (discrete_fit, RESPONSES, 1e-5),
        (state_test[2], state_test[1].responses[:50], 0.06),
    ):
        profiles, p_mastery = fit.profiles(responses), pivot_by_student(fit.score(responses))
        by_id = profiles.groupby("student_id", sort=False)["probability"]
        np.testing.assert_allclose(by_id.sum(), 1, atol=1e-5)
        assert by_id.is_monotonic_decreasing.all()
        for k in range(2):
            mastered = profiles["probability"].where(profiles["profile"].str[k] == "1", 0)
            np.testing.assert_allclose(
                mastered.groupby(profiles["student_id"], sort=False).sum(), p_mastery[:, k], atol=tolerance
            )


def test_predictions_are_shaped_like_the_responses_and_beat_item_means(discrete_fit):
    hidden = RESPONSES.iloc[::-1, ::-1].assign(q5=np.nan)
    predicted = discrete_fit.predict(hidden)
    assert predicted.index.equals(hidden.index) and predicted.columns.equals(hidden.columns)
    assert predicted.mean().to_dict() == pytest.approx(RESPONSES.mean().to_dict(), abs=0.04)
    assert ((predicted["q5"] - RESPONSES["q5"]) ** 2).mean() < 0.85 * RESPONSES["q5"].var()


def test_groups_and_rivals_are_matched_by_id(discrete_fit):
    groups = pd.Series(np.where(RESPONSES["q4"] == 1, "passed", "failed"), RESPONSES.index, name="q4").iloc[
        ::-1
    ]
    evaluation = discrete_fit.evaluate(groups=groups, rivals={"same": QMATRIX.iloc[::-1]}, dif_group=50)
    assert evaluation.dif.set_index("item_id")["delta"].abs().idxmax() == "q4" and evaluation.needs_review
    assert evaluation.rivals.loc["same", "bic"] == evaluation.rivals.loc["In use", "bic"]


def test_other_students_are_checked_as_under_a_frozen_calibration(discrete_fit):
    evaluation = discrete_fit.evaluate(RESPONSES[:30])
    assert "frozen" in evaluation.skipped.loc["comparison", "reason"] and evaluation.comparison.empty
    assert (
        evaluation.person_fit.index.equals(RESPONSES.index[:30]) and evaluation.model_fit["m2"].isna().all()
    )


def test_fits_to_the_same_responses_are_compared(discrete_fit):
    table = masterymap.compare(discrete_fit, ability=masterymap.fit(RESPONSES, QMATRIX, "2pl"))
    assert table["loo"].idxmax() == table["bic"].idxmin() == "rrum" and table.loc["ability", "loo_behind"] > 0
    assert table.loc["rrum", "loo"] == discrete_fit.evaluate().comparison.loc["rrum", "loo"]
    with pytest.raises(masterymap.InputError, match="different responses"):
        masterymap.compare(discrete_fit, fewer=masterymap.fit(RESPONSES[:300], QMATRIX, "dina"))
    with pytest.raises(masterymap.InputError, match="Name them"):
        masterymap.compare(discrete_fit, discrete_fit)


def test_arviz_finds_the_same_diagnostics_in_the_draws(discrete_fit):
    rhat = [float(array_stats.rhat(draws)) for draws in discrete_fit.to_arviz().values()]
    assert rhat == pytest.approx(discrete_fit.parameters["rhat"].tolist(), abs=1e-4)


def test_plots_are_styled_and_leave_the_notebook_alone(discrete_fit):
    names = ("chains", "qmatrix", "items", "scores", "correlations", "rule_space")
    fragments = [discrete_fit.plot(name)._repr_html_() for name in names]
    assert all("<svg" in fragment for fragment in fragments)
    with launch_chromium() as browser:
        page = browser.new_page()
        page.set_content("<p id='outside'>Text</p>" + "".join(fragments))
        assert page.eval_on_selector(".line.s1", "line => getComputedStyle(line).stroke") == "rgb(184, 84, 0)"
        assert page.eval_on_selector("#outside", "text => getComputedStyle(text).color") == "rgb(0, 0, 0)"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: masterymap.fit(RESPONSES), "qmatrix is required"),
        (lambda fit: masterymap.fit(RESPONSES, QMATRIX, cut=70), "`cut"),
        (lambda fit: masterymap.read_export("missing.csv"), "missing.csv"),
        (lambda fit: masterymap.read_export("answers.csv", qmatix="q.csv"), "Did you mean `qmatrix`"),
        (lambda fit: fit.plot("trace"), "Choose from chains"),
        (lambda fit: fit.evaluate(groups=pd.Series(["a"] * 400)), "student ids"),
        (lambda fit: fit.evaluate(rivals={"file": "q.csv"}), "data frame"),
    ],
)
def test_invalid_arguments_are_named(discrete_fit, call, message):
    with pytest.raises(masterymap.InputError, match=message):
        call(discrete_fit)


def test_a_bayesian_fit_of_ecpe_matches_the_reference(shared):
    responses, qmatrix = read_public_data(shared, "ecpe")
    fit = masterymap.fit(responses, qmatrix, "dina", structure="saturated")
    expected, actual = (
        read_json(shared / "reference/ecpe/dina_summary.json"),
        fit.evaluate().model_fit.iloc[0],
    )
    assert (actual["df"], actual["m2"]) == (expected["M2_df"], pytest.approx(expected["M2"], abs=3))
    assert (actual["rmsea2"], actual["srmsr"]) == pytest.approx(
        (expected["RMSEA2"], expected["SRMSR"]), abs=1e-3
    )
    # The posterior mean gives weight to classes that are empty at the maximum, where the two agree to .002.
    assert 0 < expected["accuracy_pattern_MAP"] - actual["profile_accuracy"] < 0.02


@pytest.mark.filterwarnings("ignore:.*key")
def test_the_notebook_finds_its_planted_faults_and_then_releases(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    names = {}
    for cell in read_json(NOTEBOOK)["cells"]:
        if cell["cell_type"] == "code":
            exec(compile("".join(cell["source"]), cell["id"], "exec"), names)
    first, item_ids = names["first_evaluation"], names["qmatrix"].index
    assert first.needs_review and "check the key" in first.item_fit.loc[item_ids[4], "flags"]
    assert set(first.qmatrix_suggestions["item_id"]) == {item_ids[0]}
    assert names["release"] and (names["directory"] / "calibration.json").is_file()
