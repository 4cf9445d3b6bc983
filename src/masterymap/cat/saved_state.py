"""The state of live tests as JSON text, with a checksum so that damaged text never reaches a kernel."""

import hashlib
import json
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from masterymap.errors import InputError


class _SavedState(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    version: Literal[1] = 1
    test_id: str
    """A digest of the bank, the strategy and the rules."""

    def to_json(self) -> str:
        return json.dumps(self.model_dump() | {"checksum": self._compute_checksum()}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str, test_id: str) -> Self:
        """The state for which `to_json` returned `text`. It must belong to the test `test_id`."""
        try:
            fields = dict(json.loads(text))
            checksum, state = fields.pop("checksum"), cls.model_validate(fields)
        except KeyError, TypeError, ValueError:
            raise InputError(
                "`saved` is not text that this version wrote for this call. Give `resume_session` the "
                "text of a session's save(), and `restore_exposure` that of save_exposure()."
            ) from None
        if checksum != state._compute_checksum():
            raise InputError("`saved` was edited or damaged. Give the text as it was saved.")
        if state.test_id != test_id:
            raise InputError(
                "`saved` belongs to a test with another bank, length, strategy or rules. Create the "
                "AdaptiveTest with the arguments that it had then."
            )
        return state

    def _compute_checksum(self) -> str:
        return hashlib.sha256(json.dumps(self.model_dump()).encode()).hexdigest()[:16]


class SavedSession(_SavedState):
    """One student's test. Items are indexes in the bank."""

    number: int
    """How many sessions began before it."""
    items: list[int] = []
    points: list[int] = []
    pending_item: int | None = None
    item_states: list[int] = []
    """Empty until the first item is selected."""
    candidates: list[int] = []


class SavedExposure(_SavedState):
    session_count: int
    eligible: list[int]
    administered: list[int]
