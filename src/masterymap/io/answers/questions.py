"""The columns of a wide table that belong to one question, and their matching to the Q-matrix's items."""

from dataclasses import dataclass, field
from enum import Enum, auto

from masterymap.io.ids import match_names


class Role(Enum):
    """What a column says about its question."""

    RESPONSE = auto()
    """The student's answer. In a question without a `SCORE` column it may instead be points."""
    SCORE = auto()
    KEY = auto()
    MAX_SCORE = auto()
    OTHER = auto()
    """Feedback, a time or anything else that is not read."""


@dataclass
class Question:
    """One question of a wide table."""

    names: list[str]
    """What a Q-matrix may call it: one name for each naming scheme of the table, the default first."""
    columns: dict[Role, int] = field(default_factory=dict)
    indices: list[int] = field(default_factory=list)
    """All its columns, those that are not read included."""
    max_score: float | None = None
    """The worth that its header states."""
    text: str = ""

    def add_column(self, role: Role, index: int) -> None:
        """Add column `index`. Of several with one `role`, the first is read."""
        self.columns.setdefault(role, index)
        self.indices.append(index)

    @property
    def main_index(self) -> int:
        """The column that is scored."""
        return self.columns.get(Role.SCORE, self.columns.get(Role.RESPONSE, self.indices[0]))


def match_questions(questions: list[Question], names: list[str]) -> dict[int, str]:
    """Return the one of `names` for each question that has one, by the question's index in `questions`.

    The naming scheme that matches most names is used for all, so that one question's number is never taken
    for another's position.
    """
    best: dict[int, str] = {}
    for scheme in zip(*(question.names for question in questions), strict=True):
        matches = match_names(filter(None, scheme), names)
        indexed = {index: matches.pop(name) for index, name in enumerate(scheme) if name in matches}
        best = max(best, indexed, key=len)
    return best
