"""Ed-Fi Data Standard 5.0 resources, as one JSON Lines file each."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from masterymap.export.files import EDFI_RESOURCES, EXPORT_FILES
from masterymap.export.tables import ExportTables
from masterymap.io.subjects import normalize_subject
from masterymap.storage import STATE_LEVELS, STATUSES, write_atomically

type Resource = dict[str, Any]

NAMESPACE = "uri://masterymap"
_BATCH_SIZE = 5_000
_ACADEMIC_SUBJECTS = {
    **dict.fromkeys(("math", "algebra_1", "algebra_2"), "Mathematics"),
    **dict.fromkeys(("english_1", "english_2", "english_3"), "English Language Arts"),
    **dict.fromkeys(("science", "biology"), "Science"),
    **dict.fromkeys(("social_studies", "us_history"), "Social Studies"),
    "reading": "Reading",
    "writing": "Writing",
}


class _ReportingMethod(NamedTuple):
    description: str
    datatype: str | None
    """None for a performance level."""


# The key is both the exported column and the descriptor's code value.
_REPORTING_METHODS = {
    "points": _ReportingMethod("Points earned", "Decimal"),
    "points_possible": _ReportingMethod("Points possible on the items presented", "Decimal"),
    "percentile": _ReportingMethod("Percentile in the calibration group", "Percentile"),
    "scale_score": _ReportingMethod("The state's scale score", "Integer"),
    "raw_score": _ReportingMethod("The state's raw score", "Integer"),
    "p_mastery": _ReportingMethod("Probability of mastery", "Decimal"),
    "expected_share": _ReportingMethod("Expected share of the skill's points", "Decimal"),
    "expected_low": _ReportingMethod("Lower end of the expected share's 90% interval", "Decimal"),
    "expected_high": _ReportingMethod("Upper end of the expected share's 90% interval", "Decimal"),
    "state_level": _ReportingMethod("The state's performance level", None),
    "status": _ReportingMethod("Mastery status", None),
    "relative": _ReportingMethod("The skill against the student's other skills", None),
}
_PERFORMANCE_LEVELS = (*STATE_LEVELS, *STATUSES, "strength", "weakness")


def write_edfi(assessments: Iterable[ExportTables], directory: Path) -> None:
    """Write `directory`/edfi/<resource>.jsonl, with the descriptors of our own namespace."""
    with ExitStack() as stack:
        files = {}
        for name, relative_path in zip(EDFI_RESOURCES, EXPORT_FILES["edfi"], strict=True):
            path = stack.enter_context(write_atomically(directory / relative_path))
            files[name] = stack.enter_context(path.open("w", encoding="utf-8", newline="\n"))

        def write_resources(name: str, resources: Iterable[Resource]) -> None:
            files[name].writelines(json.dumps(one, separators=(",", ":")) + "\n" for one in resources)

        methods = {code: method.description for code, method in _REPORTING_METHODS.items()}
        levels = {code: code.replace("_", " ").capitalize() for code in _PERFORMANCE_LEVELS}
        for kind, descriptions in (("AssessmentReportingMethod", methods), ("PerformanceLevel", levels)):
            name = f"{kind[0].lower()}{kind[1:]}Descriptors"
            write_resources(name, _build_descriptors(kind, descriptions))
        for tables in assessments:
            write_resources("assessments", [_build_assessment(tables)])
            write_resources("objectiveAssessments", _build_objective_assessments(tables))
            write_resources("studentAssessments", _build_student_assessments(tables))


def _build_descriptors(kind: str, descriptions: dict[str, str]) -> Iterator[Resource]:
    for code, description in descriptions.items():
        yield {
            "namespace": f"{NAMESPACE}/{kind}Descriptor",
            "codeValue": code,
            "shortDescription": description,
        }


def _build_assessment(tables: ExportTables) -> Resource:
    subject = _ACADEMIC_SUBJECTS.get(normalize_subject(tables.entry.subject), "Other")
    return {
        **_build_assessment_reference(tables),
        "assessmentTitle": tables.entry.assessment.title[:255],
        "academicSubjects": [
            {"academicSubjectDescriptor": f"uri://ed-fi.org/AcademicSubjectDescriptor#{subject}"}
        ],
        **_declare_results([tables.students]),
    }


def _build_objective_assessments(tables: ExportTables) -> Iterator[Resource]:
    declared = _declare_results(tables.iterate_skills())
    for skill, name in tables.skill_names.items():
        yield {
            "assessmentReference": _build_assessment_reference(tables),
            "identificationCode": _shorten_identifier(skill, 60),
            "description": name[:1024],
            **declared,
        }


def _build_student_assessments(tables: ExportTables) -> Iterator[Resource]:
    entry, reference = tables.entry, _build_assessment_reference(tables)
    objectives = [{**reference, "identificationCode": _shorten_identifier(s, 60)} for s in tables.skill_names]
    administration: Resource = {"assessmentReference": reference}
    if entry.assessment.date:
        # Noon UTC is the same calendar day throughout the United States.
        administration["administrationDate"] = f"{entry.assessment.date}T12:00:00Z"
        administration["schoolYearTypeReference"] = {"schoolYear": entry.school_year}
    students = _iterate_rows(tables.students.filter(tables.students["tested"]))
    rows = (row for batch in tables.iterate_skills() for row in _select_results(batch).to_pylist())
    skills = batched(rows, len(objectives), strict=True)
    for student, skill_rows in zip(students, skills, strict=True):
        school_id = student["school_id"]
        school: Resource = {"reportedSchoolIdentifier": _shorten_identifier(school_id, 60)}
        if re.fullmatch("[0-9]{9}", school_id):
            school["reportedSchoolReference"] = {"schoolId": int(school_id)}
        yield {
            "studentAssessmentIdentifier": _shorten_identifier(
                f"{entry.name}/{student['source_student_id']}", 60
            ),
            "studentReference": {"studentUniqueId": _shorten_identifier(student["student_id"], 32)},
            **administration,
            **school,
            **_build_results(student),
            "studentObjectiveAssessments": [
                {"objectiveAssessmentReference": objective, **_build_results(row)}
                for objective, row in zip(objectives, skill_rows, strict=True)
                if row["points_possible"]
            ],
        }


def _build_assessment_reference(tables: ExportTables) -> Resource:
    return {"assessmentIdentifier": _shorten_identifier(tables.entry.name, 60), "namespace": NAMESPACE}


def _build_results(row: dict[str, Any]) -> Resource:
    values = [(column, row[column]) for column in _REPORTING_METHODS if row.get(column) is not None]
    return {
        "scoreResults": [
            _describe_method(column) | {"result": f"{value:.10g}"}
            for column, value in values
            if not isinstance(value, str)
        ],
        "performanceLevels": [_describe_level(*pair) for pair in values if isinstance(pair[1], str)],
    }


def _declare_results(batches: Iterable[pa.Table | pa.RecordBatch]) -> Resource:
    """Return the `scores` and `performanceLevels` that the rows of `batches` use."""
    found_levels: dict[str, set[str]] = {}
    for results in map(_select_results, batches):
        for name in results.column_names:
            if results[name].null_count < len(results):
                own = found_levels.setdefault(name, set())
                if not _REPORTING_METHODS[name].datatype:
                    own.update(pc.unique(results[name]).drop_null().to_pylist())
    used = [name for name in _REPORTING_METHODS if name in found_levels]
    levels = [_describe_level(name, level) for name in used for level in sorted(found_levels[name])]
    scores = [_describe_method(name) for name in used if _REPORTING_METHODS[name].datatype]
    return {"scores": scores, "performanceLevels": levels}


def _describe_method(column: str) -> Resource:
    resource = {
        "assessmentReportingMethodDescriptor": f"{NAMESPACE}/AssessmentReportingMethodDescriptor#{column}"
    }
    if datatype := _REPORTING_METHODS[column].datatype:
        resource["resultDatatypeTypeDescriptor"] = f"uri://ed-fi.org/ResultDatatypeTypeDescriptor#{datatype}"
    return resource


def _describe_level(column: str, level: str) -> Resource:
    descriptor = f"{NAMESPACE}/PerformanceLevelDescriptor#{level}"
    return _describe_method(column) | {"performanceLevelDescriptor": descriptor}


def _select_results(table: pa.Table | pa.RecordBatch) -> pa.Table | pa.RecordBatch:
    return table.select([name for name in _REPORTING_METHODS if name in table.column_names])


def _iterate_rows(table: pa.Table) -> Iterator[dict[str, Any]]:
    for batch in table.to_batches(_BATCH_SIZE):
        yield from batch.to_pylist()


def _shorten_identifier(identifier: str, max_length: int) -> str:
    """An identifier over `max_length` ends in a digest, so that distinct ones stay distinct."""
    if len(identifier) <= max_length:
        return identifier
    return (
        identifier[: max_length - 17] + "-" + hashlib.blake2b(identifier.encode(), digest_size=8).hexdigest()
    )
