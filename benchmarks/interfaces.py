"""An assessment in a config of its own, and the wall seconds that it takes through each interface."""

import json
import sys
import time
from pathlib import Path

import pandas as pd
import yaml
from harness import run_with_timeout

from masterymap.workflow.jobs import get_stage_name

REPOSITORY_DIRECTORY = Path(__file__).resolve().parents[1]
CORE_COUNT = 2
CLASS_SIZE = 25
PYTHON_PROGRAM = f"""
import sys, pandas, masterymap
directory, model, *calibration = sys.argv[1:]
responses, times = (
    pandas.read_parquet(f"{{directory}}/clean/{{name}}.parquet").set_index("student_id")
    for name in ("responses", "times")
)
times = None if times.empty else times
if calibration:
    masterymap.score(*calibration, responses, times, threads={CORE_COUNT})
else:
    qmatrix = pandas.read_csv(f"{{directory}}/qmatrix/qmatrix.csv", index_col=0)
    masterymap.fit(responses, qmatrix, model, times, threads={CORE_COUNT}).score(responses)
"""


def time_process(*arguments):
    start_time = time.perf_counter()
    run_with_timeout(arguments, None, REPOSITORY_DIRECTORY)
    return time.perf_counter() - start_time


def time_command(*arguments):
    return time_process(sys.executable, "-m", "masterymap", *arguments)


def simulate_settings(directory, student_count, options=""):
    """The settings of an assessment simulated into `directory` under the `simulate` command's `options`."""
    time_command("simulate", directory, "--students", student_count, *options.split())
    (settings,) = yaml.safe_load((directory / "config.yaml").read_text())["assessments"].values()
    # `simulate` names the true model. A user's run has the default one, unless it needs another.
    if settings.get("model") in ("fusion", "hoirt"):
        del settings["model"]
    return settings


class TimedAssessment:
    def __init__(self, config, settings):
        self.config, self.settings, self.output_directory = config, settings, config.with_suffix("")
        self.results = self.output_directory / "test"
        config.write_text(yaml.safe_dump({"output": config.stem, "assessments": {"test": settings}}))

    @classmethod
    def simulate(cls, directory, student_count, options="", **settings):
        return cls(directory / "run.yaml", simulate_settings(directory, student_count, options) | settings)

    def update_settings(self, **settings):
        return TimedAssessment(self.config, self.settings | settings)

    def select_class(self):
        """The first CLASS_SIZE students, to be scored from the calibration of a finished run."""
        settings = self.settings | {"calibration": str(self.results / "converge/calibration.json")}
        for name in settings.keys() & {"responses", "times"}:
            settings[name] = f"class-{name}.csv"
            table = pd.read_parquet(self.results / f"clean/{name}.parquet")[:CLASS_SIZE]
            table.to_csv(self.config.with_name(settings[name]), index=False)
        return TimedAssessment(self.config.with_name("class.yaml"), settings)

    def time_command(self, *options):
        return time_command("run", self.config, "--cores", CORE_COUNT, *options)

    def time_snakemake(self):
        copy = TimedAssessment(self.config.with_stem(f"{self.config.stem}-snakemake"), self.settings)
        options = "--quiet", "all", "--cores", CORE_COUNT, "--configfile", copy.config
        return time_process(sys.executable, "-m", "snakemake", *options)

    def time_python(self):
        """Imports, any fit and the skill scores, on the clean tables of a finished run."""
        frozen = [self.settings["calibration"]] if "calibration" in self.settings else []
        model = self.settings.get("model", "auto")
        return time_process(sys.executable, "-c", PYTHON_PROGRAM, self.results, model, *frozen)

    def time_interfaces(self):
        return self.time_command(), self.time_snakemake(), self.time_python()

    def read_jobs(self):
        return json.loads((self.output_directory / "run.json").read_text())["jobs"]["test"]

    def read_stage_seconds(self, stage):
        """From the start of the first job of `stage` to the end of its last."""
        jobs = [job for name, job in self.read_jobs().items() if get_stage_name(name) == stage]
        return max(job["started"] + job["seconds"] for job in jobs) - min(job["started"] for job in jobs)


def print_heading(*names):
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def print_row(label, *cells):
    texts = (cell if isinstance(cell, str) else f"{cell:.1f}" for cell in cells)
    print(f"| {label} | {' | '.join(texts)} |", flush=True)
