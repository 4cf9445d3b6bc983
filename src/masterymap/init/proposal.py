"""One assessment as `init` proposes it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from masterymap.config.inputs import InputSettings


@dataclass
class AssessmentProposal:
    """An entry of the config, with the tables to write beside it."""

    name: str
    student_count: int
    settings: dict[str, Any]
    """The entry's keys, with absolute paths."""
    items: pd.DataFrame
    """Written as the items table, unless `settings` has one."""
    skills: pd.DataFrame | None = None
    """Written as the skills table, unless `settings` has one."""
    is_state_test: bool = False
    identity: object = None
    """Proposals with equal item ids but different identities are known to have different questions."""
    optional_files: dict[str, Path] = field(default_factory=dict)
    """The `settings` that are dropped if their file turns out not to be this assessment's."""
    notes: list[str] = field(default_factory=list)

    def build_inputs(self, **overrides: Any) -> InputSettings:
        """Return the input settings of the entry, with `overrides` applied."""
        given = {name: value for name, value in self.settings.items() if name in InputSettings.model_fields}
        return InputSettings(**given | overrides)
