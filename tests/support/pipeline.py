"""Run the real command on a small project.

project = create_small_project(tmp_path, model="dina")  # or PipelineProject(tmp_path).configure(...)
result = project.run("--until", "score")                # raises unless it exits with `expect`, 0 by default
project.paths().skill_scores, project.ran(), result.stderr
"""

import hashlib
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from masterymap.paths import ASSETS, AssessmentPaths

COMMAND = [sys.executable, "-m", "masterymap"]
ASSESSMENT_NAME = "math"
# Quick to fit, and still through the default gate.
QUICK_SETTINGS = {"model": "dina", "cat": {"students": 50, "length": 5, "strategies": ["theta"]}}


def run_masterymap(*arguments, expect=0, **options):
    """The finished process. `expect=None` accepts any exit code."""
    result = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
    if expect is not None and result.returncode != expect:
        config = Path(str(arguments[1])) if arguments[1:] else Path("none")
        logs = [log.read_text()[-3000:] for log in config.parent.glob("*/logs/*/*.log")]
        raise AssertionError("\n".join([f"exit {result.returncode}", result.stdout, result.stderr, *logs]))
    return result


@dataclass
class PipelineProject:
    directory: Path

    @property
    def config(self):
        return self.directory / "config.yaml"

    @property
    def output(self):
        return self.directory / "results"

    def paths(self, name=ASSESSMENT_NAME):
        return AssessmentPaths(self.output / name)

    def configure(self, name=ASSESSMENT_NAME, **settings):
        """Set keys of one assessment, which is added if it is new. Paths may be Path objects."""
        content = yaml.safe_load(self.config.read_text()) if self.config.exists() else {"assessments": {}}
        content["assessments"].setdefault(name, {}).update(json.loads(json.dumps(settings, default=str)))
        self.directory.mkdir(parents=True, exist_ok=True)
        self.config.write_text(yaml.safe_dump(content, sort_keys=False))
        return self

    def run(self, *arguments, cores=1, **options):
        return run_masterymap("run", self.config, "--cores", cores, *arguments, **options)

    def record(self):
        return json.loads((self.output / "run.json").read_text())

    def ran(self, name=ASSESSMENT_NAME):
        return self.record()["ran"][name]

    def copy(self, directory):
        shutil.copytree(self.directory, directory, symlinks=True)
        return PipelineProject(directory)

    def fingerprint(self, name=ASSESSMENT_NAME):
        return hash_directory(self.output / name)


def hash_directory(directory):
    """The hash of every file below `directory`, hidden ones too, and the target of every link."""
    return {
        str(path.relative_to(directory)): str(path.readlink())
        if path.is_symlink()
        else hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted(directory.rglob("*"))
        if path.is_symlink() or path.is_file()
    }


QMATRIX = pd.DataFrame(
    [[1, 0], [0, 1], [1, 0], [0, 1], [1, 1]] * 2,
    index=pd.Index([f"q{number}" for number in range(1, 11)], name="item_id"),
    columns=["add", "share"],
)


def simulate_small_responses(students=300, seed=1, schools=3):
    """A wide table of points on the items of QMATRIX, from a DINA model."""
    rng = np.random.default_rng(seed)
    mastered = rng.normal(size=(students, 1)) * 0.6 + rng.normal(size=(students, 2)) * 0.8 > -0.2
    able = mastered @ QMATRIX.to_numpy().T == QMATRIX.sum(axis=1).to_numpy()
    points = rng.random(able.shape) < np.where(able, 0.88, 0.18)
    table = pd.DataFrame(points.astype(int), columns=list(QMATRIX.index))
    table.insert(0, "school_id", [f"school{row % schools}" for row in range(students)])
    table.insert(0, "student_id", [f"S{row:05}" for row in range(students)])
    return table


def create_small_project(directory, students=300, **settings):
    """One assessment, `math`, not yet run."""
    directory.mkdir(parents=True, exist_ok=True)
    simulate_small_responses(students).to_csv(directory / "answers.csv", index=False)
    QMATRIX.to_csv(directory / "qmatrix.csv")
    (directory / "skills.csv").write_text(
        "skill,name,description\nadd,Adding,Adds whole numbers\nshare,Sharing,Divides into equal groups\n"
    )
    files = {"responses": "answers.csv", "qmatrix": "qmatrix.csv", "skills": "skills.csv"}
    return PipelineProject(directory).configure(title="Mathematics", **files, **(QUICK_SETTINGS | settings))


def run_snakemake(*arguments, cwd, snakefile=ASSETS / "Snakefile", expect=0):
    """Plain Snakemake on one core, started in `cwd`. Returns all that it printed."""
    command = [sys.executable, "-m", "snakemake", *map(str, arguments), "--cores", "1", "-s", snakefile]
    result = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == expect, result.stdout
    return result.stdout
