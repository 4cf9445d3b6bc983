"""The fluency samplers as an inference engine."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from masterymap.errors import InputError
from masterymap.inference.base import InferenceEngine
from masterymap.inference.chain import MarkovChain, select_evenly_spaced
from masterymap.inference.fluency import diagnostics
from masterymap.inference.fluency.chain import FluencyChain, FluencyProblem
from masterymap.inference.fluency.scoring import compute_student_posteriors
from masterymap.inference.fluency.times import filter_times
from masterymap.inference.posterior import PatternPosterior
from masterymap.models.base import Model
from masterymap.models.design import ResponseMatrix
from masterymap.models.fluency import FluencyModel
from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import map_in_threads
from masterymap.schemas.fluency import FluencySummary, SkillSeparation
from masterymap.text import format_name_list

_CHECKED_STUDENTS = 4096


class FluencyEngine(InferenceEngine):
    first_draws = 1000
    model: FluencyModel

    def __init__(self, model: Model, answers: ResponseMatrix) -> None:
        super().__init__(model, answers)
        self._times = filter_times(model.design, answers)
        self._timed = np.flatnonzero(~np.isnan(self._times.log_times).all(axis=1))
        if not len(self._timed):
            raise InputError(
                f"{model.specification.name} needs response times, and there are no usable ones. "
                "Give `times`, or choose a model without them, such as fusion."
            )
        self.problem = FluencyProblem(self.model, answers.steps, self._times.log_times)

    def create_chains(self, seeds: list[np.random.SeedSequence], threads: int) -> list[MarkovChain]:
        return [FluencyChain(self.problem, seed) for seed in seeds]

    def summarize_fit(self, draws: Floats, deviance: Floats, threads: int) -> dict[str, Any]:
        model, steps, log_times = self.model, self.answers.steps, self._times.log_times
        rows = np.sort(np.random.default_rng(0).permutation(self._timed)[:_CHECKED_STUDENTS])
        jobs: list[Callable[[], Any]] = [
            lambda: diagnostics.compare_with_accuracy_only(model, draws, steps, log_times, rows),
            lambda: diagnostics.compute_dic(self.problem, draws, deviance),
            lambda: diagnostics.check_time_fit(self.problem, draws, steps[rows], log_times[rows]),
            lambda: diagnostics.maximize_accuracy_likelihood(model, draws.mean(axis=0), steps),
        ]
        times_added, (dic, effective), time_fit, maximum = map_in_threads(operator.call, jobs, threads)
        gains = [model.compute_mean_gain(model.unpack(values)) for values in select_evenly_spaced(draws, 200)]
        columns = (model.find_separated_skills(draws), *model.measure_separation(draws))
        by_skill = zip(model.design.skills, *(column.tolist() for column in columns), strict=True)
        fluency = FluencySummary(
            mean_gain=float(np.mean(gains)),
            skills={
                skill: SkillSeparation(separated=separated, gain=gain, distance=distance, rarer_level=rarer)
                for skill, separated, gain, distance, rarer in by_skill
            },
            times_used=int((~np.isnan(log_times)).sum()),
            times_set_aside=self._times.excluded,
            students_without_times=len(steps) - len(self._timed),
            times_added=times_added,
            time_fit=time_fit,
        )
        return {
            "dic": dic,
            "effective_parameters": effective,
            "max_log_likelihood": maximum,
            "fluency": fluency,
            "notes": _build_notes(fluency),
        }

    @staticmethod
    def compute_student_posterior(
        model: Model, draws: Floats, answers: ResponseMatrix, threads: int
    ) -> PatternPosterior:
        assert isinstance(model, FluencyModel)
        # Rapid guesses are judged by the calibration, never by who else is being scored.
        times = filter_times(model.design, answers, model.compute_mean_log_times(draws.mean(axis=0)))
        return compute_student_posteriors(model, draws, answers.steps, times.log_times, threads)


def _build_notes(fluency: FluencySummary) -> list[str]:
    notes = []
    if unseparated := [skill for skill, figures in fluency["skills"].items() if not figures["separated"]]:
        notes.append(
            f"The times do not separate slow from fluent on {format_name_list(unseparated)}, so nobody is "
            "called slow or fluent there."
        )
    excluded = fluency["times_set_aside"]
    if any(excluded.values()):
        notes.append(
            f"The times of {excluded['rapid_guess'] + excluded['zero']:,} rapid guesses and "
            f"{excluded['pause']:,} long pauses were set aside. Their answers still count."
        )
    if not fluency["time_fit"]["fits"]:
        notes.append("The times depart from the lognormal model, so treat speed and fluency as approximate.")
    return notes
