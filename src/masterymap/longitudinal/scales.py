"""Whether two assessments' skills are on one scale, and if not, why not."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from masterymap.paths import AssessmentPaths
from masterymap.storage import read_json

type ScaleMismatchKind = Literal["not_calibrated", "link_failed", "different_skills", "not_linked"]


@dataclass(frozen=True)
class Scale:
    """What a scored assessment's result files say about its scale."""

    calibration_ids: frozenset[str] = frozenset()
    """The calibrations on this scale, and a digest of its draws, which a different `cut` leaves equal."""
    link_depth: int = 0
    """The number of links between its calibration and the one that defined the scale."""
    skills: frozenset[str] = frozenset()
    is_frozen: bool = False
    """It was scored with another assessment's calibration."""
    uncalibrated_reason: str | None = None
    failed_link_target: str | None = None
    """The id of the calibration to which a requested link failed."""
    failed_link_reason: str | None = None


class ScaleMismatch(NamedTuple):
    kind: ScaleMismatchKind
    reason: str
    """A clause for staff, which can follow "Skills are not compared, because"."""


def read_scale(paths: AssessmentPaths) -> Scale:
    """Read the scale of the assessment at `paths`, whose converge stage has run."""
    verdict, calibration = read_json(paths.verdict), read_json(paths.calibration)
    if calibration is None:
        return Scale(uncalibrated_reason=verdict.get("reason"))
    fit_summary = paths.fit(verdict["model"]).summary
    link = None if verdict["frozen"] or not fit_summary.is_file() else read_json(fit_summary).get("link")
    failed_link = link if link and not link["linked"] else {}
    first_draw = [values[0] for values in calibration["draws"].values()]
    draws_digest = hashlib.sha256(repr(first_draw).encode()).hexdigest()
    return Scale(
        calibration_ids=frozenset((calibration["id"], draws_digest, *calibration["linked_to"])),
        link_depth=len(calibration["linked_to"]),
        skills=frozenset(calibration["skills"]),
        is_frozen=verdict["frozen"],
        failed_link_target=failed_link.get("to"),
        failed_link_reason=failed_link.get("reason"),
    )


def connect_scales(scales: Sequence[Scale]) -> list[Scale]:
    """Return `scales` with equal `calibration_ids` wherever a chain of them shares a calibration."""
    components: list[frozenset[str]] = []
    for scale in scales:
        overlapping = [ids for ids in components if ids & scale.calibration_ids]
        components = [ids for ids in components if ids not in overlapping]
        components.append(scale.calibration_ids.union(*overlapping))
    by_id = {calibration_id: ids for ids in components for calibration_id in ids}
    return [
        replace(scale, calibration_ids=by_id[min(scale.calibration_ids)]) if scale.calibration_ids else scale
        for scale in scales
    ]


def compare_scales(earlier: Scale, later: Scale) -> ScaleMismatch | None:
    """Return why the skills of `earlier` and `later` cannot be compared, or None where they can."""
    if earlier.calibration_ids & later.calibration_ids:
        return None
    for label, scale in (("later", later), ("earlier", earlier)):
        if not scale.calibration_ids:
            detail = f" ({scale.uncalibrated_reason.rstrip('.')})" if scale.uncalibrated_reason else ""
            return ScaleMismatch("not_calibrated", f"the {label} test could not be calibrated{detail}")
    for scale, other in ((later, earlier), (earlier, later)):
        if scale.failed_link_target in other.calibration_ids:
            return ScaleMismatch("link_failed", f"the link between them failed: {scale.failed_link_reason}")
    if earlier.skills != later.skills:
        return ScaleMismatch("different_skills", "they measure different skills")
    reason = "they were calibrated separately and are not linked by shared questions, so one may be harder"
    return ScaleMismatch("not_linked", reason)
