"""Progress of long work. Silent unless something listens, so library code can always report."""

from collections.abc import Callable

ProgressListener = Callable[[str, float, float], None]
_listeners: list[ProgressListener] = []


def add_listener(listener: ProgressListener) -> None:
    _listeners.append(listener)


def report_progress(task: str, done: float, total: float) -> None:
    """`done` of `total` units of `task` are finished. `total` may grow, as when chains are extended."""
    for listener in _listeners:
        listener(task, done, total)
