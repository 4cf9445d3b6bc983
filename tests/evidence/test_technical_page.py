"""The technical report: what it says, what it keeps to itself, and how it stands in a browser."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support.assessments import LOOSE_GATE, extract_text, render_page, run_stages, write_assessment
from support.designs import make_design, simulate_model
from support.report_browser import find_page_faults, launch_chromium

from masterymap.config.fit import FitSettings
from masterymap.config.report import ReportSettings
from masterymap.errors import NotConvergedError
from masterymap.reporting.technical.inputs import WithheldTotals
from masterymap.reporting.technical.page import render_technical

MARKUP = "<b>&\"x'"


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    """A run that fails the gate, over the results of one that passed."""
    design = make_design(12, 2)
    paths = write_assessment(
        tmp_path_factory.mktemp("failed"), design, simulate_model(design, 300)[2].answers.steps
    )
    earlier = run_stages(paths)
    with pytest.raises(NotConvergedError):
        run_stages(paths, settings=FitSettings(max_draws=20))
    return render_page(paths, failed=True), earlier


@pytest.fixture(scope="module")
def one_ability(tmp_path_factory):
    design = make_design(20, 3, two_point=1)
    items = (f"{MARKUP},#2", "1", "a_very_long_item_name_" * 4, *design.items[3:])
    design = replace(
        design, items=items, skills=(MARKUP, "1", "Análisis_de_datos_y_finanzas_personales_" * 2)
    )
    steps = simulate_model(design, 1200, "2pl")[2].answers.steps
    groups = {MARKUP: np.array([MARKUP, "other"] * 600)}
    paths = write_assessment(tmp_path_factory.mktemp("level"), design, steps, groups)
    run_stages(paths, "fusion", settings=LOOSE_GATE)
    return render_page(paths)


def test_the_summary_comes_first_and_names_the_faults(faulty):
    test, paths, *_ = faulty
    summary = extract_text(render_page(paths))
    assert "The skill results say more than the total score does." in summary
    assert f"fare differently by group on item {next(iter(test.faults['dif']))}." in summary
    assert "dispute the skills of items" in summary and "A rival Q-matrix fits better: true." in summary
    assert "This gate is looser than the usual" in summary


def test_one_ability_is_said_plainly(one_ability):
    assert "Its skill results mostly restate the total score." in extract_text(one_ability)
    assert "Sound Is the Q-matrix right?" not in extract_text(one_ability)
    assert re.search(
        r"[23]PL [^A-Z]* best .*Reduced fusion model reported", extract_text(one_ability, "comparison")
    )


def test_ids_stay_text_and_keep_their_parameters(one_ability):
    assert MARKUP not in one_ability and f"r*(step 2, {MARKUP})" in extract_text(one_ability, "items")
    assert len(re.findall(r"π\*(?:\(step 2\))? \d", extract_text(one_ability, "items"))) == 21


def test_no_student_and_no_small_group_is_shown(faulty):
    text = render_page(faulty[1])
    assert not re.search(r"id\d{6}", text) and "tiny-group" not in text
    first = extract_text(text, "items").split("Standing is the mean")[1].split(" q2 ")[0]
    assert "E – – – –" in first and first.count("– – – –") == 2
    assert "focal" in extract_text(text, "fairness") and "focal" not in render_page(faulty[1], min_group=1000)


def test_withheld_totals_leave_the_checks_but_no_result_of_all_students(faulty):
    test, paths, *_ = faulty
    withheld = WithheldTotals(test=True, items=frozenset(test.design.items))
    page = render_technical(paths, "Test", ReportSettings(), {}, withheld=withheld)
    assert "SRMSR" in extract_text(page, "fit") and "Mean score – –" in extract_text(page, "fit")
    assert not re.search(r"\d%", extract_text(page, "items") + extract_text(page, "students"))
    assert not re.search(r"\d%", extract_text(page, "skills").split("Others earn")[1].split("How the")[0])
    assert "share of points by percentile" not in page and "distribution of scores" not in page


def test_a_class_under_the_mask_has_no_figures(faulty, tmp_path):
    test, calibrated, *_ = faulty
    paths = write_assessment(tmp_path, test.design, test.points[:4])
    run_stages(paths, calibration=calibrated.calibration)
    text = render_page(paths)
    assert "Too few students" in extract_text(text) and not re.search(r"\d%", extract_text(text))
    assert not any(f'id="{name}"' in text for name in ("fit", "skills", "items", "students"))


def test_a_failed_gate_shows_the_chains_and_nothing_stale(failed):
    text, earlier = failed
    assert "Do not use this fit: it did not converge." in extract_text(text)
    assert text.count('aria-label="Trace of') == text.count('aria-label="Ranks of') == 4
    assert earlier.calibration_id not in text and 'id="fit"' not in text


def test_every_form_passes_in_a_browser(faulty, failed, one_ability, tmp_path):
    with launch_chromium() as browser:
        for text in (render_page(faulty[1]), failed[0], one_ability):
            (tmp_path / "technical.html").write_text(text, encoding="utf-8")
            assert find_page_faults(browser, tmp_path / "technical.html") == []
