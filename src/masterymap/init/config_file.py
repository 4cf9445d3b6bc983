"""Writes what `init` proposes, if it passes `check`: the config, and each test's items and skills tables.

No table is overwritten.
"""

import contextlib
import textwrap
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from masterymap.check.assessment import check_assessment
from masterymap.check.inputs import CheckResult
from masterymap.config.fit import MIN_STUDENTS
from masterymap.config.inputs import Selection
from masterymap.config.load import load_project, map_paths
from masterymap.config.project import Assessment
from masterymap.errors import InputError
from masterymap.init.config_text import append_assessments, append_responses, format_path, format_yaml
from masterymap.init.proposal import AssessmentProposal
from masterymap.io.state.identity import get_selected_value
from masterymap.paths import ASSETS
from masterymap.storage import write_atomically, write_csv
from masterymap.text import format_name_list

_TABLE_DIRECTORY = "tables"
_RESERVED_NAMES = ("logs", "combined")
_ITEM_COLUMNS = ["key", "points", "category", "standard", "readiness", "question"]
_COMPANION_SETTINGS = ("items", "qmatrix", "skills", "times", "roster")


def write_config(config: Path, proposals: list[AssessmentProposal]) -> list[str]:
    """Create `config` with `proposals`, or add them to it. Return the lines to print.

    Raises:
        InputError: If `check` would reject a new or changed assessment. Only items tables that the user must
            complete are then left on disk.
    """
    existing = load_project(config).assessments if config.exists() else {}
    text = config.read_text(encoding="utf-8-sig") if existing else None
    taken = {name.casefold() for name in (*existing, *_RESERVED_NAMES)}
    lines, new, extended = [], [], []
    for proposal in proposals:
        name = next((name for name, known in existing.items() if _is_same_test(proposal, known)), None)
        if name is None or text is None:
            proposal.name = _reserve_unique_name(proposal.name, taken)
            new.append(proposal)
            continue
        if paths := [
            path
            for path in proposal.settings["responses"]
            if not _contains_path(existing[name].responses, path)
        ]:
            text = append_responses(text, name, paths, config)
            extended.append(name)
        lines.append(f"{name}: " + ("a further file was added" if paths else "already in the config"))
        lines += _list_unused_files(proposal, existing[name])
        lines += _warn_of_other_language(proposal, list(existing.values()))
    tables = {
        path: table for proposal in new for path, table in _build_tables(proposal, config.parent).items()
    }
    created = [path for path in tables if not path.exists()]
    try:
        for path in created:
            write_csv(tables[path].reset_index(), path, bom=True)
        results = _check_proposals(config, text, new, extended)
        _reject_problems(results, new, created)
        for proposal in new:
            lines += _describe_result(proposal, results[proposal.name], config)
        with write_atomically(config) as scratch:
            scratch.write_text(_render_config(config, text, new), encoding="utf-8")
    except BaseException:
        for path in created:
            path.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                path.parent.rmdir()
        raise
    return lines


def _render_config(config: Path, text: str | None, proposals: list[AssessmentProposal]) -> str:
    """Return the `text` of `config`, or a new config's if that is None, with an entry for each proposal."""
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(ASSETS / "config"), trim_blocks=True)
    environment.filters |= {"yaml": format_yaml, "lines": str.splitlines}
    template: Any = environment.get_template("init.yaml.j2").module
    entries = "".join(
        template.assessment(proposal, map_paths(proposal.settings, lambda path: format_path(path, config)))
        for proposal in proposals
    )
    text = (
        append_assessments(text, entries, config)
        if text
        else template.start() + textwrap.indent(entries, "  ")
    )
    return text.rstrip("\n") + "\n"


def _check_proposals(
    config: Path, text: str | None, proposals: list[AssessmentProposal], extended: list[str]
) -> dict[str, CheckResult]:
    """Check `proposals` and the `extended` assessments, dropping optional files that are another test's."""

    def check(names: list[str]) -> dict[str, CheckResult]:
        draft = config.with_name(f".{config.name}.draft")
        try:
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(_render_config(config, text, proposals), encoding="utf-8")
            project = load_project(draft)
        finally:
            draft.unlink(missing_ok=True)
        return {name: check_assessment(project, name) for name in names}

    results = check([*extended, *(proposal.name for proposal in proposals)])
    rejected = [
        (proposal, setting, path)
        for proposal in proposals
        for setting, path in proposal.optional_files.items()
        if any(problem.startswith(path.name) for problem in results[proposal.name].problems)
    ]
    changed = []
    for proposal, setting, path in rejected:
        # A file that fits no assessment is an error.
        if sum(path in other.optional_files.values() for other in proposals) > sum(
            path == one for *_, one in rejected
        ):
            del proposal.settings[setting]
            proposal.notes.append(f"{path.name} does not fit this test, and is not used for it.")
            changed.append(proposal.name)
    return results | (check(list(dict.fromkeys(changed))) if changed else {})


