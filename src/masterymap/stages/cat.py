"""The cat stage: had this test been adaptive, how much shorter could it have been?

Reads qmatrix/, clean/ and converge/, and any bank, pool or fitted model that the settings name.
"""

import pandas as pd

from masterymap.cat.bank import ItemBank
from masterymap.cat.errors import CatSkippedError
from masterymap.cat.metrics import METRIC_COLUMNS
from masterymap.cat.simulation_source import load_simulation_source
from masterymap.cat.study import STEP_COLUMNS, CatStudy, run_replay, run_simulation
from masterymap.config.cat import CatSettings
from masterymap.config.fit import ScoreSettings
from masterymap.fitting.frames import load_calibration, load_responses
from masterymap.models.registry import get_capabilities
from masterymap.paths import AssessmentPaths
from masterymap.schemas.cat import CatSummary
from masterymap.storage import write_json, write_parquet


def run_cat(
    paths: AssessmentPaths,
    settings: CatSettings | None,
    seed: int,
    threads: int,
    calls: ScoreSettings | None = None,
) -> None:
    """Write `cat/` under `paths`, with empty tables where the stage is skipped or `settings` is None.

    `seed` draws the students, `threads` strategies run at a time, and `calls` defines the statuses.
    """
    try:
        if settings is None:
            study = _build_skipped_study("Adaptive testing is turned off with `cat: false`.", None)
        else:
            study = _run_study(paths, settings, seed, threads, calls)
    except CatSkippedError as error:
        study = _build_skipped_study(error.reason, error.remedy)
    write_parquet(study.metrics, paths.cat_summary)
    write_parquet(study.steps, paths.cat_steps)
    summary = study.summary.model_dump(include=None if study.summary.ran else {"ran", "reason", "remedy"})
    write_json(summary, paths.cat_notes)


def _build_skipped_study(reason: str, remedy: str | None) -> CatStudy:
    metrics, steps = (pd.DataFrame(columns=list(d)).astype(d) for d in (METRIC_COLUMNS, STEP_COLUMNS))
    return CatStudy(metrics, steps, CatSummary(ran=False, reason=reason, remedy=remedy))


def _run_study(
    paths: AssessmentPaths, settings: CatSettings, seed: int, threads: int, calls: ScoreSettings | None
) -> CatStudy:
    calibration = None if settings.bank else load_calibration(paths)
    if calibration is None and not settings.bank:
        raise CatSkippedError(
            "The test is not calibrated, so its items have no parameters to select by.",
            "Add students, name a `calibration`, or simulate from a `cat.bank`.",
        )
    items = pd.read_parquet(paths.items)
    if calibration and settings.mode == "replay":
        bank = ItemBank.from_calibration(calibration, items)
        ids, responses = load_responses(paths, bank.design)
        study = run_replay(bank, ids, responses, settings, seed, calls, threads)
    else:
        bank, generator, generator_name, notes = load_simulation_source(paths, calibration, settings)
        study = run_simulation(bank, generator, settings, seed, calls, threads, default_length=len(items))
        study.summary.answers_from, study.summary.bank = generator_name, notes
    if calibration:
        summary, capabilities = study.summary, get_capabilities(calibration.specification.name)
        summary.model, summary.calibration_id = calibration.specification.name, calibration.id
        summary.skills_add_value = calibration.skills_add_value
        if capabilities.classifies_by_rule_space:
            summary.cautions.append(
                "Rule space classifies only whole tests, so skills here come from its DINA model."
            )
        if capabilities.uses_times:
            summary.cautions.append(
                "Skills here rest on the answers alone. The reports also use their times."
            )
    return study
