"""What every section of the config shares."""

from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from masterymap.errors import InputError


class Section(BaseModel):
    """Settings are values: frozen, and an unknown key is an error."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True
    )

    @classmethod
    def from_keywords(cls, given: dict[str, Any]) -> Self:
        """For a call from Python, where a mistake has no line of a config to point at."""
        try:
            return cls(**given)
        except ValidationError as error:
            raise InputError(" ".join(map(cls._explain, error.errors()))) from None

    @classmethod
    def _explain(cls, problem: ErrorDetails) -> str:
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1:
            nearest = get_close_matches(key, cls.model_fields, n=1, cutoff=0)[0]
            return f"there is no setting `{key}`. Did you mean `{nearest}`?"
        return f"`{key}`: " * bool(key) + problem["msg"].removeprefix("Value error, ") + "."
