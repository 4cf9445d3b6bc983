"""A directory of simulated exports of one test that `masterymap run` takes as it is."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from masterymap.models.base import Model, ModelSpecification
from masterymap.models.registry import build_model, get_capabilities
from masterymap.simulation.administration import simulate_administration, write_truth
from masterymap.simulation.exports import build_qmatrix_table, write_exports
from masterymap.simulation.population import simulate_population
from masterymap.simulation.routing import assign_adaptive_tests, assign_booklets
from masterymap.simulation.scenario import Scenario
from masterymap.simulation.staging import stage_directory
from masterymap.simulation.traits import build_trait_test
from masterymap.storage import write_csv

ASSESSMENT = "simulated"


def write_study(directory: Path, scenario: Scenario) -> Path:
    """Write the exports, config and true values of `scenario` into `directory`, and return the config's path.

    The format changes only how the same students' answers are written.
    """
    rng = np.random.default_rng(scenario.seed)
    model, values = _build_true_model(scenario, rng)
    design = model.design
    students, advantage = simulate_population(scenario.students, scenario.schools, scenario.school_sd, rng)
    outcome = simulate_administration(model, [(np.arange(len(students)), values.to_numpy())], advantage, rng)
    if scenario.export_format == "adaptive":
        assign_adaptive_tests(outcome, design, scenario.adaptive_length, rng)
    else:
        assign_booklets(outcome, scenario.missing, rng)
    with stage_directory(directory) as staging:
        settings = write_exports(staging, scenario, design, students, outcome, rng)
        write_csv(build_qmatrix_table(design), staging / "qmatrix.csv")
        write_csv(_build_skills_table(design.skills), staging / "skills.csv")
        write_truth(staging / "truth", model, values, students, outcome)
        write_config(
            staging, {ASSESSMENT: _build_assessment(scenario, settings)}, scenario.seed, scenario.model
        )
    return directory / "config.yaml"


def write_config(directory: Path, assessments: dict[str, dict[str, Any]], seed: int, model: str) -> None:
    """Write `directory`/config.yaml for `assessments` and `seed`, with a comment naming the true `model`."""
    config = {"output": "results", "seed": seed, "assessments": assessments}
    text = f"# Simulated from {model}. No student, school or answer here is real.\n"
    text += yaml.safe_dump(config, sort_keys=False, allow_unicode=True, width=110)
    (directory / "config.yaml").write_text(text, encoding="utf-8")


def _build_true_model(scenario: Scenario, rng: np.random.Generator) -> tuple[Model, pd.Series]:
    design, capabilities = scenario.build_design(rng), get_capabilities(scenario.model)
    if capabilities.skills == "continuous":
        test = build_trait_test(design, rng, scenario.correlation)
        if scenario.has_state_levels:
            test.set_cut_to_meets()
        return test
    specification = ModelSpecification(scenario.model, scenario.structure, capabilities.has_residual)
    model = build_model(specification, design)
    return model, pd.Series(model.draw_example_values(rng), model.names)


def _build_skills_table(skills: tuple[str, ...]) -> pd.DataFrame:
    numbers = pd.Series(range(1, len(skills) + 1)).astype(str)
    names = {"name": "Simulated skill " + numbers, "name_es": "Destreza simulada " + numbers}
    return pd.DataFrame({"skill": skills, **names})


def _build_assessment(scenario: Scenario, settings: dict[str, Any]) -> dict[str, Any]:
    titles = {"title": "Simulated test", "title_es": "Prueba simulada"}
    assessment = titles | settings | {"qmatrix": "qmatrix.csv", "skills": "skills.csv"}
    if get_capabilities(scenario.model).skills == "none":
        assessment["compare"] = [scenario.model]
    else:
        assessment["model"] = scenario.model
    if scenario.structure == "saturated":
        assessment["fit"] = {"structure": scenario.structure}
    return assessment
