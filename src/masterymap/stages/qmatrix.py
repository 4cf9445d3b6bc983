"""Reads the Q-matrix, or what it follows from, and the skills table; writes qmatrix/."""

import pandas as pd

from masterymap import storage as tables
from masterymap.config.inputs import InputSettings
from masterymap.paths import AssessmentPaths
from masterymap.qmatrix.build import assign_skills


def run_qmatrix(
    paths: AssessmentPaths, inputs: InputSettings, threads: int = 1, weights: bool = False
) -> None:
    """`weights` lets cells be whole numbers above 1, for the LLTM."""
    assignment = assign_skills(inputs, weights)
    tables.write_csv(assignment.qmatrix.reset_index(), paths.qmatrix)
    tables.write_csv(pd.DataFrame(assignment.prerequisites, columns=["before", "after"]), paths.prerequisites)
    tables.write_json(assignment.summary, paths.qmatrix_summary)
