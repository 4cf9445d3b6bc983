"""What the analyst should know before sending the pages out, from the stages that have just run."""

from masterymap.paths import AssessmentPaths
from masterymap.workflow.digests import read_state
from masterymap.workflow.resolve import ResolvedWorkflow
lazy from masterymap.io.skills import warn_unnamed_skills

_MAX_WARNINGS = 5


def list_notes(workflow: ResolvedWorkflow, name: str, stages: list[str]) -> list[str]:
    """The lines about the assessment `name` of `workflow`, whose `stages` ran."""
    paths = AssessmentPaths(workflow.project.output / name)
    files = {"qmatrix": paths.qmatrix_summary, "clean": paths.clean_summary, "converge": paths.verdict}
    summaries = {stage: read_state(path) or {} for stage, path in files.items() if stage in stages}
    clean, verdict, notes = summaries.get("clean", {}), summaries.get("converge", {}), []
    if excluded := [f"{reason}: {count:,}" for reason, count in clean.get("excluded", {}).items() if count]:
        notes.append(f"Kept {clean['kept']:,} of {clean['read']:,} records ({', '.join(excluded)}).")
    for stage, summary in summaries.items():
        warnings = summary.get("warnings", [])
        notes += [f"Warning: {warning}" for warning in warnings[:_MAX_WARNINGS]]
        if len(warnings) > _MAX_WARNINGS:
            notes.append(f"All {len(warnings)} warnings are in {files[stage]}")
    if "report" in stages:
        skills = workflow.project.assessments[name].skills
        notes += [
            f"Warning: {text}" for text in warn_unnamed_skills(read_state(paths.qmatrix_summary), skills)
        ]
    if verdict.get("calibrated") is False:
        notes.append(f"No mastery calls: {verdict['reason']}")
    previous_id = workflow.published[name].calibration_id
    if previous_id and verdict.get("calibration_id") not in (None, previous_id):
        notes.append(
            f"Calibration {verdict['calibration_id']} replaces {previous_id}, which stays in calibrations/."
        )
    return notes
