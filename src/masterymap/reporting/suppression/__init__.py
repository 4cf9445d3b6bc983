"""Small-cell suppression: which aggregates may be printed outside the school that they describe."""

from masterymap.reporting.suppression.control import CellKey, DisclosureControl, PublishedCells
from masterymap.reporting.suppression.partition import suppress_partition

__all__ = ["CellKey", "DisclosureControl", "PublishedCells", "suppress_partition"]
