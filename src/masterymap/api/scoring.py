"""`masterymap.score`: any students, from a calibration."""

from pathlib import Path
from typing import Any

import pandas as pd

from masterymap.api.export import Export, wrap_frames
from masterymap.config.fit import ScoreSettings
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.cuts import apply_cut
from masterymap.fitting.frames import build_responses
from masterymap.fitting.matching import require_same_form
from masterymap.fitting.scorer import score_students
from masterymap.models.design import ResponseMatrix
from masterymap.scoring.context import build_scoring_context


def score(
    calibration: Calibration | Path | str,
    responses: pd.DataFrame | Export,
    times: pd.DataFrame | None = None,
    threads: int = 1,
    **settings: Any,
) -> pd.DataFrame:
    """As `scores/skills.parquet`.

    Args:
        calibration: A calibration, or the path of its file.
        responses: As in `masterymap.fit`, for any students.
        times: Seconds, shaped like `responses`.
        threads: The number of threads.
        **settings: Those of the config's `score` section.

    Raises:
        InputError: If an argument is invalid, or `responses` seem to be to another form.
    """
    if not isinstance(calibration, Calibration):
        calibration = Calibration.load(calibration)
    export = wrap_frames(responses, times=times)
    matrix = build_responses(calibration.design, export.responses, export.times)
    require_same_form(calibration, matrix.steps)
    return score_export(calibration, export, matrix, threads, settings)


def score_export(
    calibration: Calibration, export: Export, matrix: ResponseMatrix, threads: int, keywords: dict[str, Any]
) -> pd.DataFrame:
    """The skill scores of `export`, whose responses are `matrix`. `keywords` are the `score` settings."""
    settings, design = ScoreSettings.from_keywords(keywords), calibration.design
    calibration = apply_cut(calibration, settings.cut, is_frozen=True)
    context = build_scoring_context(design, export.items, export.blanks, export.credit)
    student_ids = export.responses.index.astype(str)
    return score_students(student_ids, design, matrix, calibration, settings, threads, context).skills
