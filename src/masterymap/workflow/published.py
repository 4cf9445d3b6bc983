"""Published fits, which are restored instead of repeated while their responses and settings are unchanged.

Snakemake deletes a job's outputs before the job starts, so the fits that last passed the gate are also stored
in `<assessment>/.published/`: each file under its SHA-256, and an index that is replaced in one step.
"""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel
lazy import pandas as pd

from masterymap import __version__
from masterymap.config.fit import FitSettings, Link
from masterymap.config.inputs import InputSettings
from masterymap.config.load import map_paths
from masterymap.config.project import Assessment
from masterymap.errors import InputError
from masterymap.paths import AssessmentPaths
from masterymap.storage import hash_file, read_csv, read_json, write_atomically, write_json
from masterymap.workflow.digests import describe_software, hash_value, read_state
from masterymap.workflow.jobs import list_fit_directories


class FitData(BaseModel):
    """Digests of what a model was fitted to."""

    design: str
    """Of the items, their points and the Q-matrix."""
    responses: str
    times: str
    exports: str
    """Of the user's files and of the settings that they were read with."""

    @classmethod
    def compute(cls, paths: AssessmentPaths, exports: str) -> Self:
        """From the qmatrix/ and clean/ results in `paths`, independent of ids, dtypes and file bytes."""
        items = pd.read_parquet(paths.items, columns=["item_id", "points"])
        cells = [read_csv(path).to_dict("split") for path in (paths.qmatrix, paths.prerequisites)]
        design = hash_value([items["item_id"].tolist(), items["points"].astype(float).tolist(), cells])
        return cls(
            design=design,
            responses=_hash_rows(paths.responses),
            times=_hash_rows(paths.times),
            exports=exports,
        )


def _hash_rows(path: Path) -> str:
    table = pd.read_parquet(path).drop(columns="student_id")
    if table.columns.empty:
        return ""
    values = table.to_numpy("<f4", na_value=-1).copy("C")
    rows = values.view(f"V{values.strides[0]}").ravel()
    rows.sort()
    return hashlib.sha256(rows.data).hexdigest()


class FitProvenance(BaseModel):
    """The content of `fit/<model>/provenance.json`: all that a fit depends on."""

    model: str
    """The job's `model` argument, which may be `auto`."""
    reported: bool
    settings: dict[str, Any]
    """The `fit` section, with its defaults filled in."""
    defaulted: list[str]
    """The keys of `settings`, and `model`, that the config left to their defaults."""
    omits_essay: bool = False
    """Whether a state test's essay is left out, as it was when the test was first published."""
    seed: int
    link: list[Any] | None
    """The earlier calibration's id and the anchor items."""
    data: FitData
    software: dict[str, str]

    def is_reusable_for(self, current: Self, uses_times: bool) -> bool:
        """Whether this fit has the settings and the data of `current`, whatever software made it."""
        # A setting that did not exist then matters only where the config sets it.
        keys = [key for key in current.settings if key in self.settings or key not in current.defaulted]
        old, new = self.data, current.data
        same_responses = old.responses == new.responses and (old.times == new.times or not uses_times)
        return (
            (self.reported, self.seed, self.link) == (current.reported, current.seed, current.link)
            and all(self.settings.get(key) == current.settings[key] for key in keys)
            and old.design == new.design
            and (same_responses or old.exports == new.exports)
        )


def describe_fit_software() -> dict[str, str]:
    """The installed code and libraries that a fit depends on."""
    return {"masterymap": __version__} | describe_software("masterymap.stages.fit")


def describe_link(link: Link | None) -> list[Any] | None:
    """`link` as `FitProvenance` stores it."""
    if link is None:
        return None
    calibration = read_state(link.to)
    return [calibration.get("id") if isinstance(calibration, dict) else None, dict(link.items)]


def hash_exports(inputs: InputSettings, hash_input: Callable[[Path], str]) -> str:
    """A digest of the `inputs` that differ from their defaults, each file by its `hash_input`."""
    given = inputs.model_dump(exclude_defaults=True, exclude={"skills", "qmatrix"})
    return hash_value(sorted(map_paths(given, hash_input).items()))


