"""Several calibrated forms as one bank."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from masterymap.cat.bank import ItemBank
from masterymap.cat.errors import CatSkippedError
from masterymap.config.cat import MAX_BANK
from masterymap.errors import InputError
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.frames import load_calibration
from masterymap.paths import AssessmentPaths
from masterymap.storage import read_json
from masterymap.text import format_name_list


class PooledForm(NamedTuple):
    calibration: Calibration
    bank: ItemBank
    linked_to: str | None = None
    """The id of the calibration with which it shares `anchors`."""
    anchors: tuple[str, ...] = ()


def load_form(paths: AssessmentPaths, calibration: Calibration) -> PooledForm:
    """The form whose results are at `paths`, and whose reported calibration is `calibration`."""
    bank = ItemBank.from_calibration(calibration, pd.read_parquet(paths.items))
    fit = paths.fit(calibration.specification.name).summary
    link = None if read_json(paths.verdict)["frozen"] else read_json(fit).get("link")
    return (
        PooledForm(calibration, bank, link["to"], tuple(link["gaps"]))
        if link
        else PooledForm(calibration, bank)
    )


def read_forms(files: tuple[Path, ...]) -> dict[str, PooledForm]:
    """The forms in the calibration `files`, by name. Only an assessment has item attributes and anchors."""
    forms: dict[str, PooledForm] = {}
    for file in files:
        paths = AssessmentPaths(file.parent.parent)
        if paths.calibration == file and paths.items.is_file():
            name = paths.directory.name
            if (calibration := load_calibration(paths)) is None:
                raise CatSkippedError(
                    f"The pool names {name}, which is not calibrated.", "Remove it from `cat.pool`."
                )
            form = load_form(paths, calibration)
        else:
            name, calibration = file.stem, Calibration.load(file)
            form = PooledForm(calibration, ItemBank.from_calibration(calibration))
        forms[f"{name}-{len(forms) + 1}" if name in forms else name] = form
    return forms


def pool_forms(own: PooledForm, others: dict[str, PooledForm]) -> ItemBank:
    """One bank, in the population of `own`. The items of `others` are `FORM:ITEM`.

    An anchor item is kept once, under the earlier form's name.
    """
    distinct = {own.calibration.id: ("", own)}
    for name, form in others.items():
        distinct.setdefault(form.calibration.id, (name, form))
    banks = []
    for name, (_, bank, linked_to, anchors) in distinct.values():
        kept = np.flatnonzero(~np.isin(bank.design.items, anchors if linked_to in distinct else []))
        ids = [f"{name}:{item}" if name else item for item in np.array(bank.design.items)[kept].tolist()]
        if ids:
            banks.append(_align_skill_order(bank.select_items(kept, ids), own.bank, name))
    return _concatenate_banks(own.bank, banks)


def _concatenate_banks(own: ItemBank, banks: list[ItemBank]) -> ItemBank:
    design = replace(
        own.design,
        items=tuple(item for bank in banks for item in bank.design.items),
        q=np.concatenate([bank.design.q for bank in banks]),
        points=np.concatenate([bank.design.points for bank in banks]),
    )
    if len(design.items) > MAX_BANK:
        raise InputError(f"cat: the pool has {len(design.items):,} items, and the limit is {MAX_BANK:,}.")
    a, b, c = (np.concatenate([bank.ability[field] for bank in banks]) for field in range(3))
    return ItemBank(
        own.skill_model.pool_steps(design, [bank.skill_model for bank in banks]),
        own.ability._replace(a=a, b=b, c=c),
        pd.concat(bank.attributes for bank in banks),
    )


def _align_skill_order(form: ItemBank, own: ItemBank, name: str) -> ItemBank:
    skills = own.design.skills
    if differing := sorted(set(skills) ^ set(form.design.skills)):
        raise InputError(
            f"cat: `pool` needs forms with the same skills. {name} differs in {format_name_list(differing)}."
        )
    order = [form.design.skills.index(skill) for skill in skills]
    if not np.array_equal(
        form.design.prerequisite_closure[np.ix_(order, order)], own.design.prerequisite_closure
    ):
        raise InputError(f"cat: `pool` needs forms with the same prerequisites, and those of {name} differ.")
    if type(form.skill_model) is not type(own.skill_model):
        raise CatSkippedError(
            f"The pool names {name}, whose skills are modeled in another way than this test’s.",
            "Set the same `model` for both, such as `hoirt`.",
        )
    design = replace(
        form.design, skills=skills, q=form.design.q[:, order], prerequisites=own.design.prerequisites
    )
    return replace(form, skill_model=form.skill_model.reorder_skills(design, order))
