"""Result directories of 0.1.0 and 0.2.0, which recorded each job in `.masterymap/receipts/`."""

import shutil
from pathlib import Path
from typing import Any

from masterymap.config.inputs import InputSettings
from masterymap.config.project import Project
from masterymap.paths import AssessmentPaths, OutputPaths
from masterymap.storage import hash_file, write_json
from masterymap.workflow.digests import read_state
from masterymap.workflow.pinning import predates_essay
from masterymap.workflow.published import (
    FitData,
    FitProvenance,
    PublishedFits,
    archive_calibration,
    describe_link,
    hash_exports,
    list_defaulted_settings,
)
from masterymap.workflow.settings import FILE_KEY

# Those releases stored every setting with its default filled in, so one at its default counts as not set.
_RELEASE_DEFAULTS = {
    "model": "fusion",
    "structure": "threshold",
    "residual": "auto",
    "engine": "auto",
    "chains": 4,
    "max_rhat": 1.01,
    "min_ess": 400,
    "max_draws": 100_000,
    "min_students": 200,
    "max_students": None,
}
# No digest equals it, so a fit whose responses are unknown is reused only for the same exports.
_UNKNOWN_DIGEST = "unknown"


def read_published_fits(project: Project, name: str) -> PublishedFits:
    """The published fits of the assessment `name`, from their index or else from the result files alone."""
    paths = AssessmentPaths(project.output / name)
    if paths.published_index.exists():
        return PublishedFits.read(paths)
    verdict = read_state(paths.verdict)
    if not isinstance(verdict, dict) or not verdict.get("calibrated") or verdict.get("frozen"):
        return PublishedFits()
    provenances = [_recover_provenance(project, name, model, verdict) for model in verdict["converged"]]
    return PublishedFits.collect(paths, list(filter(None, provenances)))


def migrate_assessment(output: OutputPaths, name: str, published: PublishedFits) -> None:
    """Store the calibration and the `published` fits of `name`, before any job replaces them."""
    paths = AssessmentPaths(output.directory / name)
    if not paths.published_index.exists():
        archive_calibration(paths)
        if published.fits:
            published.store(paths)
    for job_name, checksums in read_receipt_checksums(output, name).items():
        write_json(checksums, output.get_checksums_file(f"{name}/{job_name}"))
    shutil.rmtree(output.receipts / name, ignore_errors=True)


def read_receipt_checksums(output: OutputPaths, name: str) -> dict[str, dict[str, str]]:
    """For each job of the assessment `name` that has a receipt, the SHA-256 of each file that it wrote."""
    receipts = {path.stem: read_state(path) for path in (output.receipts / name).glob("[!.]*.json")}
    return {job_name: receipt["wrote"] for job_name, receipt in receipts.items() if receipt}


def _recover_provenance(
    project: Project, name: str, model: str, verdict: dict[str, Any]
) -> FitProvenance | None:
    """None if the files in `fit/<model>/` are not those that `verdict` approved."""
    assessment, paths = project.assessments[name], AssessmentPaths(project.output / name)
    fit, reported = paths.fit(model), model == verdict["model"]
    summary = read_state(fit.summary)
    if not summary or not all(path.is_file() for path in fit.list_outputs() if path != fit.provenance):
        return None
    if reported and summary.get("calibration_id") != verdict["calibration_id"]:
        return None
    if stored := read_state(fit.provenance):
        return FitProvenance(**stored) if reported or stored["model"] == model else None

    receipts = OutputPaths(project.output).receipts / name
    receipt = read_state(receipts / f"fit.{model}.json")
    link = describe_link(assessment.link) if reported else None
    if receipt:
        arguments = receipt["settings"]
        settings, seed = arguments["settings"], arguments["seed"]
        values = settings | {"model": verdict["model"]}
        defaulted = [key for key, value in values.items() if value == _RELEASE_DEFAULTS[key]]
        if old_link := arguments["link"]:
            earlier = read_state(project.output / old_link["to"][FILE_KEY]) or {}
            link = [(summary.get("link") or {}).get("to", earlier.get("id")), old_link["items"]]
        else:
            link = None
    else:
        # Without its hidden directories, the results are taken to be those of the present config.
        settings, seed = assessment.fit.model_dump(), project.seed
        defaulted = list_defaulted_settings(assessment)
    return FitProvenance(
        model=model,
        reported=reported,
        settings=settings,
        defaulted=defaulted,
        omits_essay=predates_essay(assessment, paths.calibration),
        seed=seed,
        link=link,
        data=_recover_data(paths, receipt, read_state(receipts / "clean.json")),
        software={"masterymap": "0.2.0 or earlier"},
    )


def _recover_data(
    paths: AssessmentPaths, fit_receipt: dict[str, Any] | None, clean_receipt: dict[str, Any] | None
) -> FitData:
    """The digests of qmatrix/ and clean/, unless those stages have run again since the fit."""
    output = paths.directory.parent
    recorded = {output / file: digest for file, digest in (fit_receipt or {}).get("read", {}).items()}
    for path in (paths.qmatrix, paths.prerequisites, paths.items, paths.responses, paths.times):
        if not path.is_file() or (path in recorded and recorded[path] != hash_file(path)):
            return FitData(**dict.fromkeys(FitData.model_fields, _UNKNOWN_DIGEST))
    if not clean_receipt:
        return FitData.compute(paths, _UNKNOWN_DIGEST)
    inputs = InputSettings.model_validate(_replace_files_by_digests(clean_receipt["settings"]["inputs"]))
    return FitData.compute(paths, hash_exports(inputs, Path.as_posix))


def _replace_files_by_digests(value: Any) -> Any:
    if isinstance(value, dict):
        if FILE_KEY in value:
            return value["sha256"]
        return {key: _replace_files_by_digests(item) for key, item in value.items()}
    return list(map(_replace_files_by_digests, value)) if isinstance(value, list) else value
