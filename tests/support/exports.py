"""Small exports with known content, and the qmatrix and clean stages run on them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from masterymap import storage as tables
from masterymap.config.inputs import InputSettings
from masterymap.errors import InputError
from masterymap.paths import AssessmentPaths
from masterymap.simulation.staar_writer import SubjectResults
from masterymap.stages import clean, qmatrix

ANSWERS = """student_id,school_id,first_name,Q1,Q2,Q3
007,057905101,Ana,1,0,2
7,057905101,José,0,1,1
NA,057905102,Li,1,,0
"""
QMATRIX = "item_id,add,share\nQ1,1,0\nQ2,0,1\nQ3,1,1\n"
POINTS = {"007": [1, 0, 2], "7": [0, 1, 1], "NA": [1, 0, 0]}

# An interim file of two stages.
HEADER = (
    "ADMINISTRATION TYPE,ADMINISTRATION,TEST DATE,COUNTY-DISTRICT-CAMPUS NUMBER,TSDS UID,TEST CODE,"
    + ",".join(
        f"{field}: Segment {segment}"
        for field in ("ITEM STUDENT RESPONSES", "ITEM STUDENT SCORES", "SE ALIGNMENT")
        for segment in ("1", "2 HIGH", "4 LOW")
    )
)
FIRST, HIGH, LOW = "3.1.3.2.A      3.2.3.4.A", "3.1.3.2.B      3.2.3.4.B", "3.1.3.2.C"
STAGED = f"""{HEADER}
INT,Window 1,12012022,57905101,1,I3M, B,CD,,21,10,,{FIRST},{HIGH},
INT,Window 1,01052023,57905101,2,I3M, C,,A,00,,1,{FIRST},,{LOW}
"""


class CleanOutput:
    """What the two stages wrote."""

    def __init__(self, paths):
        self.paths = paths
        self.summary = tables.read_json(paths.clean_summary)
        self.excluded = pd.read_parquet(paths.excluded)
        assert self.summary["read"] == len(self.students) + len(self.excluded)

    def __getattr__(self, name):
        table = pd.read_parquet(getattr(self.paths, name))
        return table if name == "unmatched" else table.set_index(table.columns[0])

    def get_rows(self, name="responses"):
        table = getattr(self, name).astype(object)
        return {
            student: [None if pd.isna(cell) else cell for cell in row] for student, row in table.iterrows()
        }

    @property
    def reasons(self):
        return dict(zip(self.excluded["line"], self.excluded["reason"], strict=True))

    @property
    def qmatrix(self):
        return tables.read_qmatrix(self.paths.qmatrix)

    @property
    def skills(self):
        return tables.read_json(self.paths.qmatrix_summary)

    @property
    def prerequisites(self):
        return list(tables.read_csv(self.paths.prerequisites).itertuples(index=False, name=None))

    def read_files(self):
        return {path.name: path.read_bytes() for path in sorted(self.paths.directory.glob("clean/*"))}


class InputDirectory:
    """A directory in which to write inputs.

    A setting that is bytes, or text with a line end, is a file's content.
    """

    def __init__(self, path: Path):
        self.path = path

    def write_file(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def build_settings(self, responses=ANSWERS, **settings):
        settings = {"responses": responses} | settings
        for name, value in settings.items():
            if isinstance(value, bytes) or (isinstance(value, str) and ("\n" in value or "\r" in value)):
                settings[name] = self.write_file(f"{name}.csv", value)
        if not isinstance(settings["responses"], list):
            settings["responses"] = [settings["responses"]]
        return InputSettings(**settings)

    def run_stages(self, responses=ANSWERS, weights=False, **settings):
        inputs, paths = self.build_settings(responses, **settings), AssessmentPaths(self.path / "results")
        qmatrix.run_qmatrix(paths, inputs, weights=weights)
        clean.run_clean(paths, inputs)
        return CleanOutput(paths)

    def run_with_qmatrix(self, responses=ANSWERS, **settings):
        return self.run_stages(responses, **{"qmatrix": QMATRIX} | settings)

    def capture_error(self, responses=ANSWERS, **settings):
        with pytest.raises(InputError) as caught:
            self.run_stages(responses, **{"qmatrix": QMATRIX} | settings)
        return str(caught.value)


def build_students(count, first=0, schools=2):
    numbers = range(first, first + count)
    return pd.DataFrame(
        {
            "student_id": [f"{4_000_000_000 + number}" for number in numbers],
            "local_id": [f"{number + 1:06}" for number in numbers],
            "peims_id": [f"S{77_000_000 + number}" for number in numbers],
            "school_id": [f"057905{101 + number % schools}" for number in numbers],
            "school_name": [f"CAMPUS {number % schools}" for number in numbers],
            "last_name": [f"LAST{number}" for number in numbers],
            "first_name": "ANA",
            "sex": ["FM"[number % 2] for number in numbers],
        }
    )


def simulate_administration(count, seed=1, items=20, two_points=4, categories=4, form=0, **more):
    """Answers in which each category is a skill. Sittings with the same `form` have the same items."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(form)
    category = np.arange(items) % categories
    most = np.where(np.arange(items) < two_points, 2, 1)
    table = pd.DataFrame(
        {
            "key": np.where(most > 1, "A", fixed.choice(list("ABCD"), items)),
            "points": most,
            "category": category + 1,
            "standard": [f"3.{number + 2}({'ABC'[place % 3]})" for place, number in enumerate(category)],
        }
    )
    mastered = 0.7 * rng.normal(size=(count, 1)) + 0.7 * rng.normal(size=(count, categories)) > -0.2
    points = rng.binomial(most, np.where(mastered[:, category], 0.85, 0.25)).astype(np.int8)
    options = rng.choice(np.frombuffer(b"ABCD", np.uint8), points.shape)
    options[:, most > 1] = ord("B")
    return SubjectResults(table, points, options, **more)


def write_field(records, row, column, text):
    """Overwrites a record from a column counted from 1."""
    records[row, column - 1 : column - 1 + len(text)] = np.frombuffer(text.encode("latin-1"), np.uint8)


def join_records(records, ending=b"\r\n"):
    return b"".join(bytes(record) + ending for record in records)
