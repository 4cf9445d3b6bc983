"""Settings of the cat stage."""

from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar, get_args

from pydantic import AfterValidator, Field, FiniteFloat, NonNegativeInt, field_validator, model_validator

from masterymap.config.fit import ModelName
from masterymap.config.section import Section

Strategy = Literal[
    "theta", "alpha-kl", "alpha-shannon", "alpha-pwkl", "alpha-mpwkl", "alpha-gdi", "dual",
    "shadow-theta", "shadow-kl", "shadow-shannon", "shadow-pwkl", "shadow-mpwkl", "shadow-gdi",
    "random", "fixed",
]  # fmt: skip
STRATEGIES: tuple[str, ...] = get_args(Strategy)

MAX_BANK = 5_000
MAX_LENGTH = 400
MAX_STUDENTS = 100_000

Number = TypeVar("Number", int, float)


def _validate_range[Number: (int, float)](pair: tuple[Number, Number]) -> tuple[Number, Number]:
    if pair[0] > pair[1]:
        raise ValueError(f"write the least first and then the most, as in [{pair[1]:g}, {pair[0]:g}]")
    return pair


CountRange = Annotated[tuple[NonNegativeInt, NonNegativeInt], AfterValidator(_validate_range)]
SumRange = Annotated[tuple[FiniteFloat, FiniteFloat], AfterValidator(_validate_range)]


class PassageSettings(Section):
    """Items that share a passage are given one after another."""

    column: str = "passage"
    """The column of `items` that names each item's passage. An item with an empty cell stands alone."""
    count: CountRange | None = None
    """The least and the most passages in a test."""
    items: CountRange | None = None
    """The least and the most items from each passage that is used."""


class StopSettings(Section):
    """Variable length: a test ends once it is sure enough and meets the constraints, or at `length`."""

    pattern: float | None = Field(0.8, gt=0, lt=1)
    """The probability that the likeliest skill pattern must pass. `null` ignores the skills."""
    theta_se: float | None = Field(None, gt=0)
    """The standard error that ability must also come under."""
    min_length: int = Field(1, ge=1)
    """No test ends sooner."""

    @model_validator(mode="after")
    def _has_a_rule(self) -> Self:
        if self.pattern is None and self.theta_se is None:
            raise ValueError("give `pattern`, `theta_se` or both, or remove `stop`")
        return self


class Blueprint(Section):
    """What one adaptive test must look like. The constraints bind the shadow strategies."""

    length: int | None = Field(None, ge=1, le=MAX_LENGTH)
    """Items in a test. By default, as many as the real test has, so that the curves show every length."""
    bounds: dict[str, dict[str, CountRange]] = Field(default_factory=dict)
    """The least and the most items with each value of a column of `items`: `{key: {A: [2, 6]}}`."""
    sums: dict[str, SumRange] = Field(default_factory=dict)
    """The least and the most that a numeric column may add up to: `{words: [2400, 2800]}`."""
    enemies: tuple[Annotated[tuple[str, ...], Field(min_length=2)], ...] = ()
    """Lists of item ids. A test holds at most one item of each list."""
    passages: PassageSettings | None = None
    """Rules for items that share a passage."""
    exposure: float | None = Field(None, gt=0, le=1)
    """The largest share of students who should see any one item."""
    stop: StopSettings | None = None
    """End each test as soon as it is sure enough. `{}` stops when the likeliest pattern passes .8."""

    @property
    def constrained(self) -> bool:
        return bool(self.bounds or self.sums or self.enemies or self.passages)

    @model_validator(mode="after")
    def _lengths_agree(self) -> Self:
        if self.constrained and self.length is None:
            raise ValueError("`bounds`, `sums`, `enemies` and `passages` need the test's `length`: add it")
        if self.stop and self.length and self.stop.min_length > self.length:
            raise ValueError("`stop.min_length` is more than `length`: lower it")
        return self


class CatSettings(Blueprint):
    """Adaptive tests, replayed on students' real answers or simulated."""

    mode: Literal["replay", "simulate"] = "replay"
    """Use students' real answers, or draw answers from a model."""
    strategies: tuple[Strategy, ...] = Field(
        ("theta", "alpha-shannon", "shadow-shannon", "random"), min_length=1
    )
    """The ways of choosing the next item that are compared."""
    students: int | None = Field(None, ge=2, le=MAX_STUDENTS)
    """How many students are sampled or simulated. By default 2,000; fewer with many skills or passages."""
    agreement: float = Field(0.95, gt=0, lt=1)
    """The page names the shortest test whose skill agreement and ability correlation both reach this."""
    answers_from: Literal["skills", "ability", ModelName] = "skills"
    """Simulation: the bank's skill model, its ability model, or a model named in `model` or `compare`."""
    pool: tuple[Path, ...] = ()
    """Simulation: other assessments, or calibration files, whose items join the bank."""
    bank: Path | None = None
    """Simulation: a table of item parameters to use in place of the calibrated items."""
    bank_size: int | None = Field(None, ge=1, le=MAX_BANK)
    """Simulation: repeat the bank's items until there are this many."""

    @field_validator("strategies")
    @classmethod
    def _each_once(cls, strategies: tuple[Strategy, ...]) -> tuple[Strategy, ...]:
        return tuple(dict.fromkeys(strategies))

    @model_validator(mode="after")
    def _suits_the_mode(self) -> Self:
        other_bank = [key for key in ("pool", "bank") if getattr(self, key)]
        simulated = other_bank + ["bank_size"] * bool(self.bank_size)
        simulated += ["answers_from"] * (self.answers_from != "skills")
        if self.mode == "replay" and simulated:
            raise ValueError(f"`{simulated[0]}` needs `mode: simulate`, as replay uses only real answers")
        if len(other_bank) == 2:
            raise ValueError("give `pool` or `bank`, not both")
        if other_bank and self.answers_from not in ("skills", "ability"):
            raise ValueError(f"with `{other_bank[0]}`, `answers_from` must be `skills` or `ability`")
        return self
