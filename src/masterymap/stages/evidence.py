"""The evidence stage: checks the reported model against the answers, for the technical report."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from masterymap.config.evidence import EvidenceSettings
from masterymap.evidence.comparison import ComparedFit
from masterymap.evidence.evaluator import (
    AssessmentEvaluator,
    EvaluationInputs,
    list_dif_variables,
    select_options,
)
from masterymap.evidence.tables import build_suggestion_table
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.frames import build_responses, load_calibration, load_design
from masterymap.paths import AssessmentPaths
from masterymap.schemas.fit import read_fit_summary, read_verdict
from masterymap.storage import read_by_student, read_json, write_csv, write_json, write_parquet
lazy from masterymap.qmatrix.build import read_draft


def run_evidence(
    paths: AssessmentPaths, settings: EvidenceSettings, compare: list[str], seed: int, threads: int
) -> None:
    """Write `evidence/`. `compare` names the fitted models to set beside the reported one."""
    responses = read_by_student(paths.responses)
    evaluator = AssessmentEvaluator(
        _read_inputs(paths, responses, settings, compare), settings, seed, threads
    )
    evidence = evaluator.evaluate()
    write_json(evidence.model_dump(), paths.evidence)
    write_csv(build_suggestion_table(evidence), paths.qmatrix_suggestions)
    student_ids = pd.DataFrame({"student_id": np.asarray(responses.index)}, dtype="string")
    write_parquet(pd.concat([student_ids, evaluator.person_fit], axis=1), paths.student_fit)


def _read_inputs(
    paths: AssessmentPaths, responses: pd.DataFrame, settings: EvidenceSettings, compare: list[str]
) -> EvaluationInputs:
    verdict, calibration = read_verdict(paths.verdict), load_calibration(paths)
    design = calibration.design if calibration else load_design(paths)
    fitted = dict.fromkeys([verdict["model"], *verdict["converged"], *compare])
    students = pd.read_parquet(paths.students)
    options, keys = select_options(
        pd.read_parquet(paths.items).set_index("item_id"), pd.read_parquet(paths.options)
    )
    return EvaluationInputs(
        design=design,
        steps=build_responses(design, responses).steps,
        model=verdict["model"],
        calibration=calibration,
        reason=verdict["reason"],
        selection_reason=verdict.get("selection_reason"),
        frozen=verdict["frozen"],
        scores=pd.read_parquet(
            paths.skill_scores, columns=["status", "p_mastery"], read_dictionary=["status"]
        ),
        fits={name: _read_fit(paths, name) for name in fitted if calibration and not verdict["frozen"]},
        groups=students[list_dif_variables(students, read_json(paths.clean_summary)["groups"])],
        options=options,
        keys=keys,
        rivals={name: partial(_read_rival, path) for name, path in settings.rivals.items()},
    )


def _read_fit(paths: AssessmentPaths, name: str) -> ComparedFit:
    files = paths.fit(name)
    summary = read_fit_summary(files.summary)
    if not summary["converged"]:
        return ComparedFit(summary)
    model = Calibration.load(files.calibration).model
    return ComparedFit(summary, model, pd.read_parquet(files.draws, columns=model.names).to_numpy())


def _read_rival(path: Path) -> pd.DataFrame:
    return read_draft(path).qmatrix
