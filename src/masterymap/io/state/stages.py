"""Multistage interims (2022-24): everybody took a first segment, and then one of three further segments.

All four become one test. The segments that a student was not routed to count as not presented.
"""

from dataclasses import replace

from masterymap.io.state.blocks import RecordBlock
from masterymap.io.state.fixed_width import concatenate_fields
from masterymap.io.state.forms import STANDARD_WIDTH, STANDARDS_FIELD, StateForm

_STAGE_LABELS = {"": "", "_high": "H", "_medium": "M", "_low": "L"}
_STAGED_FIELDS = ("item_student_responses", "item_student_scores", STANDARDS_FIELD)


def join_stage_fields(block: RecordBlock) -> RecordBlock:
    """Return a fixed-width `block` with each field's segments concatenated, or unchanged if it has none."""
    if block.kind != "interim" or f"{STANDARDS_FIELD}_high" not in block.fields:
        return block
    names = [
        f"{label}{index + 1}"
        for suffix, label in _STAGE_LABELS.items()
        for index in range(block.fields[STANDARDS_FIELD + suffix].shape[1] // STANDARD_WIDTH)
    ]
    fields = dict(block.fields)
    for name in _STAGED_FIELDS:
        fields[name] = concatenate_fields([fields.pop(name + suffix) for suffix in _STAGE_LABELS])
    return replace(block, fields=fields, item_names=names)


def get_stage(item_name: str) -> str:
    """Return the label of the segment that has the item `item_name`: "" for the first, "H" for H12."""
    return item_name.rstrip("0123456789")


def merge_routes(forms: list[StateForm]) -> dict[StateForm, StateForm]:
    """Map each of one administration's `forms` to the union of those that share its first segment.

    A record lists only the segments of its own route. Forms that disagree on a later segment stay apart.
    """
    routes: dict[tuple, list[StateForm]] = {}
    for form in forms:
        routes.setdefault(tuple(item for item in form.items if not get_stage(item.name)), []).append(form)
    merged: dict[StateForm, StateForm] = {}
    for group in routes.values():
        items = {item for form in group for item in form.items}
        if len({item.name for item in items}) < len(items):
            merged |= {form: form for form in group}
            continue
        order = list(_STAGE_LABELS.values())
        ranks = {item: (stage := get_stage(item.name), int(item.name[len(stage) :])) for item in items}
        ordered = sorted(
            items, key=lambda item: ([*order, ranks[item][0]].index(ranks[item][0]), ranks[item])
        )
        merged |= dict.fromkeys(group, StateForm(tuple(ordered)))
    return merged
