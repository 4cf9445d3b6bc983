"""The flags on items. The table of items and the page's summary both read them from here."""

from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum

from masterymap.schemas.evidence import (
    DifAnalysis,
    DistractorAnalysis,
    Evidence,
    ItemFit,
    ItemPairs,
    ItemStatistics,
    QMatrixValidation,
)


class ItemFlag(StrEnum):
    KEY = "check the key"
    CONSTANT = "all score alike"
    WEAK = "weak"
    MISFIT = "misfit"
    INCOMPLETE = "low c"
    IDLE = "idle skills"
    QMATRIX = "Q-matrix"
    PAIR = "pair"
    HUB = "many pairs"
    DIF = "DIF"


def collect_item_flags(evidence: Evidence | None, suspect_keys: Iterable[str]) -> dict[ItemFlag, list[str]]:
    """The ids of the items that have each flag. `suspect_keys` are those that the clean stage flagged."""
    flagged = defaultdict(list, {ItemFlag.KEY: list(suspect_keys)})
    for _, finding in evidence or ():
        match finding:
            case DistractorAnalysis(items=tables):
                flagged[ItemFlag.KEY] += [
                    item for item in tables if any(option.outranks_key for option in tables[item])
                ]
            case ItemStatistics(items=statistics):
                for item, statistic in statistics.items():
                    if statistic.weak:
                        flagged[ItemFlag.CONSTANT if statistic.correlation is None else ItemFlag.WEAK].append(
                            item
                        )
            case ItemFit(items=fits):
                flagged[ItemFlag.MISFIT] = [item for item, fit in fits.items() if fit.flagged]
            case QMatrixValidation(items=rows, suggestions=suggestions):
                flagged[ItemFlag.INCOMPLETE] = [item for item, row in rows.items() if row.incomplete]
                flagged[ItemFlag.IDLE] = [item for item, row in rows.items() if row.idle]
                flagged[ItemFlag.QMATRIX] = [suggestion.item_id for suggestion in suggestions]
            case ItemPairs(flags=pairs, hubs=hubs):
                flagged[ItemFlag.PAIR] = [item for pair in pairs for item in pair.items]
                flagged[ItemFlag.HUB] = list(hubs)
            case DifAnalysis(flags=flags):
                flagged[ItemFlag.DIF] = [flag.item_id for flag in flags]
    return {flag: list(dict.fromkeys(flagged[flag])) for flag in ItemFlag}
