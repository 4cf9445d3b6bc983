"""An assessment's jobs: the function that each calls, and its arguments. The rules declare what they read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from masterymap import __version__
from masterymap.config.load import map_paths
from masterymap.config.project import Project
from masterymap.models.registry import list_fitted_models
from masterymap.paths import AssessmentPaths, FitPaths, ReportPaths
from masterymap.workflow.digests import get_library_versions

_TASKS = "masterymap.workflow.tasks"


@dataclass(frozen=True)
class Job:
    """One call of a stage: `function(paths, **arguments, **extra_arguments, threads)`."""

    scope: str
    """The directory below `output` that it writes to: an assessment's, or the combined one."""
    name: str
    """The stage, with the model if it is a fit: `score`, `fit.dina`."""
    function: str
    """`module:function`. The job reruns when that module, or one that it imports, changes."""
    paths: ReportPaths
    arguments: dict[str, Any]
    """The job reruns when one of these, or the content of a file that it names, changes."""
    outputs: list[Path]
    upstream: list[Path] = field(default_factory=list)
    """Results that it reads besides those of the stages that its rule names."""
    publish: str | None = None
    """For pages: `function` renders one shard of an edition, and this `module:function` publishes it."""
    wrapper: str | None = None
    """A `module:function` that is called in place of `function`, and calls it."""
    extra_arguments: dict[str, Any] = field(default_factory=dict)
    """Arguments on which no result depends."""

    @property
    def key(self) -> str:
        return f"{self.scope}/{self.name}"

    @property
    def stage(self) -> str:
        return get_stage_name(self.name)

    @property
    def module(self) -> str:
        return self.function.partition(":")[0]


def get_stage_name(job_name: str) -> str:
    """`fit` for `fit.dina`, and any other `job_name` unchanged."""
    return job_name.partition(".")[0]


def list_fit_models(project: Project, name: str) -> list[str]:
    """The `model` argument of each fit job of the assessment `name`, the reported one first."""
    assessment = project.assessments[name]
    if assessment.calibration:
        return []
    included = list_fitted_models(assessment.model)
    return [assessment.model, *(model for model in assessment.compared if model not in included)]


def list_fit_directories(paths: AssessmentPaths, model: str) -> list[FitPaths]:
    """The directories below `paths` that the fit job of `model` writes: two for `auto`."""
    return [paths.fit(fitted) for fitted in list_fitted_models(model)]


