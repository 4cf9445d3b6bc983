"""Reads the exports and the Q-matrix's list of items; writes clean/."""

import datetime
from pathlib import Path

from masterymap import storage
from masterymap.config.inputs import InputSettings
from masterymap.io.cleaning import clean_exports
from masterymap.paths import AssessmentPaths


def run_clean(
    paths: AssessmentPaths,
    inputs: InputSettings,
    subject: str | None = None,
    date: datetime.date | None = None,
    calibration: Path | None = None,
    threads: int = 1,
) -> None:
    """Write the clean tables under `paths`. The other parameters are those of `clean_exports`."""
    tables = clean_exports(
        inputs, list(storage.read_qmatrix(paths.qmatrix).index), subject, date, calibration
    )
    for name in ("students", "responses", "credit", "blanks", "options", "times"):
        storage.write_parquet_batches([getattr(tables, name)], getattr(paths, name))
    for name in ("items", "excluded", "unmatched", "untested"):
        storage.write_parquet(getattr(tables, name), getattr(paths, name))
    storage.write_json(tables.summary, paths.clean_summary)