def _reject_problems(
    results: dict[str, CheckResult], proposals: list[AssessmentProposal], created: list[Path]
) -> None:
    """Raise an `InputError` for any problem in `results`. Tables to keep are removed from `created`."""
    problems = [f"{name}: {problem}" for name, result in results.items() for problem in result.problems]
    if not problems:
        return
    templates = [
        proposal.settings["items"]
        for proposal in proposals
        if proposal.settings["items"] in created
        and not proposal.is_state_test
        and any("items table" in problem for problem in results[proposal.name].problems)
    ]
    created[:] = [path for path in created if path not in templates]
    advice = (
        "No config was written. To give a setting, run `init` again with --set, as in --set blanks=wrong."
    )
    if templates:
        advice += f" Complete {format_name_list(templates)} if it is needed: `init` will use it."
    raise InputError("\n".join([*problems, advice]))


def _describe_result(proposal: AssessmentProposal, result: CheckResult, config: Path) -> list[str]:
    """Update `proposal` from its `result`, and return the lines to print, with paths relative to `config`."""
    proposal.student_count = result.student_count
    if result.student_count < MIN_STUDENTS:
        proposal.notes.append(
            f"Too few students to calibrate (under {MIN_STUDENTS}): pages will show points by skill, with no "
            "mastery statuses. For statuses, set `calibration` to an assessment or a file with the same "
            "questions."
        )
    files = [
        f"{name}: {format_path(proposal.settings[name], config)}"
        for name in _COMPANION_SETTINGS
        if name in proposal.settings
    ]
    details = [*result.notes, f"Tables: {'; '.join(files)}.", *proposal.notes]
    details += [f"Warning: {warning}" for warning in result.warnings]
    return [f"{proposal.name}: {result.describe_size()}", *(f"    {detail}" for detail in details)]


def _list_unused_files(proposal: AssessmentProposal, known: Assessment) -> list[str]:
    return [
        f"    Warning: {path.name} is not used. To use it, give it as `{setting}` of this assessment."
        for setting in _COMPANION_SETTINGS
        if (path := proposal.settings.get(setting)) and path != getattr(known, setting)
    ]


def _warn_of_other_language(proposal: AssessmentProposal, assessments: list[Assessment]) -> list[str]:
    """Return a warning if `proposal` pools two languages, of which the config selects only one."""
    languages = {
        get_selected_value(known.select, "language")
        for known in assessments
        if _is_same_test(proposal, known)
    }
    is_pooled = proposal.settings.get("select", {}).get("language") == "all"
    warning = (
        "    Warning: this form was also taken in another language. To include it, select `language: all`."
    )
    return [warning] if is_pooled and len(languages) == 1 and None not in languages else []


def _contains_path(paths: list[Path], path: Path) -> bool:
    return path.resolve() in {other.resolve() for other in paths}


def _is_same_test(proposal: AssessmentProposal, known: Assessment) -> bool:
    selection = Selection(**proposal.settings.get("select", {}))
    pairs = [
        (get_selected_value(selection, name), get_selected_value(known.select, name))
        for name in Selection.model_fields
    ]
    if any(proposed and current and proposed != current for proposed, current in pairs):
        return False
    if any(_contains_path(known.responses, path) for path in proposal.settings["responses"]):
        return True
    # A state test's further file may lack a language, or add one that shares the form.
    compared = [pair for name, pair in zip(Selection.model_fields, pairs, strict=True) if name != "language"]
    return proposal.is_state_test and bool(selection.administration) and all(a == b for a, b in compared)


def _reserve_unique_name(name: str, taken: set[str]) -> str:
    candidate, number = name, 1
    while candidate.casefold() in taken:
        number += 1
        candidate = f"{name}-{number}"
    taken.add(candidate.casefold())
    return candidate


def _build_tables(proposal: AssessmentProposal, directory: Path) -> dict[Path, pd.DataFrame]:
    """Return the tables to write for `proposal` by path, and add each path to its settings."""
    items = proposal.items.filter(_ITEM_COLUMNS)
    items = items.assign(points=items["points"].astype(object).replace(0, ""))
    tables = {}
    for setting, table in (("items", items), ("skills", proposal.skills)):
        if table is not None and setting not in proposal.settings:
            proposal.settings[setting] = directory / _TABLE_DIRECTORY / f"{proposal.name}-{setting}.csv"
            tables[proposal.settings[setting]] = table
    return tables
