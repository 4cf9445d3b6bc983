"""What a user is told when the gate fails."""

from masterymap.schemas.fit import FitSummary


def describe_gate_failure(summary: FitSummary) -> str:
    """The message for the fit with this `summary`."""

    def format_figure(value: float | None, format_spec: str) -> str:
        return "undefined" if value is None else format(value, format_spec)

    worst = "; ".join(
        f"{each['parameter']} (R-hat {format_figure(each['rhat'], '.3f')}, "
        f"ESS {format_figure(min(each['ess_bulk'] or 0, each['ess_tail'] or 0), '.0f')})"
        for each in summary["worst"]
    )
    remedy = "merge skills that share most of their items, or check those items' keys"
    if summary.get("residual_kept"):
        remedy = (
            "set `model: auto`, which can report continuous skills instead. The reduced model is no "
            "substitute: where the residual is real, its statuses are overconfident"
        )
    gate = summary["gate"]
    return (
        f"{summary['model']} did not converge in {summary['draws'] * summary['thin']:,} draws a chain, so "
        f"nothing is scored. The gate needs R-hat at most {gate['max_rhat']} and ESS at least "
        f"{gate['min_ess']}. Worst: {worst}. Raise `max_draws` under `fit`; if that does not help, {remedy}."
    )
