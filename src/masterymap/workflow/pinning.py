"""Settings that an existing calibration overrides, so that an upgrade changes no published result."""

from pathlib import Path

from masterymap.config.project import Assessment, Project
from masterymap.workflow.digests import read_state
from masterymap.workflow.published import PublishedFits

# As in masterymap.io.state.essay, which is too slow to import for every run.
_ESSAY_ID, _ESSAY_POINTS = "essay", 10
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".parquet")


def pin_settings(project: Project, published: dict[str, PublishedFits]) -> Project:
    """`project` with the defaults and the items of its `published` fits, and of its calibration files."""
    assessments = {
        name: published[name].pin_defaults(assessment) if name in published else assessment
        for name, assessment in project.assessments.items()
    }
    for name, assessment in assessments.items():
        if must_omit_essay(project, published, name):
            assessments[name] = assessment.model_copy(update={"ignore": [*assessment.ignore, _ESSAY_ID]})
    return project.model_copy(update={"assessments": assessments})


def must_omit_essay(project: Project, published: dict[str, PublishedFits], name: str) -> bool:
    """Whether the assessment `name` is scored from a calibration that lacks the state's essay as an item."""
    assessment = project.assessments[name]
    if source := project.maker_of(assessment.calibration):
        return _reads_state_files(assessment) and must_omit_essay(project, published, source)
    if assessment.calibration:
        return predates_essay(assessment, assessment.calibration)
    return name in published and any(fit.provenance.omits_essay for fit in published[name].fits.values())


def predates_essay(assessment: Assessment, calibration: Path) -> bool:
    """Whether `assessment` may have an essay that the file `calibration` lacks: 0.2.0 read none."""
    stored = read_state(calibration) if _reads_state_files(assessment) else None
    return isinstance(stored, dict) and _ESSAY_POINTS not in stored.get("points", [_ESSAY_POINTS])


def _reads_state_files(assessment: Assessment) -> bool:
    return not any(path.suffix.lower() in _TABLE_SUFFIXES for path in assessment.responses)
