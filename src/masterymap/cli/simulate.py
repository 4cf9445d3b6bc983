"""`masterymap simulate`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from masterymap.errors import InputError
lazy from masterymap.simulation.district import DistrictScenario, write_district
lazy from masterymap.simulation.scenario import Scenario
lazy from masterymap.simulation.study import write_study

_STUDENTS_PER_SCHOOL = 80
_TEST, _DISTRICT = "One test", "A district"


def simulate(
    directory: Annotated[Path, Argument(metavar="DIR", help="Where to write. It is created if necessary.")],
    students: Annotated[
        int | None, Option(help="How many take the test: 2000, or 300 in each grade of a district.")
    ] = None,
    schools: Annotated[int | None, Option(help="By default, one for every 80 students.")] = None,
    items: Annotated[
        int | None,
        Option(help="The length of the test: 32, or a bank of 300 if adaptive.", rich_help_panel=_TEST),
    ] = None,
    skills: Annotated[int | None, Option(help="Columns of the Q-matrix: 4.", rich_help_panel=_TEST)] = None,
    model: Annotated[
        str | None, Option(help="The true model: fusion, hoirt or any other.", rich_help_panel=_TEST)
    ] = None,
    structure: Annotated[str | None, Option(help="threshold or saturated.", rich_help_panel=_TEST)] = None,
    export_format: Annotated[
        str | None,
        Option(
            "--format",
            help="wide, options, long, tsv, xlsx, parquet, staar, zip, eoc, interim or adaptive.",
            rich_help_panel=_TEST,
        ),
    ] = None,
    year: Annotated[int, Option(help="The year of a state file, or a district's last year.")] = 2026,
    two_point_items: Annotated[
        int | None, Option(help="How many of the items are worth two points.", rich_help_panel=_TEST)
    ] = None,
    missing: Annotated[
        float | None,
        Option(help="The share of the items that a student is not given.", rich_help_panel=_TEST),
    ] = None,
    correlation: Annotated[float | None, Option(help="Of every two skills, under hoirt: about 0.8.")] = None,
    school_sd: Annotated[float, Option(help="How far schools differ, in students' SDs.")] = 0.35,
    seed: Annotated[int, Option(help="The same seed and options give the same students.")] = 2027,
    district: Annotated[
        bool,
        Option(
            "--district", help="Mathematics and reading over grades and years.", rich_help_panel=_DISTRICT
        ),
    ] = False,
    grades: Annotated[
        int | None, Option(help="How many, from grade 3: 3.", rich_help_panel=_DISTRICT)
    ] = None,
    years: Annotated[int | None, Option(help="How many school years: 2.", rich_help_panel=_DISTRICT)] = None,
    interims: Annotated[
        int | None, Option(help="Local mathematics tests a year, on one scale: 0.", rich_help_panel=_DISTRICT)
    ] = None,
    growth: Annotated[
        str | None, Option(help="The interims' forms: identical or linked.", rich_help_panel=_DISTRICT)
    ] = None,
) -> None:
    """Write simulated exports, their config and the true values."""
    district_options = _drop_unset(grades=grades, years=years, interims=interims, growth=growth)
    test_options = _drop_unset(
        items=items,
        skills=skills,
        model=model,
        structure=structure,
        export_format=export_format,
        two_point_items=two_point_items,
        missing=missing,
    )
    district = district or bool(district_options)
    students = (300 if district else 2000) if students is None else students
    common: dict[str, Any] = {
        "students": students,
        "schools": max(1, round(students / _STUDENTS_PER_SCHOOL)) if schools is None else schools,
        "year": year,
        "correlation": correlation,
        "school_sd": school_sd,
        "seed": seed,
    }
    if district:
        if unused := [name for name, value in test_options.items() if value not in ("hoirt", "staar")]:
            option = unused[0].removeprefix("export_").replace("_", "-")
            raise InputError(
                f"A district's tests follow the state's blueprints, under hoirt. Drop --{option}."
            )
        config = write_district(directory, DistrictScenario(**common, **district_options))
        summary = f"a district with {students:,} students in each grade"
    else:
        defaults: dict[str, Any] = {
            "items": 300 if test_options.get("export_format") == "adaptive" else 32,
            "skills": 4,
            "model": "fusion",
            "structure": "threshold",
            "export_format": "wide",
            "two_point_items": 0,
            "missing": 0.0,
        }
        scenario = Scenario(**common | defaults | test_options)
        config = write_study(directory, scenario)
        summary = f"{students:,} students from {scenario.model}"
    print(f"Simulated {summary}. True values are in {directory / 'truth'}.")
    print(f"Next: masterymap run {shlex.quote(str(config))}")


def _drop_unset(**options: float | str | None) -> dict[str, Any]:
    """Return the `options` that were given, with text in lower case."""
    return {
        name: value.lower() if isinstance(value, str) else value
        for name, value in options.items()
        if value is not None
    }
