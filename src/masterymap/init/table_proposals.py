"""Groups tables of answers into assessments, and names them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from masterymap.config.inputs import InputSettings
from masterymap.errors import InputError, raise_input_errors
from masterymap.init.classification import FileKind
from masterymap.init.proposal import AssessmentProposal
from masterymap.io import headers
from masterymap.io.answers.forms import FORM_COLUMNS, has_ambiguous_item_ids
from masterymap.io.answers.grid import ResponseGrid
from masterymap.io.answers.reader import read_response_grid
from masterymap.io.files import InputSource
from masterymap.io.ids import extract_number_key
from masterymap.io.items import create_item_table, read_items
from masterymap.qmatrix.build import read_draft

_EXPORT_SUFFIX = r"(?i)\b(quiz )?student analysis( report)?\b|\(responses\)|\bform responses( \d)?\b"
_EXPORT_WORDS = re.compile(
    rf"{_EXPORT_SUFFIX}|\(\d\)|\b(full|standard) ?format\b"
    r"|\b(raw|answers|responses|results|grades|scores|export|data|long|wide|csv)\b"
)
_DEFAULT_TITLES = {"title": "Assessment", "title_es": "Evaluación"}
_SELECTION_LABELS = {"form": ("Version {}", "Versión {}"), "administration": ("Occasion {}", "Ocasión {}")}
_MAX_QUESTION_LENGTH = 100
_MAX_SHARED_STUDENTS = 0.5


@dataclass(frozen=True)
class _AnswerFile:
    source: InputSource
    grid: ResponseGrid

    @property
    def texts(self) -> tuple[object, ...]:
        return tuple(self.grid.attributes.get((item, "text"), "") for item in self.grid.items)

    @property
    def student_ids(self) -> pd.Series:
        return self.grid.students["student_id"][self.grid.reasons == 0]


def propose_table_assessments(
    sources: dict[FileKind, list[InputSource]], inputs: InputSettings
) -> list[AssessmentProposal]:
    """Return an assessment for each test among the answers in `sources`, which are all files by kind."""
    known_items = _list_known_items(sources) if sources[FileKind.ANSWERS] else []
    tests: list[list[_AnswerFile]] = []
    errors = []
    for source in sources[FileKind.ANSWERS]:
        try:
            file = _AnswerFile(source, read_response_grid(source, inputs, None, known_items))
        except InputError as error:
            errors.append(error)
            continue
        if test := next((test for test in tests if _is_same_test(test, file)), None):
            test.append(file)
        else:
            tests.append([file])
    raise_input_errors(errors)
    proposals = [proposal for test in tests for proposal in _propose_selections(test)]
    for proposal in proposals:
        if any(
            other.settings["responses"] != proposal.settings["responses"]
            and other.identity == proposal.identity
            and other.items.index.equals(proposal.items.index)
            for other in proposals
        ):
            proposal.notes.append(
                "Another assessment has the same item ids. If the two are one test, keep one and list both "
                "files under its `responses`."
            )
    return proposals


def _list_known_items(sources: dict[FileKind, list[InputSource]]) -> list[str]:
    """Return the item ids of the only Q-matrix or items table, by which unusual columns are recognized."""
    for kind in (FileKind.QMATRIX, FileKind.ITEMS):
        if len(sources[kind]) == 1 and not sources[kind][0].member:
            path = sources[kind][0].path
            try:
                return list(
                    (read_draft(path).qmatrix if kind is FileKind.QMATRIX else read_items(path)).index
                )
            except InputError:
                # Such as a key with a row for each form. A real error is reported by the final check.
                return []
    return []


def _is_same_test(test: list[_AnswerFile], file: _AnswerFile) -> bool:
    """Any two tests have a Q1, so only question texts or ids that are more than numbers identify one."""
    first = test[0]
    if first.source.path == file.source.path:
        return True
    is_distinctive = any(file.texts) or not all(
        re.fullmatch(r"\D*\d{1,3}[a-z]?", extract_number_key(item)) for item in file.grid.items
    )
    has_same_items = set(zip(first.grid.items, first.texts, strict=True)) == set(
        zip(file.grid.items, file.texts, strict=True)
    )
    # The same students again are a retest, unless one file is preliminary.
    return (
        is_distinctive
        and has_same_items
        and all(
            other.source.rank != file.source.rank
            or not file.student_ids.isin(other.student_ids).mean() > _MAX_SHARED_STUDENTS
            for other in test
        )
    )


def _propose_selections(test: list[_AnswerFile]) -> list[AssessmentProposal]:
    """Return a proposal for each form, subject or occasion in `test` that must not be pooled."""
    grids = [file.grid for file in test]
    paths = list(dict.fromkeys(file.source.path for file in test))
    items = list(dict.fromkeys(item for grid in grids for item in grid.items))
    filled = np.concatenate([grid.find_filled(items) for grid in grids])
    is_tested = filled.any(axis=1) & (np.concatenate([grid.reasons for grid in grids]) == 0)
    students = pd.concat([grid.students for grid in grids], ignore_index=True)[is_tested]
    labels, filled = students.filter(FORM_COLUMNS).fillna(""), filled[is_tested]
    columns = [name for name in labels if has_ambiguous_item_ids(labels[name], filled, name)]
    groups = {(): np.arange(len(labels))}
    if columns:
        groups = labels.groupby([labels[name].str.lower() for name in columns]).indices
    proposals = []
    for rows in groups.values():
        select = {name: labels[name].iloc[rows[0]] for name in columns}
        notes = []
        if unlabelled := [name for name, value in select.items() if not value]:
            raise InputError(
                f"{len(rows):,} students have no {unlabelled[0]}, though the others have several. Fill it "
                "in.",
                students["source"].iloc[rows[0]],
                int(students["line"].iloc[rows[0]]),
            )
        if "form" in select:
            notes.append("Each version is its own assessment, since its questions may be in another order.")
        is_used = filled[rows].any(axis=0) if columns else np.ones(len(items), dtype=bool)
        table = create_item_table([item for item, used in zip(items, is_used, strict=True) if used])
        texts = [
            str(grids[0].attributes.get((item, "text"), ""))[:_MAX_QUESTION_LENGTH] for item in table.index
        ]
        test_names = set(labels["subject"].iloc[rows]) if "subject" in labels else set()
        settings: dict[str, Any] = _build_titles(paths[0], test_names, select) | {"responses": paths}
        proposals.append(
            AssessmentProposal(
                _slugify(" ".join([re.sub(_EXPORT_SUFFIX, "", paths[0].stem), *select.values()])),
                students["student_id"].iloc[rows].nunique(),
                settings | ({"select": select} if select else {}),
                table.assign(question=texts) if any(texts) else table,
                identity=(select.get("subject"), select.get("form"), test[0].texts),
                notes=notes,
            )
        )
    return proposals


def _build_titles(path: Path, test_names: set[str], select: dict[str, str]) -> dict[str, str]:
    """Return `title` from the test's name or else the file's, or both default titles if neither has one."""
    words = _EXPORT_WORDS.sub(
        "", path.stem.replace("_", " ") if " " in path.stem else re.sub("[_-]", " ", path.stem)
    )
    name = " ".join(words.split()).strip(" -.")
    if len(test_names) == 1 and min(test_names):
        name = min(test_names)
    titles = {"title": name[0].upper() + name[1:]} if name else _DEFAULT_TITLES
    for column, value in select.items():
        if column != "subject":
            patterns = _SELECTION_LABELS.get(column, ("{}", "{}")) if len(value) < 3 else ("{}", "{}")
            titles = {
                key: f"{title}, {pattern.format(value)}"
                for (key, title), pattern in zip(titles.items(), patterns, strict=False)
            }
    return titles


def _slugify(text: str) -> str:
    return headers.to_snake_case(text).replace("_", "-")[:80] or "test"
