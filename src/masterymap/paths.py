"""Where every result lives. Stages meet in these files; docs/results.md describes their columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

STAGES = ("qmatrix", "clean", "fit", "converge", "score", "evidence", "cat", "report")

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the workflow, config/ and reports/ in assets/; a checkout has them at its top.
ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parents[1]


class _RelativePath:
    """A path below its owner's directory. With `output`, it is an output of the rule for its stage."""

    def __init__(self, relative: str, output: bool = True) -> None:
        self.relative, self.output = relative, output

    def __get__(self, owner: FitPaths | ReportPaths | OutputPaths, _: type) -> Path:
        return owner.directory / self.relative


def _list_outputs(paths: FitPaths | ReportPaths, prefix: str) -> list[Path]:
    declared = (value for value in vars(type(paths)).values() if isinstance(value, _RelativePath))
    return [
        paths.directory / path.relative
        for path in declared
        if path.output and path.relative.startswith(prefix)
    ]


@dataclass(frozen=True)
class FitPaths:
    """One fitted model's files."""

    directory: Path

    draws = _RelativePath("draws.parquet")
    parameters = _RelativePath("parameters.parquet")
    summary = _RelativePath("summary.json")
    calibration = _RelativePath("calibration.json")
    provenance = _RelativePath("provenance.json")
    checkpoint = _RelativePath("checkpoint", output=False)

    def list_outputs(self) -> list[Path]:
        """The files that a fit writes."""
        return _list_outputs(self, "")


@dataclass(frozen=True)
class ReportPaths:
    """A directory with pages: an assessment's, or the combined one."""

    directory: Path

    reports = _RelativePath("reports")
    editions = _RelativePath("editions")
    index = _RelativePath("reports/index.html")
    manifest = _RelativePath("reports/manifest.parquet")
    contents = _RelativePath("reports/contents.parquet")
    # The output of the rule that publishes: Snakemake would delete a file of reports/ before the job starts.
    publication = _RelativePath("publication.json")


@dataclass(frozen=True)
class AssessmentPaths(ReportPaths):
    """One assessment's files, in `<output>/<assessment>/`."""

    qmatrix = _RelativePath("qmatrix/qmatrix.csv")
    prerequisites = _RelativePath("qmatrix/prerequisites.csv")
    qmatrix_summary = _RelativePath("qmatrix/summary.json")

    students = _RelativePath("clean/students.parquet")
    responses = _RelativePath("clean/responses.parquet")
    items = _RelativePath("clean/items.parquet")
    options = _RelativePath("clean/options.parquet")
    times = _RelativePath("clean/times.parquet")
    blanks = _RelativePath("clean/blanks.parquet")
    credit = _RelativePath("clean/credit.parquet")
    untested = _RelativePath("clean/untested.parquet")
    excluded = _RelativePath("clean/excluded.parquet")
    unmatched = _RelativePath("clean/unmatched.parquet")
    clean_summary = _RelativePath("clean/summary.json")

    verdict = _RelativePath("converge/verdict.json")
    calibration = _RelativePath("converge/calibration.json")
    failure_report = _RelativePath("converge/technical.html", output=False)

    skill_scores = _RelativePath("scores/skills.parquet")
    student_scores = _RelativePath("scores/students.parquet")
    standard_scores = _RelativePath("scores/standards.parquet")
    school_rates = _RelativePath("scores/schools.parquet")
    rates = _RelativePath("scores/rates.parquet")
    score_summary = _RelativePath("scores/summary.json")

    evidence = _RelativePath("evidence/evidence.json")
    qmatrix_suggestions = _RelativePath("evidence/qmatrix_suggestions.csv")
    student_fit = _RelativePath("evidence/students.parquet")

    cat_summary = _RelativePath("cat/summary.parquet")
    cat_steps = _RelativePath("cat/steps.parquet")
    cat_notes = _RelativePath("cat/summary.json")

    calibrations = _RelativePath("calibrations")
    published_index = _RelativePath(".published/index.json")

    def fit(self, model: str) -> FitPaths:
        """The files of the fitted `model`."""
        return FitPaths(self.directory / "fit" / model)

    def list_outputs(self, stage: str) -> list[Path]:
        """The files that `stage` writes. Those of `fit` depend on the model: see `FitPaths`."""
        if stage == "report":
            return [self.publication]
        return _list_outputs(self, "scores/" if stage == "score" else f"{stage}/")


@dataclass(frozen=True)
class CombinedPaths(ReportPaths):
    """The files that cover all assessments, in `<output>/combined/`."""

    students = _RelativePath("students.parquet")
    matches = _RelativePath("matches.parquet")
    doubtful_matches = _RelativePath("doubtful_matches.csv")

    history = _RelativePath("history.parquet")
    growth = _RelativePath("growth.parquet")
    comparisons = _RelativePath("comparisons.json")

    export = _RelativePath("export")


def get_combined_paths(output: Path, assessments: Iterable[str]) -> CombinedPaths:
    """`<output>/combined/`, or else the first name like `combined-all` that none of `assessments` has."""
    taken = {name.casefold() for name in assessments}
    names = ["combined", "combined-all", *(f"combined-all-{number + 2}" for number in range(len(taken)))]
    return CombinedPaths(output / next(name for name in names if name not in taken))


@dataclass(frozen=True)
class OutputPaths:
    """What lies in `<output>/` beside the results. A job's `key` is `<assessment>/<stage>[.<model>]`."""

    directory: Path

    run = _RelativePath("run.json")
    logs = _RelativePath("logs")
    snakemake_log = _RelativePath("logs/snakemake.log")

    state = _RelativePath(".masterymap")
    run_lock = _RelativePath(".masterymap/run.lock")
    jobs_lock = _RelativePath(".masterymap/jobs.lock")
    hashes = _RelativePath(".masterymap/hashes.json")
    settings = _RelativePath(".masterymap/settings")
    checksums = _RelativePath(".masterymap/checksums")
    edited = _RelativePath(".masterymap/edited")
    # Written by 0.1.0 and 0.2.0.
    receipts = _RelativePath(".masterymap/receipts")
    # Emptied by each run.
    scratch = _RelativePath(".masterymap/run")
    run_options = _RelativePath(".masterymap/run/options.json")
    statuses = _RelativePath(".masterymap/run/status")

    def get_log(self, key: str) -> Path:
        return self.logs / f"{key}.log"

    def get_benchmark(self, key: str) -> Path:
        return self.logs / f"{key}.benchmark.tsv"

    def get_settings_file(self, key: str) -> Path:
        return self.settings / f"{key}.json"

    def get_checksums_file(self, key: str) -> Path:
        return self.checksums / f"{key}.json"

    def get_status_file(self, key: str) -> Path:
        return self.statuses / f"{key}.json"
