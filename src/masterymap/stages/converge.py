"""The converge stage: the gate's verdict, and the one calibration that later stages may use."""

from pathlib import Path

import pandas as pd

from masterymap.errors import NotConvergedError
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.finalization import finalize_calibration
from masterymap.fitting.frames import load_design, load_responses
from masterymap.fitting.matching import require_same_form, require_same_test
from masterymap.fitting.verdict import describe_gate_failure
from masterymap.io.subjects import is_reading_subject
from masterymap.models.registry import list_fitted_models
from masterymap.paths import AssessmentPaths
from masterymap.schemas.fit import Verdict, read_fit_summary
from masterymap.storage import write_json


def run_converge(
    paths: AssessmentPaths,
    model: str,
    compare: list[str],
    calibration: Path | None = None,
    cut: float | str | None = None,
    subject: str | None = None,
    threads: int = 1,
) -> None:
    """Write `converge/` of the assessment at `paths`.

    Args:
        paths: The assessment.
        model: Its `model` setting.
        compare: The other models that were fitted.
        calibration: The file to score from, if nothing was fitted.
        cut: Its `score: {cut: ...}` setting.
        subject: Its `subject`.
        threads: Unused.

    Raises:
        NotConvergedError: The reported model failed the gate.
    """
    if calibration:
        approved = Calibration.load(calibration)
        require_same_test(approved, load_design(paths), calibration)
        verdict = _build_frozen_verdict(approved)
    else:
        verdict = _build_fitted_verdict(paths, model, compare)
        if not verdict["calibrated"]:
            write_json(None, paths.calibration)
            return write_json(verdict, paths.verdict)
        approved = Calibration.load(paths.fit(verdict["model"]).calibration)
    steps = load_responses(paths, approved.design)[1].steps
    if calibration:
        require_same_form(approved, steps, calibration)
    students, items = pd.read_parquet(paths.students), pd.read_parquet(paths.items).set_index("item_id")
    approved = finalize_calibration(
        approved, cut, steps, students, items, verdict["frozen"], is_reading_subject(subject)
    )
    approved.save(paths.calibration)
    write_json(verdict | {"calibration_id": approved.id}, paths.verdict)


def _build_fitted_verdict(paths: AssessmentPaths, model: str, compare: list[str]) -> Verdict:
    candidates = list_fitted_models(model)
    summaries = {name: read_fit_summary(paths.fit(name).summary) for name in [*candidates, *compare]}
    reported = next((name for name in candidates if summaries[name].get("reported")), candidates[-1])
    summary = summaries[reported]
    if summary["fitted"] and not summary["converged"]:
        raise NotConvergedError(describe_gate_failure(summary))
    return {
        "calibrated": summary["fitted"],
        "reason": summary.get("reason"),
        "model": reported,
        "selection_reason": summary.get("selection_reason"),
        "frozen": False,
        "calibration_id": None,
        "skills_add_value": summary.get("skills_add_value", False),
        "converged": {name: each["converged"] for name, each in summaries.items()},
    }


def _build_frozen_verdict(calibration: Calibration) -> Verdict:
    return {
        "calibrated": True,
        "reason": None,
        "model": calibration.specification.name,
        "selection_reason": None,
        "frozen": True,
        "calibration_id": calibration.id,
        "skills_add_value": calibration.skills_add_value,
        "converged": {},
    }