def list_jobs(project: Project, name: str, earlier: list[str]) -> Iterator[Job]:
    """The jobs of the assessment `name`, in an order in which they can run.

    `earlier` names the assessments that its pages compare it with, oldest first.
    """
    assessment, seed, paths = project.assessments[name], project.seed, AssessmentPaths(project.output / name)
    inputs, compare, models = assessment.inputs, assessment.compared, list_fit_models(project, name)

    def create_job(stage: str, arguments: dict[str, Any], **options: Any) -> Job:
        defaults: dict[str, Any] = {
            "name": stage,
            "function": f"masterymap.stages.{stage}:run_{stage}",
            "outputs": paths.list_outputs(stage),
        }
        return Job(scope=name, paths=paths, arguments=arguments, **defaults | options)

    def select_generated(*calibrations: Path | None) -> list[Path]:
        return [path for path in calibrations if path and project.maker_of(path)]

    def list_results(other: str, *stages: str) -> list[Path]:
        other_paths = AssessmentPaths(project.output / other)
        summaries = [
            fit.summary
            for model in list_fit_models(project, other)[:1]
            for fit in list_fit_directories(other_paths, model)
        ]
        return [*summaries, *(path for stage in stages for path in other_paths.list_outputs(stage))]

    qmatrix_inputs = inputs.model_copy(update={"times": None, "roster": None})
    yield create_job("qmatrix", {"inputs": qmatrix_inputs, "weights": assessment.weighted})
    clean_inputs = inputs.model_copy(update={"skills": None, "qmatrix": None})
    yield create_job(
        "clean",
        {
            "inputs": clean_inputs,
            "subject": assessment.subject,
            "date": assessment.date,
            "calibration": assessment.calibration,
        },
        upstream=select_generated(assessment.calibration),
    )

    for model in models:
        reported = model == assessment.model
        link = assessment.link if reported else None
        yield create_job(
            "fit",
            {
                "model": model,
                "reported": reported,
                "settings": assessment.fit,
                "seed": seed,
                "link": link,
                "reported_model": assessment.model,
                "compare": [each for each in compare if reported and each in list_fitted_models(model)],
            },
            name=f"fit.{model}",
            outputs=[path for fit in list_fit_directories(paths, model) for path in fit.list_outputs()],
            upstream=select_generated(link.to if link else None),
            wrapper=f"{_TASKS}:run_fit_job",
            extra_arguments={"assessment": assessment},
        )

    page_arguments = _get_page_arguments(project, name)
    yield create_job(
        "converge",
        {
            "model": assessment.model,
            "compare": compare,
            "calibration": assessment.calibration,
            "cut": assessment.score.cut,
            "subject": assessment.subject,
        },
        upstream=select_generated(assessment.calibration),
        wrapper=f"{_TASKS}:run_converge_job",
        extra_arguments={
            "fit_models": models,
            "page_arguments": page_arguments,
            "calibrations_in_use": [path for each in project.assessments.values() for path in each.borrowed],
        },
    )
    yield create_job("score", {"settings": assessment.score})
    yield create_job("evidence", {"settings": assessment.evidence, "compare": compare, "seed": seed})

    pooled = filter(None, map(project.maker_of, assessment.cat.pool if assessment.cat else ()))
    yield create_job(
        "cat",
        {"settings": assessment.cat, "seed": seed, "calls": assessment.score},
        upstream=[path for other in pooled for path in list_results(other, "clean", "converge")],
        wrapper=f"{_TASKS}:run_cat_job",
    )

    directories: dict[str, Path] = {}
    for other in earlier:
        title = project.assessments[other].title or other
        directories[other if title in directories else title] = project.output / other
    yield create_job(
        "report",
        page_arguments
        | {"title_es": assessment.title_es, "skills": assessment.skills, "earlier": directories},
        function="masterymap.stages.report:render_shard",
        publish="masterymap.stages.report:publish_reports",
        upstream=[
            path for other in earlier for path in list_results(other, "qmatrix", "clean", "converge", "score")
        ],
    )


def _get_page_arguments(project: Project, name: str) -> dict[str, Any]:
    assessment = project.assessments[name]
    shown = ("model", "compare", "fit", "score", "evidence", "cat")
    settings = {"seed": project.seed} | {key: getattr(assessment, key) for key in shown}
    provenance = {
        "settings": map_paths(settings, lambda path: path.name),
        "versions": {"masterymap": __version__, **get_library_versions()},
    }
    return {"title": assessment.title, "settings": assessment.report, "provenance": provenance}


def list_earlier_assessments(project: Project, name: str) -> list[str]:
    """The assessments before `name` that share a calibration or a link with it, oldest first.

    Dates give the order. Without both dates, a source precedes its dependants, and otherwise the config's
    order holds.
    """
    tied = _find_tied_assessments(project, name)
    order = list(dict.fromkeys(each for other in tied for each in [*_list_ancestors(project, other), other]))
    dates = {other: project.assessments[other].date for other in order}
    dated = {other: date for other, date in dates.items() if date}

    def is_earlier(other: str) -> bool:
        if other in dated and name in dated:
            return dated[other] < dated[name]
        return order.index(other) < order.index(name)

    earlier = list(filter(is_earlier, order))
    return sorted(earlier, key=dated.__getitem__) if dated.keys() >= set(earlier) else earlier


def _get_scale_source(project: Project, name: str) -> Path | None:
    assessment = project.assessments[name]
    return assessment.link.to if assessment.link else assessment.calibration


def _list_ancestors(project: Project, name: str) -> list[str]:
    """The chain of `calibration` and `link` settings that leads to `name`, from its start."""
    source = project.maker_of(_get_scale_source(project, name))
    return [*_list_ancestors(project, source), source] if source else []


def _find_tied_assessments(project: Project, name: str) -> list[str]:
    """The assessments whose chain starts at the same assessment or calibration file as that of `name`."""

    def find_root(other: str) -> Path | str:
        first = [*_list_ancestors(project, other), other][0]
        return _get_scale_source(project, first) or first

    root = find_root(name)
    return [other for other in project.assessments if find_root(other) == root]
