"""Item selection strategies: a criterion, applied to the whole bank or within a shadow test."""

THETA, RANDOM, FIXED, KL, PWKL, MPWKL, GDI, SHANNON, DUAL = range(9)
"""The criteria. Those from KL on select for the skills."""
_CRITERION_CODES = {"theta": THETA, "random": RANDOM, "fixed": FIXED, "kl": KL, "pwkl": PWKL, "mpwkl": MPWKL}
_CRITERION_CODES |= {"gdi": GDI, "shannon": SHANNON, "dual": DUAL}
BASELINE_STRATEGIES = ("random", "fixed")


def get_criterion_code(strategy: str) -> int:
    """The code of the criterion of `strategy`, which is a name such as `shadow-gdi`."""
    return _CRITERION_CODES[strategy.rpartition("-")[2]]


def needs_skills(strategy: str) -> bool:
    """Whether `strategy` selects for the skills."""
    return get_criterion_code(strategy) >= KL


def is_shadow_strategy(strategy: str) -> bool:
    """Whether `strategy` selects within a shadow test."""
    return strategy.startswith("shadow-")
