"""What a worker does around a stage, where the workflow needs more than the call itself."""

from contextlib import suppress
from pathlib import Path
from typing import Any

lazy import pandas as pd

from masterymap.config.fit import FLUENCY_MODELS
from masterymap.config.project import Assessment
from masterymap.errors import InputError, NotConvergedError
from masterymap.models.registry import list_fitted_models
from masterymap.paths import AssessmentPaths
from masterymap.storage import read_json, write_atomically, write_json
from masterymap.workflow.digests import read_state
from masterymap.workflow.jobs import list_fit_directories
from masterymap.workflow.published import (
    FitData,
    FitProvenance,
    PublishedFits,
    archive_calibration,
    describe_fit_software,
    describe_link,
)
from masterymap.workflow.status import JobResult
lazy from masterymap.cat.checks import validate_cat_settings
lazy from masterymap.fitting.calibration import Calibration
lazy from masterymap.fitting.frames import load_responses
lazy from masterymap.fitting.matching import reproduces_pass_rates
lazy from masterymap.reporting.technical.page import render_technical
lazy from masterymap.stages.cat import run_cat
lazy from masterymap.stages.converge import run_converge
lazy from masterymap.stages.fit import run_fit


def run_fit_job(
    paths: AssessmentPaths,
    assessment: Assessment,
    defaulted: list[str],
    omits_essay: bool,
    exports: str,
    refit: bool,
    **arguments: Any,
) -> JobResult:
    """Restore the published fit if it is still valid and `refit` is false, or else call `run_fit`.

    `defaulted`, `omits_essay` and `exports` are stored in its provenance, the `cat` settings of `assessment`
    are validated first, and `arguments` are those of `run_fit`.
    """
    model, published = arguments["model"], PublishedFits.read(paths)
    provenance = FitProvenance(
        model=model,
        reported=arguments["reported"],
        settings=arguments["settings"].model_dump(),
        defaulted=defaulted,
        omits_essay=omits_essay,
        seed=arguments["seed"],
        link=describe_link(arguments["link"]),
        data=FitData.compute(paths, exports),
        software=describe_fit_software(),
    )
    previous = published.fits[model].provenance if model in published.fits and not refit else None
    result = JobResult()
    if previous and previous.is_reusable_for(provenance, model in FLUENCY_MODELS):
        published.restore(paths, model)
        result = JobResult(restored=True, note="kept as published")
        if previous.data.responses != provenance.data.responses:
            result = _judge_reread_exports(paths, model)
    if previous and result.restored:
        data = previous.data.model_copy(update={"exports": exports})
        provenance = provenance.model_copy(update={"software": previous.software, "data": data})
    else:
        _validate_cat_settings(paths, assessment)
        run_fit(paths, **arguments)
    for fit in list_fit_directories(paths, model):
        write_json(provenance.model_dump(), fit.provenance)
    return result


def _judge_reread_exports(paths: AssessmentPaths, model: str) -> JobResult:
    """Whether the restored fits of `model` still serve, now that the same exports give other responses."""
    files = [fit.calibration for fit in list_fit_directories(paths, model) if read_json(fit.calibration)]
    calibrations = map(Calibration.load, files)
    cause = "This version reads the same exports differently"
    if all(reproduces_pass_rates(one, load_responses(paths, one.design)[1].steps) for one in calibrations):
        warning = f"{cause}. The published calibration still fits them, and is kept."
        return JobResult(restored=True, note="kept as published", warning=warning)
    return JobResult(warning=f"{cause}. The published calibration does not fit them, and is replaced.")


def _validate_cat_settings(paths: AssessmentPaths, assessment: Assessment) -> None:
    """Reject a blueprint that does not suit the items before the fit, not after it."""
    models = [*list_fitted_models(assessment.model), *assessment.compared]
    if assessment.cat and (
        problems := validate_cat_settings(assessment.cat, pd.read_parquet(paths.items), models)
    ):
        raise InputError("\n".join(problems))


def run_converge_job(
    paths: AssessmentPaths,
    fit_models: list[str],
    page_arguments: dict[str, Any],
    calibrations_in_use: list[Path],
    **arguments: Any,
) -> None:
    """Call `run_converge` with `arguments`, then store the calibration and the fits of `fit_models`.

    The page about a failed gate is rendered here, from `page_arguments`, so that the stage does not depend on
    the templates. No fit directory that holds one of `calibrations_in_use` is deleted.
    """
    paths.failure_report.unlink(missing_ok=True)
    try:
        run_converge(paths, **arguments)
    except NotConvergedError as error:
        with write_atomically(paths.failure_report) as temporary:
            temporary.write_text(render_technical(paths, **page_arguments, failed=True), encoding="utf-8")
        raise NotConvergedError(f"{error} Details are in {paths.failure_report}") from None
    archive_calibration(paths)
    fits = [list_fit_directories(paths, model) for model in fit_models]
    calibrated = read_json(paths.verdict)["calibrated"]
    provenances = [FitProvenance(**read_json(first.provenance)) for first, *_ in fits if calibrated]
    PublishedFits.collect(paths, provenances).store(paths)
    kept = {fit.directory for job in fits for fit in job} | {path.parent for path in calibrations_in_use}
    _remove_unused_fits(paths, kept)


def _remove_unused_fits(paths: AssessmentPaths, kept: set[Path]) -> None:
    """The files of a model that the config no longer names would pass for current results."""
    for directory in set(paths.fit("*").directory.parent.glob("*/")) - kept:
        fit = paths.fit(directory.name)
        summary = read_state(fit.summary)
        # A directory under another name than its model's is a copy that the user made.
        if (isinstance(summary, dict) and summary.get("model") == directory.name) or (
            summary is None and fit.checkpoint.exists()
        ):
            for path in [fit.checkpoint, *fit.list_outputs()]:
                path.unlink(missing_ok=True)
            with suppress(OSError):
                directory.rmdir()


def run_cat_job(paths: AssessmentPaths, **arguments: Any) -> JobResult:
    """Call `run_cat` with `arguments`, and report a study that a change of settings would allow."""
    run_cat(paths, **arguments)
    summary = read_json(paths.cat_notes)
    if summary["ran"] or not summary.get("remedy"):
        return JobResult()
    return JobResult(note=f"skipped. {summary['reason']} {summary['remedy']}")
