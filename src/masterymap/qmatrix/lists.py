"""Q-matrices that are written as lists: each item's skills, or each skill's items."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from masterymap.io import headers
from masterymap.io.ids import fold_name, normalize_id, sort_naturally
from masterymap.io.limits import check_assessment_size
from masterymap.io.sheets.listings import is_null, parse_boolean
from masterymap.io.sheets.sheet import Sheet
from masterymap.numerics.arrays import Booleans

_SEPARATOR = r"[;|\n]|,(?! )"
_CONJUNCTION = r"(?i),? and |\s*[/+&]\s*|, "
_MARK_HEADER = re.compile(r"values?|q|entry|required|requires|needed|needs|measured|measures")
_ITEM_RANGE = re.compile(r"(?P<prefix>\D*?)(?P<first>\d{1,3}) ?(?:[-–]|to) ?(?P=prefix)?(?P<last>\d{1,3})")


def read_skill_lists(
    sheet: Sheet, item_index: int, list_indices: list[int], mark_indices: list[int]
) -> pd.DataFrame:
    """Return the Q-matrix of a table that lists each item's skills, in one row or several.

    Args:
        sheet: The table.
        item_index: The column of item ids.
        list_indices: The columns of skills.
        mark_indices: Its other columns whose cells are all marks such as 0 and 1.
    """
    items = [normalize_id(item) for item in sheet.columns[item_index].tolist()]
    rows = zip(*(sheet.columns[index].tolist() for index in list_indices), strict=True)
    cells = [[name for cell in row for name in _split_list(cell)] for row in rows]
    entries = {fold_name(name) for names in cells for name in names}
    part_counts = Counter(part for entry in entries for part in set(entry.split(", ")))

    def split_entry(name: str) -> list[str]:
        """A conjunction or a comma may be within a name. It separates names that also occur without it."""
        for parts in (re.split(_CONJUNCTION, name), re.findall(r"\S*\d\S*|.+", name)):
            if all(fold_name(part) in entries for part in parts):
                return [part.strip() for part in parts]
        is_list = any(part_counts[part] > 1 for part in fold_name(name).split(", "))
        return name.split(", ") if is_list else [name]

    requirements: dict[str, list[str]] = {item: [] for item in items}
    spellings: dict[str, str] = {}
    is_marked = _find_marked_rows(sheet, mark_indices, len(items) == len(requirements) * len(entries))
    for item, names, marked in zip(items, cells, is_marked, strict=True):
        for name in names if marked else ():
            requirements[item] += [spellings.setdefault(fold_name(part), part) for part in split_entry(name)]
    return build_qmatrix(requirements, list(spellings.values()))


def _find_marked_rows(sheet: Sheet, mark_indices: list[int], has_every_pair: bool) -> Booleans:
    """Return a mask of the rows that apply. An unpivoted grid has a 0 or 1 for every item and skill."""
    named = [i for i in mark_indices if _MARK_HEADER.fullmatch(headers.normalize_header(sheet.header[i]))]
    for index in named or (mark_indices if has_every_pair else []):
        if (marks := sheet.columns[index].map_values(parse_boolean, bool)).any():
            return marks
    return np.ones(len(sheet.lines), dtype=bool)


def read_item_lists(sheet: Sheet, skill_index: int, items_index: int) -> pd.DataFrame:
    """Return the Q-matrix of a table whose column `items_index` lists the items of column `skill_index`."""
    spellings: dict[str, str] = {}
    names = map(normalize_id, sheet.columns[skill_index].tolist())
    skills = [spellings.setdefault(fold_name(name), name) for name in names]
    cells = [
        _split_list(re.sub(r"(?i),? (?:and|&) |, |(?<=\d) (?=\S*\d)", ",", cell))
        for cell in sheet.columns[items_index].tolist()
    ]
    ranges = {name: match for names in cells for name in names if (match := _ITEM_RANGE.fullmatch(name))}
    # Beside ids such as 1-1 or 2-1, 1-2 is an id too.
    if any(int(match["first"]) >= int(match["last"]) for match in ranges.values()):
        ranges = {}
    requirements: dict[str, list[str]] = {}
    for skill, listed in zip(skills, cells, strict=True):
        for name in listed:
            for item in _expand_range(ranges[name]) if name in ranges else [name]:
                requirements.setdefault(item, []).append(skill)
    check_assessment_size(0, max(len(requirements), len(spellings)), sheet.name)
    return build_qmatrix(
        {item: requirements[item] for item in sort_naturally(requirements)}, list(spellings.values())
    )


def _expand_range(match: re.Match[str]) -> list[str]:
    numbers = range(int(match["first"]), int(match["last"]) + 1)
    return [f"{match['prefix']}{number:0{len(match['first'])}}" for number in numbers]


def _split_list(cell: str) -> list[str]:
    # pandas writes a list as ['add', 'share'].
    if bracketed := re.fullmatch(r"\[([^]]*)]", cell):
        cell = ";".join(
            name.strip(" '\"") for name in re.findall(r"""\s*(?:'[^']*'|"[^"]*"|[^,]+)""", bracketed[1])
        )
    return [normalize_id(name) for name in re.split(_SEPARATOR, cell) if not is_null(name.strip())]


def build_qmatrix(requirements: dict[str, list[str]], skills: list[str]) -> pd.DataFrame:
    """Return items × `skills` of 0 and 1, from `requirements`: the skills that each item needs."""
    cells = [[skill in required for skill in skills] for required in requirements.values()]
    index = pd.Index(list(requirements), name="item_id", dtype="str")
    return pd.DataFrame(np.array(cells, dtype=np.int8).reshape(len(index), len(skills)), index, skills)
