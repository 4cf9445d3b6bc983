"""Each reader, model and strategy: `python benchmarks/features.py [readers] [models] [strategies]`.

Wall seconds of the stage that does the work, on two cores. Run it twice to leave compiling out.
"""

import sys
import tempfile
from pathlib import Path

from interfaces import TimedAssessment, print_heading, print_row

from masterymap.config.cat import STRATEGIES

FORMATS = ("wide", "options", "parquet", "long", "xlsx", "staar", "zip", "eoc", "interim")
COMPARED_MODELS = ("1pl", "2pl", "3pl", "lltm")
REPORTED_MODELS = (
    "hoirt", "fusion", "rrum", "unified", "dina", "dino", "gdina", "lcdm", "rule-space",
    "fluency-1", "fluency-2", "fluency-3", "fluency-4",
)  # fmt: skip


def time_readers(directory):
    def time_reader(export_format, student_count):
        with tempfile.TemporaryDirectory(dir=directory) as subdirectory:
            options = f"--format {export_format} --items 30"
            assessment = TimedAssessment.simulate(Path(subdirectory), student_count, options)
            assessment.time_command("--until", "clean")
            return sum(map(assessment.read_stage_seconds, ("qmatrix", "clean")))

    print_heading("30 items: `qmatrix` and `clean`", "3,000", "400,000")
    for name in FORMATS:
        # Writing so large a workbook takes minutes.
        print_row(name, time_reader(name, 3000), "not run" if name == "xlsx" else time_reader(name, 400_000))


def time_models(directory):
    stages, shape = ("fit", "score", "evidence", "report"), "--items 30 --skills 3"
    print_heading("3,000 students, 30 items, 3 skills", *(f"`{stage}`" for stage in stages))
    for model in REPORTED_MODELS:
        options = f"{shape} --model {model}"
        assessment = TimedAssessment.simulate(directory / model, 3000, options, model=model, cat=False)
        assessment.time_command()
        print_row(model, *map(assessment.read_stage_seconds, stages))
    options = f"{shape} --model 3pl"
    assessment = TimedAssessment.simulate(directory / "irt", 3000, options, compare=list(COMPARED_MODELS))
    assessment.time_command("--until", "fit")
    for model in COMPARED_MODELS:
        print_row(model, assessment.read_jobs()[f"fit.{model}"]["seconds"], "", "", "")


def time_strategies(directory):
    assessment = TimedAssessment.simulate(directory / "bank", 3000, "--items 170 --skills 6 --model rrum")
    print_heading("3,000 students, 40 of 170 items, 6 skills", "`cat`")
    for strategy in STRATEGIES:
        assessment = assessment.update_settings(
            cat={"strategies": [strategy], "length": 40, "students": 3000}
        )
        assessment.time_command("--until", "cat")
        print_row(strategy, assessment.read_stage_seconds("cat"))


if __name__ == "__main__":
    parts = {"readers": time_readers, "models": time_models, "strategies": time_strategies}
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name in sys.argv[1:] or parts:
            parts[name](Path(temporary_directory))
