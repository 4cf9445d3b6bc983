"""Live adaptive tests, one item at a time, on the kernel that replay and simulation use."""

import hashlib
import threading
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from masterymap.cat import loop
from masterymap.cat.administration import Administrator
from masterymap.cat.assembly.constraints import build_constraints
from masterymap.cat.assembly.integer_program import require_feasible
from masterymap.cat.bank import ItemBank
from masterymap.cat.examinees import PENDING, build_real_examinees
from masterymap.cat.exposure import ELIGIBLE, INELIGIBLE, find_overexposed_items
from masterymap.cat.posteriors.ability import MEAN
from masterymap.cat.saved_state import SavedExposure, SavedSession
from masterymap.cat.strategies import is_shadow_strategy, needs_skills
from masterymap.config.cat import STRATEGIES, Blueprint
from masterymap.errors import InputError
from masterymap.fitting.calibration import Calibration
from masterymap.inference.posterior import StudentPosterior


class AdaptiveResult(NamedTuple):
    theta: float
    theta_se: float
    p_mastery: dict[str, float]
    items_given: int


class AdaptiveSession:
    """One student's test. `AdaptiveTest.start_session` and `resume_session` create it."""

    result: AdaptiveResult
    """Ability and mastery so far. A skill that has had no item yet is inferred from the others."""
    posterior: StudentPosterior
    """The posterior of the skills so far, with one row."""

    def __init__(self, test: AdaptiveTest, saved: SavedSession) -> None:
        self._test = test
        self._saved, self.result, self.posterior = test._advance_session(saved, PENDING)

    def next_item(self) -> str | None:
        """The id of the item to give now, or None once the test is over. Asking again changes nothing."""
        item = self._saved.pending_item
        return None if item is None else self._test._bank.design.items[item]

    def answer(self, points: int) -> AdaptiveResult:
        """Record that the student earned `points` on `next_item()`, and return the new result."""
        with self._test._lock:
            if self._saved.pending_item is None:
                raise InputError("the test is over. Call restart() or start_session() for the next student.")
            max_points = int(self._test._bank.design.points[self._saved.pending_item])
            if points not in range(max_points + 1):
                raise InputError(
                    f"item {self.next_item()} earns whole points from 0 to {max_points}, not {points!r}."
                )
            self._saved, self.result, self.posterior = self._test._advance_session(self._saved, int(points))
            return self.result

    def save(self) -> str:
        """The session as JSON text, for `AdaptiveTest.resume_session`. It holds the student's responses."""
        return self._saved.to_json()


