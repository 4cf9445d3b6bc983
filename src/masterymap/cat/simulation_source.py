"""Where a simulation's items and responses come from, and the sentences in which the page says so."""

from dataclasses import replace
from typing import NamedTuple

from masterymap.cat.bank import ItemBank, build_skill_model
from masterymap.cat.bank_file import read_bank
from masterymap.cat.cohort import build_ability_model
from masterymap.cat.errors import CatSkippedError
from masterymap.cat.pool import load_form, pool_forms, read_forms
from masterymap.cat.posteriors.base import SkillModel
from masterymap.cat.posteriors.patterns import PatternSkillModel
from masterymap.config.cat import CatSettings
from masterymap.fitting.calibration import Calibration
from masterymap.models.ability import AbilityScale
from masterymap.paths import AssessmentPaths
from masterymap.storage import read_json
from masterymap.text import format_name_list


class SimulationSource(NamedTuple):
    bank: ItemBank
    generator: SkillModel
    """The model from which the responses are drawn."""
    generator_name: str
    bank_notes: list[str]


def load_simulation_source(
    paths: AssessmentPaths, calibration: Calibration | None, settings: CatSettings
) -> SimulationSource:
    """What `settings` ask for, from the results at `paths`. `calibration` is None only with a bank file."""
    bank, notes = _load_bank(paths, calibration, settings)
    source, name = bank, calibration.specification.name if calibration else "skills"
    if settings.answers_from not in ("skills", "ability", name):
        name = settings.answers_from
        source = replace(bank, skill_model=_load_generator(paths, name, bank.ability))
    if settings.bank_size and settings.bank_size != len(bank):
        notes.append(f"The bank repeats {len(bank):,} items until there are {settings.bank_size:,}.")
        bank, source = bank.replicate_items(settings.bank_size), source.replicate_items(settings.bank_size)
    if settings.answers_from == "ability" or not bank.design.skills:
        name = "3PL" if bank.ability.c.any() else "2PL"
        return SimulationSource(bank, build_ability_model(bank), f"the {name} model", notes)
    description = f"the {name} model" if calibration else "the bank’s skill model"
    return SimulationSource(bank, source.skill_model, description, notes)


def _load_bank(
    paths: AssessmentPaths, calibration: Calibration | None, settings: CatSettings
) -> tuple[ItemBank, list[str]]:
    if settings.bank:
        return read_bank(settings.bank), [f"The items come from {settings.bank.name}."]
    assert calibration is not None
    own = load_form(paths, calibration)
    if not settings.pool:
        return own.bank, []
    forms = read_forms(settings.pool)
    notes = [f"The bank pools this test’s items with those of {format_name_list(forms)}."]
    scale = {calibration.id, *calibration.linked_to}
    if unlinked := [name for name, (other, *_) in forms.items() if not scale & {other.id, *other.linked_to}]:
        names = format_name_list(unlinked)
        notes.append(f"No anchor items link this test to {names}, so their students are assumed alike.")
    return pool_forms(own, forms), notes


def _load_generator(paths: AssessmentPaths, name: str, ability: AbilityScale) -> SkillModel:
    if not read_json(paths.verdict)["converged"].get(name):
        raise CatSkippedError(
            f"The answers were to come from {name}, but it has no fit that converged.",
            "Raise `fit.max_draws`, or change `cat.answers_from`.",
        )
    model = build_skill_model(Calibration.load(paths.fit(name).calibration))
    if not isinstance(model, PatternSkillModel):
        return model
    # A comparison model is on the students' own scale, from which linking may have moved the bank's.
    theta = ability.mean + ability.sd * model.components.theta
    return replace(model, components=model.components._replace(theta=theta))
