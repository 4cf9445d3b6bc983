"""`masterymap.read_export`: the qmatrix and clean stages, in memory."""

import datetime
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from masterymap.config.inputs import InputSettings
from masterymap.schemas.clean import CleanSummary
lazy from masterymap.config.load import expand_glob, map_paths
lazy from masterymap.io.cleaning import clean_exports
lazy from masterymap.qmatrix.build import assign_skills

type PathArgument = str | PathLike[str]


@dataclass(frozen=True, repr=False)
class Export:
    """One assessment's tables, as in `qmatrix/` and `clean/`. A table of students is indexed by student id.

    A table that the export does not provide has no columns.
    """

    responses: pd.DataFrame
    qmatrix: pd.DataFrame
    prerequisites: list[tuple[str, str]] = field(default_factory=list)
    times: pd.DataFrame = field(default_factory=pd.DataFrame)
    students: pd.DataFrame = field(default_factory=pd.DataFrame)
    items: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Indexed by item id."""
    options: pd.DataFrame = field(default_factory=pd.DataFrame)
    blanks: pd.DataFrame = field(default_factory=pd.DataFrame)
    credit: pd.DataFrame = field(default_factory=pd.DataFrame)
    excluded: pd.DataFrame = field(default_factory=pd.DataFrame)
    summary: CleanSummary | None = None
    subject: str | None = None

    def __repr__(self) -> str:
        item_count, skill_count = self.qmatrix.shape
        return f"Export({len(self.responses):,} students, {item_count:,} items, {skill_count} skills)"

    def list_suspect_keys(self) -> list[str]:
        """The items whose key the answers contradict."""
        return [flag["item_id"] for flag in self.summary["key_flags"]] if self.summary else []


def read_export(
    responses: PathArgument | Iterable[PathArgument],
    *,
    subject: str | None = None,
    date: datetime.date | None = None,
    calibration: PathArgument | None = None,
    **settings: Any,
) -> Export:
    """Read and clean any export that the pipeline reads. The pipeline's warnings become Python warnings.

    Args:
        responses: A path, a glob, or a list of them.
        subject: Selects each student's class in a roster, and says whether the test has passages.
        date: Selects the school year in a roster that has several.
        calibration: The file that these students will be scored from, which fixes the items' steps.
        **settings: An assessment's input settings in the config, such as `qmatrix`, `items` or `select`.

    Raises:
        InputError: If a setting or a file is invalid.
    """
    patterns = [responses] if isinstance(responses, str | PathLike) else list(responses)
    given = InputSettings.from_keywords(settings | {"responses": patterns})
    files = [path for pattern in given.responses for path in expand_glob(pattern, Path(), [])]
    resolved = map_paths(
        given.model_copy(update={"responses": files}), lambda path: path.expanduser().absolute()
    )
    inputs = InputSettings.from_keywords({key: resolved[key] for key in given.model_fields_set})
    assignment = assign_skills(inputs)
    tables = clean_exports(
        inputs, list(assignment.qmatrix.index), subject, date, Path(calibration) if calibration else None
    )
    for message in [*assignment.summary["warnings"], *tables.summary["warnings"]]:
        warnings.warn(message, stacklevel=2)
    by_student = {
        name: _decode_categories(getattr(tables, name)).set_index("student_id")
        for name in ("responses", "times", "students", "options", "blanks", "credit")
    }
    return Export(
        qmatrix=assignment.qmatrix,
        prerequisites=assignment.prerequisites,
        items=tables.items.set_index("item_id"),
        excluded=tables.excluded,
        summary=tables.summary,
        subject=subject,
        **by_student,
    )


def wrap_frames(
    responses: pd.DataFrame | Export,
    qmatrix: pd.DataFrame | None = None,
    times: pd.DataFrame | None = None,
    prerequisites: Iterable[tuple[str, str]] = (),
) -> Export:
    """`responses` as an `Export`. The other arguments, where given, replace the tables of those names."""
    export = responses if isinstance(responses, Export) else Export(responses, pd.DataFrame())
    tables = {"responses": export.responses, "qmatrix": qmatrix, "times": times}
    # Shallow copies, so that the caller's later changes to a frame do not reach a fit.
    given: dict[str, Any] = {
        name: table.copy(deep=False) if isinstance(table, pd.DataFrame) else table
        for name, table in tables.items()
        if table is not None
    }
    return replace(export, prerequisites=list(prerequisites) or export.prerequisites, **given)


def _decode_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with its categorical columns as text, which is how the result files read back."""
    return frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str"))
