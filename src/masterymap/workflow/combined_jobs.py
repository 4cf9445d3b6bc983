"""The jobs that span assessments. workflow/rules/combined.smk has a rule for each."""

from pathlib import Path
from typing import Any

from masterymap.config.project import Project
from masterymap.config.report import ReportSettings
from masterymap.export.files import EXPORT_FILES
from masterymap.paths import AssessmentPaths, CombinedPaths
from masterymap.schemas.combined import CombinedAssessment
from masterymap.workflow.jobs import Job

_BRAND_FIELDS = ("agency", "logo", "color", "accent")


def list_combined_jobs(project: Project, paths: CombinedPaths) -> list[Job]:
    """The jobs of `project` that write below `paths`, in an order in which they can run."""
    described = [
        CombinedAssessment(
            name,
            AssessmentPaths(project.output / name),
            one.title or name,
            one.title_es,
            one.subject,
            one.date,
            one.skills,
        )
        for name, one in project.assessments.items()
    ]
    # A changed title or skills table then reruns only the jobs that print it.
    untitled = [one._replace(title="", title_es=None, skills=None) for one in described]

    def create_job(name: str, arguments: dict[str, Any], outputs: list[Path], **options: Any) -> Job:
        options.setdefault("function", f"masterymap.stages.combined_{name}:run_combined_{name}")
        return Job(paths.directory.name, name, paths=paths, arguments=arguments, outputs=outputs, **options)

    matched = [paths.students, paths.matches, paths.doubtful_matches]
    estimated = [paths.history, paths.growth, paths.comparisons]
    jobs = [
        create_job("match", {"assessments": untitled}, matched),
        create_job("history", {"assessments": untitled}, estimated, upstream=matched),
        create_job(
            "report",
            {"assessments": described, "settings": merge_report_settings(project)},
            [paths.publication],
            function="masterymap.stages.combined_report:render_shard",
            publish="masterymap.stages.combined_report:publish_reports",
            upstream=matched + estimated,
        ),
    ]
    if formats := sorted(set(project.export)):
        exported = [paths.export / name for export_format in formats for name in EXPORT_FILES[export_format]]
        arguments = {"assessments": described, "formats": formats}
        jobs.append(create_job("export", arguments, exported, upstream=matched))
    return jobs


def merge_report_settings(project: Project) -> ReportSettings:
    """The combined site's settings: the strictest `min_group`, and only a brand that all share."""
    reports = [assessment.report for assessment in project.assessments.values()]
    first = reports[0]
    languages = (tag for report in reports if report.theme == first.theme for tag in report.languages)
    merged: dict[str, Any] = {
        "min_group": max(report.min_group for report in reports),
        "zip": any(report.zip for report in reports),
        "pdf": any(report.pdf for report in reports),
        "languages": tuple(dict.fromkeys(languages)),
    }
    for field in _BRAND_FIELDS:
        if len({getattr(report, field) for report in reports}) > 1:
            merged[field] = ReportSettings.model_fields[field].default
    return first.model_copy(update=merged)
