"""A second year's form, with abler students, linked to the first by anchor items."""

import numpy as np
import pytest
from support.designs import make_design, simulate_model

from masterymap.config.fit import FitSettings, Link
from masterymap.errors import InputError
from masterymap.fitting.fitter import ModelFitter

DESIGN = make_design(24, 2)
ANCHORS = {item: item for item in DESIGN.items[:10]}


@pytest.fixture(scope="module")
def years(tmp_path_factory):
    model, values, simulated = simulate_model(DESIGN, 3000)
    path = tmp_path_factory.mktemp("first") / "calibration.json"
    first = ModelFitter(DESIGN, simulated.answers, FitSettings(), 1).fit("rrum").calibration
    first.save(path)

    def second(anchors=ANCHORS, leaked=()):
        rng = np.random.default_rng(2)
        later = model.simulate(values, 0.4 + rng.standard_normal(3000), rng)
        for step in leaked:
            later.answers.steps[rng.random(3000) < 0.5, step] = 1
        return ModelFitter(DESIGN, later.answers, FitSettings(), 1).fit(
            "rrum", Link(to=path, items=anchors)
        ), later

    return first, second


def test_growth_is_recovered_and_a_leaked_anchor_is_set_aside(years):
    first, second = years
    fitted, later = second(leaked=[3])
    link = fitted.summary["link"]
    assert link["linked"] and link["drifted"] == ["q4"] and fitted.calibration.linked_to == (first.id,)
    means = fitted.parameters.set_index("parameter")["mean"]
    truth = DESIGN.decode_patterns(later.pattern).mean(axis=0)
    np.testing.assert_allclose(means[["prevalence[s1]", "prevalence[s2]"]], truth, atol=0.015)


def test_a_test_of_one_ability_is_linked_by_its_ability_curves(tmp_path):
    model, values, simulated = simulate_model(DESIGN, 3000, "2pl")
    ModelFitter(DESIGN, simulated.answers, FitSettings(), 1).fit("dina").calibration.save(
        tmp_path / "first.json"
    )
    rng = np.random.default_rng(2)
    later = model.simulate(values, 0.4 + rng.standard_normal(3000), rng).answers
    later.steps[rng.random(3000) < 0.5, 3] = 0
    fitted = ModelFitter(DESIGN, later, FitSettings(), 1).fit(
        "dina", Link(to=tmp_path / "first.json", items=ANCHORS)
    )
    assert fitted.summary["link"]["drifted"] == ["q4"]
    assert fitted.calibration.ability.mean == pytest.approx(0.4, abs=0.08)


def test_a_skill_without_anchors_leaves_the_forms_unlinked(years):
    fitted, _ = years[1]({item: item for item in ("q1", "q3", "q5", "q7")})
    assert "s2" in fitted.summary["link"]["reason"]
    assert fitted.calibration.linked_to == () and fitted.calibration.ability.mean == 0


def test_an_anchor_with_other_skills_is_refused(years):
    with pytest.raises(InputError, match="anchor q1 has other skills"):
        years[1]({"q1": "q2", "q3": "q3", "q4": "q4"})
