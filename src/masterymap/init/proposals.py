"""What `init` finds in a set of exports: an assessment for each test, with its items and skills."""

from typing import Any

from masterymap.config.inputs import InputSettings
from masterymap.errors import InputError
from masterymap.init.attachments import attach_tables, build_skills_table
from masterymap.init.classification import FileKind, classify_sources
from masterymap.init.proposal import AssessmentProposal
from masterymap.init.table_proposals import propose_table_assessments
from masterymap.io.files import InputSource
from masterymap.io.state.survey import survey_state_files
from masterymap.io.unsupported_files import EXPECTED_FILE_HINT
from masterymap.text import format_name_list

_MAX_ASSESSMENTS = 300


def propose_assessments(inputs: InputSettings) -> tuple[list[AssessmentProposal], list[str]]:
    """Return the assessments in `inputs.responses`, and warnings about the files as a whole.

    Every other setting that `inputs` was given explicitly is copied to each assessment.
    """
    sources = classify_sources(inputs)
    proposals, warnings = _propose_state_assessments(sources[FileKind.STATE], inputs)
    proposals += propose_table_assessments(sources, inputs)
    if not proposals:
        found = [f"{source.name} ({kind})" for kind, files in sources.items() for source in files]
        raise InputError(
            f"None of these files holds students' answers: {format_name_list(found)}. Add a table with a "
            f"student id and a column for each question, or a state file. {EXPECTED_FILE_HINT}"
        )
    if len(proposals) > _MAX_ASSESSMENTS:
        raise InputError(f"These files hold over {_MAX_ASSESSMENTS} tests and forms. Give fewer at a time.")
    given = inputs.model_dump(exclude_defaults=True, exclude={"responses", "layout"})
    for proposal in proposals:
        proposal.settings |= given
    return proposals, warnings + attach_tables(proposals, sources)


def _propose_state_assessments(
    sources: list[InputSource], inputs: InputSettings
) -> tuple[list[AssessmentProposal], list[str]]:
    if not sources:
        return [], []
    survey = survey_state_files(sources, inputs)
    proposals = []
    for found in survey.assessments:
        paths = [source.path for source in sources if source.name in found.source_names]
        settings: dict[str, Any] = {
            "title": found.title,
            "title_es": found.title_es,
            "subject": found.subject,
            "date": found.date,
            "responses": list(dict.fromkeys(paths)),
            "select": found.select,
            "layout": inputs.layout,
        }
        proposals.append(
            AssessmentProposal(
                found.name,
                found.student_count,
                {name: value for name, value in settings.items() if value},
                found.items,
                build_skills_table(list(found.skills.index), found.skills),
                is_state_test=True,
                identity=found.name,
            )
        )
    return proposals, list(survey.warnings)