def list_defaulted_settings(assessment: Assessment) -> list[str]:
    """The model settings that the config does not set for `assessment`."""
    defaulted = [key for key in FitSettings.model_fields if key not in assessment.fit.model_fields_set]
    return defaulted if "model" in assessment.model_fields_set else ["model", *defaulted]


class PublishedFit(BaseModel):
    """One fit job's results."""

    provenance: FitProvenance
    files: dict[str, str]
    """The SHA-256 of each, by its path in the assessment's directory."""


class PublishedFits(BaseModel):
    """The content of `.published/index.json`."""

    version: int = 1
    calibration_id: str | None = None
    fits: dict[str, PublishedFit] = {}
    """By the job's `model` argument."""

    @classmethod
    def read(cls, paths: AssessmentPaths) -> Self:
        """The index in `paths`, empty if there is none."""
        return cls.model_validate(read_state(paths.published_index) or {})

    @classmethod
    def collect(cls, paths: AssessmentPaths, provenances: list[FitProvenance]) -> Self:
        """An index of the fits now in `paths`, one for each of `provenances`."""
        fits = {}
        for provenance in provenances:
            files = {
                str(path.relative_to(paths.directory)): hash_file(path)
                for fit in list_fit_directories(paths, provenance.model)
                for path in fit.list_outputs()
                if path != fit.provenance
            }
            fits[provenance.model] = PublishedFit(provenance=provenance, files=files)
        return cls(calibration_id=read_json(paths.verdict)["calibration_id"], fits=fits)

    def store(self, paths: AssessmentPaths) -> None:
        """Copy the indexed files into the store in `paths`, write the index, and delete unindexed copies."""
        store = paths.published_index.parent
        files = {digest: name for fit in self.fits.values() for name, digest in fit.files.items()}
        for digest, name in files.items():
            if not _has_checksum(store / digest, digest):
                _copy_file(paths.directory / name, store / digest)
        write_json(self.model_dump(), paths.published_index)
        for path in store.glob("?" * 64):
            if path.name not in files:
                path.unlink()

    def restore(self, paths: AssessmentPaths, model: str) -> None:
        """Copy the files of the fit job `model` from the store in `paths` back to fit/."""
        for name, digest in self.fits[model].files.items():
            source = paths.published_index.with_name(digest)
            if not _has_checksum(source, digest):
                raise InputError(
                    "this copy of the published fit is missing or corrupt. Restore it from a backup, name a "
                    "file of calibrations/ under `calibration`, or delete its directory to fit again.",
                    source,
                )
            _copy_file(source, paths.directory / name)

    def pin_defaults(self, assessment: Assessment) -> Assessment:
        """`assessment`, with the published value of each model setting that was and is a default."""
        for fit in self.fits.values():
            if fit.provenance.reported and not assessment.calibration:
                published = fit.provenance
                keys = set(published.defaulted) & set(list_defaulted_settings(assessment))
                pinned = {key: value for key, value in published.settings.items() if key in keys}
                model = {"model": published.model} if "model" in keys else {}
                return assessment.model_copy(update={"fit": assessment.fit.model_copy(update=pinned)} | model)
        return assessment

    def is_refit_available(self, assessment: Assessment) -> bool:
        """Whether other software, or other defaults than those of `assessment`, made a published fit."""
        if assessment.calibration:
            return False
        pinned, software = self.pin_defaults(assessment), describe_fit_software()
        return (pinned.model, pinned.fit.model_dump()) != (
            assessment.model,
            assessment.fit.model_dump(),
        ) or any(
            fit.provenance.omits_essay or fit.provenance.software != software for fit in self.fits.values()
        )


def archive_calibration(paths: AssessmentPaths) -> None:
    """Copy converge/calibration.json in `paths`, if it holds a calibration, to `calibrations/<id>.json`."""
    if calibration := read_state(paths.calibration):
        target = paths.calibrations / f"{calibration['id']}.json"
        if not read_state(target):
            _copy_file(paths.calibration, target)


def _has_checksum(path: Path, digest: str) -> bool:
    return path.is_file() and hash_file(path) == digest


def _copy_file(source: Path, target: Path) -> None:
    with write_atomically(target) as temporary:
        shutil.copyfile(source, temporary)