class AdaptiveTest:
    """An adaptive test whose sessions share exposure control. They may run together, in any threads.

        test = AdaptiveTest("calibration.json", length=15, exposure=0.5)
        session = test.start_session()
        while (item := session.next_item()) is not None:
            result = session.answer(points_earned(item))

    For one student after another, the test has `next_item`, `answer` and `result` itself, and `restart`.

    `bank` is an ItemBank, a Calibration or a calibration file. Tests have up to `length` items, selected by
    `strategy`. `items` has `item_id` and the columns that constraints name. `seed` decides random choices.
    `rules` are as in the config: `bounds`, `sums`, `enemies`, `passages`, `exposure` and `stop`.
    """

    def __init__(
        self,
        bank: ItemBank | Calibration | Path | str,
        length: int,
        strategy: str = "shadow-shannon",
        items: pd.DataFrame | None = None,
        seed: int = 1,
        **rules: Any,
    ) -> None:
        if isinstance(bank, Path | str):
            bank = Calibration.load(bank)
        source = (
            bank.id if isinstance(bank, Calibration) else [values.tolist() for values in bank.ability[:3]]
        )
        self._bank = bank = ItemBank.from_calibration(bank, items) if isinstance(bank, Calibration) else bank
        blueprint = _validate_blueprint(bank, length, strategy, rules)
        constraints = build_constraints(blueprint, bank.attributes)
        require_feasible(constraints, np.ones(len(bank), dtype=bool), length)
        self._administrator = Administrator(bank, strategy, blueprint, constraints, length)
        self._examinees = build_real_examinees(np.zeros((1, len(bank)), np.int8), seed)
        identity = (source, bank.design.items, bank.design.skills, strategy, blueprint.model_dump_json())
        self._id = hashlib.sha256(repr(identity).encode() + constraints.rows.tobytes()).hexdigest()[:12]
        self._session_count = 0
        self._current: AdaptiveSession | None = None
        self._lock = threading.RLock()

    def start_session(self) -> AdaptiveSession:
        """Begin one student's test. From now on the student counts in every item's exposure rate."""
        with self._lock:
            self._session_count += 1
            return AdaptiveSession(self, SavedSession(test_id=self._id, number=self._session_count - 1))

    def resume_session(self, saved: str) -> AdaptiveSession:
        """Continue the session whose `save()` returned `saved`, under a test with the same bank and rules."""
        session = SavedSession.from_json(saved, self._id)
        with self._lock:
            self._session_count = max(self._session_count, session.number + 1)
            return AdaptiveSession(self, session)

    def save_exposure(self) -> str:
        """The exposure counts of all sessions so far as JSON text, for `restore_exposure`."""
        with self._lock:
            _, eligible, administered = self._administrator.state.exposure
            counts = {"eligible": eligible.tolist(), "administered": administered.tolist()}
            return SavedExposure(test_id=self._id, session_count=self._session_count, **counts).to_json()

    def restore_exposure(self, saved: str) -> None:
        """Replace the exposure counts with those for which `save_exposure()` returned `saved`."""
        counts = SavedExposure.from_json(saved, self._id)
        with self._lock:
            exposure, self._session_count = self._administrator.state.exposure, counts.session_count
            exposure.eligible[:], exposure.administered[:] = counts.eligible, counts.administered

    def restart(self) -> None:
        """Begin the next student's test. Exposure control remembers the earlier ones."""
        self._current = None

    def next_item(self) -> str | None:
        """`AdaptiveSession.next_item`, for the current student."""
        return self._get_current_session().next_item()

    def answer(self, points: int) -> AdaptiveResult:
        """`AdaptiveSession.answer` with `points`, for the current student."""
        return self._get_current_session().answer(points)

    @property
    def result(self) -> AdaptiveResult:
        """`AdaptiveSession.result`, for the current student."""
        return self._get_current_session().result

    def _get_current_session(self) -> AdaptiveSession:
        self._current = self._current or self.start_session()
        return self._current

    def _advance_session(
        self, saved: SavedSession, points: int
    ) -> tuple[SavedSession, AdaptiveResult, StudentPosterior]:
        """Load `saved` into the kernel's buffers, which all sessions share, and score its pending item."""
        administrator, state = self._administrator, self._administrator.state
        log, cursor = administrator.start_log(1), state.cursor
        cursor[loop.STUDENT] = saved.number
        self._examinees.points[:] = PENDING
        if saved.item_states:
            self._load_session(saved, log)
        if saved.pending_item is not None:
            self._examinees.points[0, saved.pending_item] = points
        finished = administrator.advance(self._examinees, log)
        count = int(log.length[0])
        advanced = SavedSession(
            test_id=self._id,
            number=saved.number,
            items=log.item[0, :count].tolist(),
            points=log.points[0, :count].tolist(),
            pending_item=None if finished else int(cursor[loop.ITEM]),
            item_states=state.item_states.tolist(),
            candidates=state.candidates[: cursor[loop.CANDIDATES]].tolist(),
        )
        theta = float(state.ability.moments[MEAN])
        variance = np.average((self._bank.ability_tables.nodes - theta) ** 2, weights=state.ability.weights)
        posterior = self._bank.skill_model.export_posterior(administrator.tracker)
        p_mastery = dict(zip(self._bank.design.skills, posterior.p_mastery[0].tolist(), strict=True))
        return advanced, AdaptiveResult(theta, float(np.sqrt(variance)), p_mastery, count), posterior

    def _load_session(self, saved: SavedSession, log: loop.AdministrationLog) -> None:
        state, count = self._administrator.state, len(saved.items)
        log.length[0], log.item[0, :count], log.points[0, :count] = count, saved.items, saved.points
        state.item_states[:], state.candidates[: len(saved.candidates)] = saved.item_states, saved.candidates
        # Other sessions may have used up items that were eligible when this one began.
        used_up = find_overexposed_items(state.exposure, self._session_count - 1)
        used_up &= (state.item_states == ELIGIBLE) & (state.exposure.target < 1)
        state.item_states[used_up] = INELIGIBLE
        state.cursor[loop.CANDIDATES] = 0 if used_up.any() else len(saved.candidates)
        state.cursor[loop.ITEM] = -1 if saved.pending_item is None else saved.pending_item
        state.cursor[loop.LENGTH], state.cursor[loop.APPLIED] = self._administrator.length, -1


def _validate_blueprint(bank: ItemBank, length: int, strategy: str, rules: dict[str, Any]) -> Blueprint:
    if strategy not in STRATEGIES:
        raise InputError(f"there is no strategy `{strategy}`. Choose from {', '.join(STRATEGIES)}.")
    blueprint = Blueprint.from_keywords({"length": length, **rules})
    if not isinstance(length, int | np.integer) or length > len(bank):
        raise InputError(f"`length` must be a whole number from 1 to the bank's {len(bank)} items.")
    if blueprint.constrained and not is_shadow_strategy(strategy):
        raise InputError(f"`{strategy}` cannot satisfy constraints. Choose a shadow strategy.")
    stops_by_skills = blueprint.stop and not blueprint.stop.theta_se
    if not bank.design.skills and (needs_skills(strategy) or stops_by_skills):
        raise InputError("the bank has no skills. Use `theta` or `shadow-theta`, and stop by `theta_se`.")
    return blueprint
