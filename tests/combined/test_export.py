"""The warehouse files: the scores as they are, as text that no spreadsheet evaluates."""

import json
import zipfile

import jsonschema
import numpy as np
import pandas as pd

from masterymap.export import tables, workbook
from masterymap.export.files import EXPORT_FILES
from masterymap.paths import CombinedPaths
from masterymap.stages.combined_export import run_combined_export
from masterymap.stages.combined_match import run_combined_match


def read_export(agency, name):
    return pd.read_csv(
        agency.paths.export / name, dtype=dict.fromkeys(("student_id", "state_id", "local_id"), str)
    )


def read_resources(agency, name):
    lines = (agency.paths.export / "edfi" / f"{name}.jsonl").read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


def test_export_holds_exactly_the_declared_files(agency):
    written = {str(path.relative_to(agency.paths.export)) for path in agency.paths.export.rglob("*")}
    assert written == {"edfi"}.union(*EXPORT_FILES.values())


def test_skills_csv_repeats_the_scores_with_names_and_both_ids(agency):
    exported = read_export(agency, "skills.csv").query("assessment == 'math-spring-2026'")
    scores = pd.read_parquet(agency.assessments["math-spring-2026"].paths.skill_scores)
    for column in ("student_id", "skill", "status", "points"):
        assert exported[column].tolist() == scores[column].tolist()
    np.testing.assert_allclose(exported["expected_share"], scores["expected_share"], atol=5.1e-5)
    assert exported["local_id"].tolist() == agency.students["local_id"][scores["student_id"]].tolist()
    assert exported.iloc[0][["subject", "date", "skill_name"]].tolist() == [
        "math",
        "2026-04-20",
        "Place value",
    ]


def test_exports_do_not_depend_on_the_batch_size(agency, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROW_COUNT", 500)
    paths = CombinedPaths(tmp_path)
    for name in ("students", "matches"):
        getattr(paths, name).symlink_to(getattr(agency.paths, name))
    run_combined_export(paths, list(agency.assessments.values()), ["csv", "edfi"])
    for name in (*EXPORT_FILES["csv"], *EXPORT_FILES["edfi"]):
        assert (paths.export / name).read_bytes() == (agency.paths.export / name).read_bytes()


def test_students_csv_lists_the_untested_and_resolves_local_ids(agency):
    students = read_export(agency, "students.csv")
    untested = students[~students["tested"]]
    assert untested[["student_id", "not_tested_reason"]].to_numpy().tolist() == [[agency.absentee, "absent"]]
    assert untested["points"].isna().all()
    quiz = students[students["assessment"] == "quiz"]
    assert quiz["local_id"].tolist() == agency.students["local_id"][quiz["state_id"]].tolist()
    assert "'=SUM(A1)" in set(students["last_name"])
    assert "sex" not in students


def test_workbook_stores_text_and_continues_on_another_sheet(agency, tmp_path, monkeypatch):
    path = agency.paths.export / "results.xlsx"
    with zipfile.ZipFile(path) as archive:
        assert not any(b"<f>" in archive.read(name) for name in archive.namelist())
    sheet = pd.read_excel(path, "Students", engine="calamine", dtype={"student_id": str})
    assert sheet["student_id"].tolist() == read_export(agency, "students.csv")["student_id"].tolist()
    assert "=SUM(A1)" in set(sheet["last_name"])

    monkeypatch.setattr(workbook, "MAX_SHEET_ROWS", 41)
    paths, assessments = CombinedPaths(tmp_path), [agency.assessments["quiz"]]
    run_combined_match(paths, assessments)
    run_combined_export(paths, assessments, ["xlsx"])
    sheets = pd.read_excel(paths.export / "results.xlsx", None, engine="calamine")
    assert {name: len(rows) for name, rows in sheets.items()} == {
        "Students": 20,
        "Skills": 40,
        "Skills 2": 20,
    }


def test_edfi_resources_validate_against_the_published_schemas(agency, shared):
    document = json.loads((shared / "edfi/assessment-schemas-ds-5.0.json").read_text("utf-8"))
    for schema in document["components"]["schemas"].values():
        schema["additionalProperties"] = False
    for name in ("assessment", "objectiveAssessment", "studentAssessment"):
        validator = jsonschema.Draft7Validator(
            {"allOf": [{"$ref": f"#/components/schemas/edFi_{name}"}]} | document
        )
        resources = read_resources(agency, f"{name}s")
        for resource in resources[:: 1 + len(resources) // 60]:
            validator.validate(resource)
        assert not validator.is_valid({})


def test_edfi_references_resolve_and_results_match(agency):
    results = read_resources(agency, "studentAssessments")
    tested = read_export(agency, "students.csv").query("tested")
    assert [result["studentReference"]["studentUniqueId"] for result in results] == tested[
        "student_id"
    ].tolist()
    assert [float(result["scoreResults"][0]["result"]) for result in results] == tested["points"].tolist()
    assert len({result["studentAssessmentIdentifier"] for result in results}) == len(results)
    objectives = [
        one["assessmentReference"] | {"identificationCode": one["identificationCode"]}
        for one in read_resources(agency, "objectiveAssessments")
    ]
    descriptors = {
        f"{one['namespace']}#{one['codeValue']}"
        for kind in ("assessmentReportingMethod", "performanceLevel")
        for one in read_resources(agency, f"{kind}Descriptors")
    }
    for result in results:
        skills = result["studentObjectiveAssessments"]
        assert len(skills) == 3
        assert all(skill["objectiveAssessmentReference"] in objectives for skill in skills)
        for owner in (result, *skills):
            values = [
                value for one in owner["scoreResults"] + owner["performanceLevels"] for value in one.values()
            ]
            assert {value for value in values if value.startswith("uri://masterymap")} <= descriptors
