"""The fit stage: a model's draws, parameters, summary and calibration. The gate's verdict comes later."""

from collections.abc import Sequence

from masterymap.config.fit import FitSettings, Link
from masterymap.errors import InputError
from masterymap.fitting.fitter import ModelFitter
from masterymap.fitting.frames import load_design, load_responses
from masterymap.fitting.results import FitResult, build_unfitted_result
from masterymap.models.registry import get_capabilities, list_fitted_models
from masterymap.paths import AssessmentPaths, FitPaths
from masterymap.storage import write_json, write_parquet


def run_fit(
    paths: AssessmentPaths,
    model: str,
    reported: bool,
    settings: FitSettings,
    seed: int,
    link: Link | None = None,
    reported_model: str | None = None,
    compare: Sequence[str] = (),
    threads: int = 1,
) -> None:
    """Write `fit/<model>/`, or the directories of both models that `auto` fits.

    Args:
        paths: The assessment.
        model: A model, or `auto`.
        reported: Whether it is the assessment's `model`. If not, a design that it cannot take is no error.
        settings: The `fit` section.
        seed: Seeds the sample of students and the chains.
        link: The anchor items, if any.
        reported_model: The assessment's `model`, where `model` is fitted for comparison with it.
        compare: Those of the models that `auto` fits which are sampled even if they are not reported.
        threads: The number of threads.
    """
    names, checkpoint = list_fitted_models(model), paths.fit(list_fitted_models(model)[0]).checkpoint
    design = load_design(paths, weights=get_capabilities(names[0]).uses_qmatrix_weights)
    student_ids, responses = load_responses(paths, design)
    reason, results = (
        f"{len(student_ids)} students are too few to calibrate a test, which takes {settings.min_students}",
        {},
    )
    if len(student_ids) >= settings.min_students:
        try:
            fitter = ModelFitter(design, responses, settings, seed, threads, checkpoint, reported_model)
            results = fitter.fit_models(model, link, compare)
        except InputError as error:
            if reported:
                raise
            reason = str(error)
    for name in names:
        _write_result(
            results.get(name) or build_unfitted_result(name, len(student_ids), reason), paths.fit(name)
        )
    checkpoint.unlink(missing_ok=True)


def _write_result(result: FitResult, files: FitPaths) -> None:
    write_parquet(result.draws, files.draws)
    write_parquet(result.parameters, files.parameters)
    if result.calibration and result.summary["converged"]:
        result.calibration.save(files.calibration)
    else:
        write_json(None, files.calibration)
    write_json(result.summary, files.summary)
