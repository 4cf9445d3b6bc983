"""One strategy administering one bank's items to students in turn."""

import numpy as np

from masterymap.cat import loop
from masterymap.cat.assembly.constraints import AssemblyConstraints
from masterymap.cat.assembly.min_cost_flow import build_network
from masterymap.cat.assembly.solvers import FlowSolver, create_solver, restrict_to_passage
from masterymap.cat.bank import ItemBank
from masterymap.cat.examinees import Examinees
from masterymap.cat.exposure import allocate_exposure_counts
from masterymap.cat.posteriors.ability import allocate_ability_buffers
from masterymap.cat.strategies import get_criterion_code, is_shadow_strategy
from masterymap.config.cat import Blueprint
from masterymap.config.fit import ScoreSettings

ABOVE_HALF, ABOVE_NOT_YET, MASTERED = range(3)
"""A log's classifications: the skills with probability above .5, above `not_yet`, and above `mastered`."""


class Administrator:
    """Holds the exposure counts, which carry over from each student to the next.

    Tests have up to `length` items of `bank`. `blueprint` gives the exposure target and the stopping rule,
    `constraints` bind a shadow `strategy`, and `score_settings` has the thresholds of the statuses. For
    `in_halves`, see `SessionOptions`.
    """

    def __init__(
        self,
        bank: ItemBank,
        strategy: str,
        blueprint: Blueprint,
        constraints: AssemblyConstraints,
        length: int,
        score_settings: ScoreSettings | None = None,
        in_halves: bool = False,
    ) -> None:
        statuses, criterion = score_settings or ScoreSettings(), get_criterion_code(strategy)
        self.length = length
        self._tables = tables = bank.ability_tables
        binding = constraints if is_shadow_strategy(strategy) else constraints.drop_all()
        penalty = 1.0 + length * float(tables.information.max())
        self._solver = create_solver(binding, length, penalty)
        if isinstance(self._solver, FlowSolver):
            shadow = loop.FLOW_SHADOW if is_shadow_strategy(strategy) else loop.NO_SHADOW
            self._network = self._solver.network
        else:
            shadow, self._network = loop.EXTERNAL_SHADOW, build_network(binding.drop_all(), length)
        thresholds = np.array([0.5, statuses.not_yet, statuses.mastered] if bank.design.skills else [])
        self._options = loop.SessionOptions(criterion, shadow, in_halves, penalty, thresholds)
        self._stopping = _build_stopping_rule(blueprint, binding, length, bool(bank.design.skills))
        self.tracker = bank.skill_model.build_tracker(criterion, length)
        self.state = loop.SessionState(
            cursor=np.zeros(loop.APPLIED + 1, np.intp),
            item_states=np.zeros(len(bank), np.int8),
            candidates=np.zeros(len(bank) + 1, np.intp),
            ability=allocate_ability_buffers(tables),
            exposure=allocate_exposure_counts(None if strategy == "fixed" else blueprint.exposure, len(bank)),
        )

    def start_log(self, student_count: int) -> loop.AdministrationLog:
        """An empty log for `student_count` students, with the cursor before the first of them."""
        self.state.cursor[[loop.ROW, loop.LENGTH]] = 0, -1
        shape = (student_count, self.length)
        return loop.AdministrationLog(
            length=np.zeros(student_count, np.intp),
            item=np.full(shape, -1, np.int16),
            points=np.zeros(shape, np.int8),
            theta=np.zeros(shape, np.float32),
            classifications=np.zeros((*shape, len(self._options.thresholds)), np.uint32),
        )

    def advance(self, examinees: Examinees, log: loop.AdministrationLog) -> bool:
        """Continue `log` until all `examinees` have finished (True) or a response is pending (False)."""
        constants = (self._tables, self._options, self._network, self._stopping, self.tracker)
        status = loop.advance_sessions(*constants, examinees, self.state, log)
        while status == loop.NEEDS_SHADOW and self._load_shadow_test(log):
            status = loop.advance_sessions(*constants, examinees, self.state, log)
        if status in (loop.NEEDS_SHADOW, loop.INFEASIBLE):
            raise RuntimeError("no shadow test was found under constraints that were known to be feasible")
        return status == loop.DONE

    def administer(self, examinees: Examinees) -> loop.AdministrationLog:
        """The log of a whole test for each of `examinees`."""
        log = self.start_log(len(examinees.component))
        self.advance(examinees, log)
        return log

    def _load_shadow_test(self, log: loop.AdministrationLog) -> bool:
        cursor, item_states = self.state.cursor, self.state.item_states
        information = self._tables.information[cursor[loop.GRID_INDEX]]
        shadow = self._solver.solve(information, item_states, int(cursor[loop.LENGTH]))
        if shadow is None:
            return False
        administered = log.item[cursor[loop.ROW], : log.length[cursor[loop.ROW]]]
        candidates = restrict_to_passage(shadow, self._solver.constraints.passage, item_states, administered)
        self.state.candidates[: len(candidates)] = candidates
        cursor[loop.CANDIDATES] = len(candidates)
        return True


def _build_stopping_rule(
    blueprint: Blueprint, constraints: AssemblyConstraints, length: int, has_skills: bool
) -> loop.StoppingRule:
    stop = blueprint.stop
    pattern = stop.pattern if stop and has_skills else None
    theta_se = stop.theta_se if stop else None
    min_length = stop.min_length if stop and (pattern or theta_se) else length
    rows = (constraints.rows, constraints.lower, constraints.upper, constraints.passage)
    return loop.StoppingRule(min_length, pattern or -1.0, theta_se or np.inf, *rows)
