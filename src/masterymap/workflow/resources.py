"""The cores and memory that a job asks for. docs/benchmarks.md has the peaks behind the constants."""

import zipfile
from pathlib import Path

from masterymap.config.project import Project
from masterymap.paths import AssessmentPaths
from masterymap.workflow.digests import read_state
from masterymap.workflow.jobs import Job

# From this many students a job keeps all cores busy. Smaller ones finish sooner side by side.
_MANY_STUDENTS = 20_000
_SINGLE_THREADED_STAGES = ("qmatrix", "clean", "converge")
_BASE_MEMORY_MB = 1000
_BYTES_PER_EXPORT_BYTE = 3
_BYTES_PER_RESPONSE = 40
_BYTES_PER_STUDENT = 1500


def count_students(paths: AssessmentPaths) -> int:
    """How many students the clean stage last kept in `paths`, or 0 before it has run."""
    return (read_state(paths.clean_summary) or {}).get("kept", 0)


def allocate_threads(project: Project, job: Job, cores: int, active_count: int) -> int:
    """The share of `cores` for `job` of `project`, when `active_count` assessments have work to do."""
    if job.scope not in project.assessments:
        return cores
    if job.stage in _SINGLE_THREADED_STAGES:
        return 1
    if count_students(AssessmentPaths(job.paths.directory)) >= _MANY_STUDENTS:
        return cores
    assessment = project.assessments[job.scope]
    # The cat stage runs beside the score and evidence stages, and each fit beside the others.
    concurrent = {"fit": 1 + len(assessment.compared), "report": 1}.get(job.stage, 2 if assessment.cat else 1)
    return max(1, cores // (max(1, active_count) * concurrent))


def estimate_memory_mb(project: Project, job: Job, threads: int) -> int:
    """The memory for `job` of `project` on `threads` cores, from the size of what it reads."""
    names = [job.scope] if job.scope in project.assessments else project.assessments
    data_bytes = sum(_estimate_data_bytes(project, name, job.stage) for name in names)
    process_count = threads if job.publish else 1
    return process_count * (_BASE_MEMORY_MB + data_bytes // 10**6)


def _estimate_data_bytes(project: Project, name: str, stage: str) -> int:
    assessment, paths = project.assessments[name], AssessmentPaths(project.output / name)
    student_count = count_students(paths)
    if stage in ("qmatrix", "clean") or not student_count or not paths.qmatrix.exists():
        exports = filter(None, [*assessment.responses, assessment.times, assessment.roster])
        return _BYTES_PER_EXPORT_BYTE * sum(map(_get_uncompressed_size, exports))
    item_count = len(paths.qmatrix.read_bytes().splitlines()) - 1
    return student_count * (_BYTES_PER_STUDENT + _BYTES_PER_RESPONSE * item_count)


def _get_uncompressed_size(path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:
        return path.stat().st_size
