"""Which skills each student has mastered, how sure we are, and what to learn next."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

# Loaded on first use, so that the command starts without Numba or pandas.
_MODULE_BY_NAME = {
    "fit": "masterymap.api.fit",
    "Fit": "masterymap.api.fit",
    "compare": "masterymap.api.fit",
    "read_export": "masterymap.api.export",
    "Export": "masterymap.api.export",
    "Evaluation": "masterymap.api.evaluation",
    "score": "masterymap.api.scoring",
    "Calibration": "masterymap.fitting.calibration",
    "AdaptiveTest": "masterymap.cat.live",
    "read_bank": "masterymap.cat.bank_file",
    "InputError": "masterymap.errors",
    "NotConvergedError": "masterymap.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'masterymap' has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULE_BY_NAME})
