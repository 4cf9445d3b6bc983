"""Finds every problem in an assessment that needs no fit."""

from pathlib import Path

import pandas as pd

from masterymap.cat.checks import validate_cat_settings
from masterymap.check.inputs import CheckResult, check_inputs
from masterymap.config.project import Assessment, Project
from masterymap.errors import InputError
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.engines import choose_engine
from masterymap.fitting.frames import build_design
from masterymap.models.base import ModelSpecification
from masterymap.models.design import AssessmentDesign
from masterymap.models.registry import get_capabilities, list_fitted_models
from masterymap.qmatrix.build import read_draft
from masterymap.stages.report import check_report_settings, list_translation_warnings
from masterymap.workflow.resolve import find_missing_inputs


def check_assessment(project: Project, name: str) -> CheckResult:
    """Return the problems and warnings of assessment `name` of `project`."""
    if problems := find_missing_inputs(project, name):
        return CheckResult(problems)
    assessment = project.assessments[name]
    # A calibration that this config makes may be missing or out of date until the run.
    frozen = None if project.maker_of(assessment.calibration) else assessment.calibration
    result = check_inputs(
        assessment.inputs,
        assessment.weighted,
        subject=assessment.subject,
        date=assessment.date,
        calibration=frozen,
    )
    report_problems = check_report_settings(assessment.report)
    result.problems += report_problems
    result.warnings += [] if report_problems else list_translation_warnings(assessment.report)
    if assessment.cat:
        models = [assessment.model, *assessment.compared]
        result.problems += validate_cat_settings(assessment.cat, result.item_table, models)
    for rival in assessment.evidence.rivals.values():
        result.try_call(read_draft, rival)
    design = result.try_call(_build_design, result, assessment.weighted)
    for path in (path for path in assessment.borrowed if not project.maker_of(path)):
        result.try_call(_require_compatible_calibration, path, assessment, design)
    if design and not assessment.calibration and result.student_count >= assessment.fit.min_students:
        result.try_call(_require_fittable, assessment, design, result.has_times)
    return result


def _build_design(result: CheckResult, weighted: bool) -> AssessmentDesign | None:
    if result.assignment is None or result.item_table is None:
        return None
    points = dict(zip(result.item_table["item_id"], result.item_table["points"], strict=True))
    assignment, no_responses = result.assignment, pd.DataFrame(columns=list(points))
    return build_design(no_responses, assignment.qmatrix, points, assignment.prerequisites, weighted)


def _require_compatible_calibration(
    path: Path, assessment: Assessment, design: AssessmentDesign | None
) -> None:
    """These imports load Numba, which doubles the time that a check takes."""
    from masterymap.fitting.linking import check_anchors
    from masterymap.fitting.matching import require_same_test

    calibration = Calibration.load(path)
    if design and path == assessment.calibration:
        require_same_test(calibration, design, path)
    if design and assessment.link and path == assessment.link.to:
        check_anchors(design, calibration, assessment.link.items)


def _require_fittable(assessment: Assessment, design: AssessmentDesign, has_times: bool) -> None:
    """Under `auto`, one of its models is enough."""
    errors = []
    for name in list_fitted_models(assessment.model):
        if get_capabilities(name).uses_times and not has_times:
            raise InputError(f"{name} needs response times. Give `times`, or choose another model.")
        try:
            choose_engine(ModelSpecification(name, assessment.fit.structure), design, assessment.fit.engine)
        except InputError as error:
            errors.append(error)
        else:
            return
    raise errors[-1]
