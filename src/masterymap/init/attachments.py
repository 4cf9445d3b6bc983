"""Gives each proposed assessment the keys, Q-matrices, skills tables, rosters and times that are its own."""

import re
from pathlib import Path

import pandas as pd

from masterymap.errors import InputError
from masterymap.init.classification import FileKind
from masterymap.init.proposal import AssessmentProposal
from masterymap.io.files import InputSource, list_sources
from masterymap.io.ids import match_names
from masterymap.io.items import read_items
from masterymap.io.state.reader import read_selected_items
from masterymap.qmatrix.build import build_draft, read_draft

_SKILL_COLUMNS = [
    *("name", "name_es", "description", "description_es", "next_step", "next_step_es"),
    *("standards", "prerequisites"),
]
_ITEM_KINDS = (FileKind.ITEMS, FileKind.QMATRIX)


def attach_tables(
    proposals: list[AssessmentProposal], sources: dict[FileKind, list[InputSource]]
) -> list[str]:
    """Add the tables among `sources` to the settings of `proposals`. Return a warning for each unused one."""
    warnings = []
    for kind in (*_ITEM_KINDS, FileKind.SKILLS, FileKind.TIMES, FileKind.ROSTER):
        # A setting can name a zip archive only if the table is its one file.
        usable = [source for source in sources[kind] if len(list_sources([source.path])) == 1]
        fitting = {source.path: _find_fitting_proposals(proposals, kind, source.path) for source in usable}
        for proposal in proposals:
            candidates = [path for path, fits in fitting.items() if any(fit is proposal for fit in fits)]
            if path := _choose_by_name(candidates, proposal, kind):
                proposal.settings[kind.value] = path
                if len(proposals) > 1 and kind not in _ITEM_KINDS:
                    proposal.optional_files[kind.value] = path
        used = {proposal.settings.get(kind) for proposal in proposals}
        warnings += [
            f"{source.name} is not used, since it fits no test, or not clearly one"
            + (" and it is in a zip archive" if source not in usable else "")
            + f". Give it as `{kind}` of the assessment that it belongs to."
            for source in sources[kind]
            if source.path not in used or source not in usable
        ]
    for proposal in proposals:
        if proposal.settings.keys() & set(_ITEM_KINDS) or not proposal.is_state_test:
            proposal.skills = _propose_skills(proposal)
    return warnings


def build_skills_table(skills: list[str], texts: pd.DataFrame | None) -> pd.DataFrame | None:
    """Return a skills table for a user to edit, with any known `texts`, or None if there are no `skills`."""
    index = pd.Index(skills, name="skill", dtype="str")
    table = (pd.DataFrame() if texts is None else texts).reindex(index=index, columns=_SKILL_COLUMNS)
    return table.astype(object).fillna("") if skills else None


def _propose_skills(proposal: AssessmentProposal) -> pd.DataFrame | None:
    try:
        draft = build_draft(proposal.build_inputs(), None, weights=False)
    except InputError:
        # The final check reports it, together with any other problems.
        return None
    return None if draft.source == "single" else build_skills_table(list(draft.qmatrix.columns), draft.texts)


def _find_fitting_proposals(
    proposals: list[AssessmentProposal], kind: FileKind, path: Path
) -> list[AssessmentProposal]:
    if len(proposals) == 1 or kind is FileKind.ROSTER:
        return proposals
    fitting = [one for one in proposals if kind not in _ITEM_KINDS or _has_items_of(one, kind, path)]
    # Times belong to one administration, whereas the other tables serve every one of a test.
    identities = {one.name if kind is FileKind.TIMES else one.identity for one in fitting}
    if len(identities) < 2 or (kind is FileKind.ITEMS and _has_forms(path, fitting)):
        return fitting
    # Different tests have the same item or skill ids, so only the file's name can tell.
    overlaps = [_count_shared_words(path, proposal) for proposal in fitting]
    return [fitting[overlaps.index(max(overlaps))]] if overlaps.count(max(overlaps)) == 1 else []


def _has_items_of(proposal: AssessmentProposal, kind: FileKind, path: Path) -> bool:
    form = proposal.settings.get("select", {}).get("form")
    try:
        table = read_draft(path).qmatrix if kind is FileKind.QMATRIX else read_items(path, form)
        if proposal.is_state_test and kind is FileKind.ITEMS:
            inputs = proposal.build_inputs(items=path)
            _, items = read_selected_items(list_sources(inputs.responses), inputs)
            has_same_categories = items.attrs["state_categories"] or not table["category"].str.isdigit().all()
            return has_same_categories and len(table) in (len(items), (~items["essay"]).sum())
    except InputError:
        return False
    items = proposal.items.index[~proposal.items["essay"]]
    return len(match_names(items, table.index)) == len(items) and len(table) <= len(proposal.items)


def _has_forms(path: Path, proposals: list[AssessmentProposal]) -> bool:
    forms = [proposal.settings.get("select", {}).get("form") for proposal in proposals]
    return all(forms) and "form" in read_items(path, forms[0])


def _choose_by_name(paths: list[Path], proposal: AssessmentProposal, kind: FileKind) -> Path | None:
    """Return the one of `paths` that is named most like `proposal`, or else plainly after its `kind`."""
    overlaps = [(_count_shared_words(path, proposal), path.stem.lower() == kind) for path in paths]
    return paths[overlaps.index(max(overlaps))] if paths and overlaps.count(max(overlaps)) == 1 else None


def _count_shared_words(path: Path, proposal: AssessmentProposal) -> int:
    words = [set(re.findall(r"[a-z]+|\d+", name.lower())) for name in (path.stem, proposal.name)]
    return len(words[0] & words[1])
