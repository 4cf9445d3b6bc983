"""An assessment's directory written straight from arrays, and taken through the stages up to the evidence."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
from support.designs import convert_to_frames

from masterymap.config.evidence import EvidenceSettings
from masterymap.config.fit import FitSettings, ScoreSettings
from masterymap.config.report import ReportSettings
from masterymap.paths import AssessmentPaths
from masterymap.reporting.technical.page import render_technical
from masterymap.schemas.evidence import Evidence
from masterymap.stages import converge, evidence, fit, score
from masterymap.storage import write_csv, write_json, write_parquet

LOOSE_GATE = FitSettings(min_ess=50, max_rhat=1.1, residual="drop")


def write_assessment(directory, design, steps, groups=None, options=None, seconds=None):
    paths, (responses, qmatrix) = AssessmentPaths(Path(directory)), convert_to_frames(design, steps)
    ids, groups = responses.index.rename("student_id"), groups or {}
    write_csv(qmatrix.rename_axis("item_id").reset_index(), paths.qmatrix)
    pairs = [[design.skills[skill] for skill in pair] for pair in design.prerequisites]
    write_csv(pd.DataFrame(pairs, columns=["before", "after"]), paths.prerequisites)
    write_json({"source": "expert", "skills": {}, "warnings": []}, paths.qmatrix_summary)
    write_parquet(responses.astype("Int8").set_axis(ids).reset_index(), paths.responses)
    tables = {paths.options: options, paths.times: seconds, paths.blanks: None, paths.credit: None}
    for path, table in tables.items():
        columns = [] if table is None else design.items
        write_parquet(pd.DataFrame(table, index=ids, columns=columns).reset_index(), path)
    write_parquet(pd.DataFrame({"student_id": ids, "school_id": "1", **groups}), paths.students)
    items = {"item_id": design.items, "points": design.points, "multiple_choice": options is not None}
    write_parquet(pd.DataFrame(items), paths.items)
    counts = {"read": len(ids) + 3, "kept": len(ids), "excluded": {"absent": 3}}
    write_json({**counts, "groups": list(groups), "warnings": [], "key_flags": []}, paths.clean_summary)
    return paths


def run_stages(paths, model="rrum", compare=(), settings=LOOSE_GATE, calibration=None, **evidence_settings):
    """Fit, converge, score and evidence. Returns the evidence."""
    for name in [] if calibration else [model, *compare]:
        fit.run_fit(paths, name, name == model, settings, seed=1)
    converge.run_converge(paths, model, list(compare), calibration)
    score.run_score(paths, ScoreSettings())
    return run_evidence_stage(paths, compare, **evidence_settings)


def run_evidence_stage(paths, compare=(), threads=1, **settings):
    evidence.run_evidence(paths, EvidenceSettings(**settings), list(compare), seed=1, threads=threads)
    return Evidence.model_validate_json(paths.evidence.read_bytes())


def render_page(paths, failed=False, **settings):
    provenance = {"settings": {"fit": FitSettings().model_dump()}, "versions": {"numpy": np.__version__}}
    return render_technical(paths, "Grade 3 Mathematics", ReportSettings(**settings), provenance, failed)


def extract_text(page, section=None):
    """The visible text of the `section` of the technical page with that id or, by default, of its summary."""
    part = (
        page.split(f'<section id="{section}">')[1].split("</section>")[0]
        if section
        else page.split("<nav")[0]
    )
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", part, flags=re.DOTALL)).split())
