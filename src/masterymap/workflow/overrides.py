"""Changes to a running Snakemake that none of its options can make."""

from typing import Any

from snakemake import benchmark

_BENCHMARK_SAMPLE_SECONDS = 5


def remove_polling_costs(workflow: Any) -> None:
    """For a `workflow` whose jobs run on this machine. Call it before the scheduler is created."""
    # Under a rate limit, each finished job adds a timer that wakes the scheduler every second until the end.
    workflow.scheduling_settings.max_jobs_per_timespan = None
    # Each sample walks the page tables of every worker. run.json has each job's own time and peak memory.
    benchmark.BENCHMARK_INTERVAL_SHORT = _BENCHMARK_SAMPLE_SECONDS


def alias_fit_rules(workflow: Any) -> None:
    """Make `--until fit` and `--forcerun fit` of `workflow` cover the rule `fit_auto` too."""
    dag = workflow.dag
    if "fit" in dag.untilrules:
        dag.untilrules.add("fit_auto")
    if any(rule.name == "fit" for rule in dag.forcerules):
        dag.forcerules.add(workflow.get_rule("fit_auto"))
