"""The error that makes the cat stage skip a test."""

from masterymap.errors import InputError


class CatSkippedError(InputError):
    """Valid input that adaptive testing cannot handle. `reason` says why, and `remedy` what to change."""

    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(f"{reason} {remedy}")
        self.reason, self.remedy = reason, remedy
