"""Tables that hold several tests or forms. Booklets are pooled, and forms numbered alike are not."""

from itertools import permutations

import numpy as np
import pandas as pd

from masterymap.config.inputs import Selection
from masterymap.errors import InputError
from masterymap.io.ids import fold_name, normalize_grade
from masterymap.io.records import ExclusionReason, ResponseRecords
from masterymap.numerics.arrays import Booleans
from masterymap.text import format_name_list

FORM_COLUMNS = ("subject", "administration", "language", "form")
_MIN_FORM_SIZE = 5
"""In a smaller file, an item that nobody answered may have been left blank by all."""
_MAX_COMPARED_FORMS = 200


def apply_selection(records: ResponseRecords, select: Selection, filled: Booleans) -> None:
    """Exclude the `records` that `select` does not choose. `filled` is records × items.

    Raises:
        InputError: If the remaining records are of several tests whose item ids may mean different questions.
    """
    _select_grade(records, select)
    columns = [name for name in FORM_COLUMNS if name in records.students]
    has_answers = filled.any(axis=1)
    # The selected columns come first, since they may leave only one value in the others.
    for name in sorted(columns, key=lambda name: not getattr(select, name)):
        chosen = getattr(select, name)
        if chosen and fold_name(chosen) == "all":
            continue
        labels, rows = records.students[name], records.kept & has_answers
        found = sorted(set(labels[rows].unique()) - {""})
        # A value that only one record has may be anything, such as a name in the wrong column.
        counts = labels[rows].value_counts()
        quotable = [
            label
            if counts[label] > 1 or len(label) < 3
            else f"the one on line {_find_line(records, labels == label)}"
            for label in sorted(found[:_MAX_COMPARED_FORMS], key=lambda label: counts[label] == 1)
        ]
        if chosen:
            matching = [value for value in labels.unique() if fold_name(value) == fold_name(chosen)]
            if not set(matching) & set(found):
                message = f"no record has the {name} {chosen}, only {format_name_list(quotable)}."
                raise InputError(message, records.get_location(0)[0])
            _exclude_other_forms(records, ~labels.isin(matching).to_numpy())
        elif len(found) > 1 and has_ambiguous_item_ids(labels[rows], filled[rows], name):
            column = "administration or occasion" if name == "administration" else name
            raise InputError(
                f"holds more than one {column} ({format_name_list(quotable)}) under the same item ids, which "
                "may be different questions. Give each its own assessment with `select: "
                f"{{{name}: {quotable[0]}}}`, "
                f"as `masterymap init` does, or pool them with `select: {{{name}: all}}`.",
                records.get_location(0)[0],
            )


def _find_line(records: ResponseRecords, mask: pd.Series) -> int:
    return records.get_location(int(mask.argmax()))[1]


def _exclude_other_forms(records: ResponseRecords, mask: Booleans) -> None:
    # A student who was absent from another test in the file is not absent from this one.
    records.reasons[mask & records.has_reason(ExclusionReason.ABSENT, ExclusionReason.NOT_SCORED)] = 0
    records.exclude_records(mask, ExclusionReason.OTHER_FORM)


def _select_grade(records: ResponseRecords, select: Selection) -> None:
    """Unless one is selected, grades are only groups: students of several grades take one course."""
    if select.grade and "grade" in records.students:
        grades = records.students["grade"]
        matching = [
            text for text in grades.unique() if normalize_grade(text) == normalize_grade(select.grade)
        ]
        records.exclude_records(~grades.isin(matching).to_numpy(), ExclusionReason.OTHER_GRADE)


def has_ambiguous_item_ids(labels: pd.Series, filled: Booleans, column: str) -> bool:
    """Return whether records with different `labels` in `column` must not be pooled.

    Booklets each have items of their own, whereas the ids of forms that are numbered alike are all among
    another's. `filled` is records × items.
    """
    codes, values = pd.factorize(labels.str.lower())
    item_sets = [
        filled[codes == code].any(axis=0) for code, value in enumerate(values[:_MAX_COMPARED_FORMS]) if value
    ]
    item_sets = [items for items in item_sets if items.any()]
    return len(item_sets) > 1 and (
        column != "form" or any((first <= second).all() for first, second in permutations(item_sets, 2))
    )


def find_items_not_on_form(records: ResponseRecords, filled: Booleans, has_wrong: Booleans) -> Booleans:
    """Return records × items: whether nobody with the record's file and form has a value for the item.

    `has_wrong` marks the records that have a wrong answer. A file with none may leave wrong answers empty.
    """
    keys = [name for name in ("source", "form", "administration") if name in records.students]
    codes = records.students.groupby(keys, sort=False).ngroup().to_numpy()
    tested = np.flatnonzero(records.kept & records.answered)
    unseen = np.zeros((codes.max() + 1, filled.shape[1]), dtype=bool)
    for code, indices in pd.Series(tested).groupby(codes[tested]).indices.items():
        rows = tested[indices]
        if ("form" in keys and len(unseen) > 1) or (len(rows) >= _MIN_FORM_SIZE and has_wrong[rows].any()):
            unseen[code] = ~filled[rows].any(axis=0)
    return unseen[codes]
