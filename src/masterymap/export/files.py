"""The files of each export format, relative to the export directory. It imports nothing, for the workflow."""

EDFI_RESOURCES = (
    "assessmentReportingMethodDescriptors",
    "performanceLevelDescriptors",
    "assessments",
    "objectiveAssessments",
    "studentAssessments",
)
EXPORT_FILES = {
    "csv": ("students.csv", "skills.csv"),
    "xlsx": ("results.xlsx",),
    "edfi": tuple(f"edfi/{resource}.jsonl" for resource in EDFI_RESOURCES),
}
