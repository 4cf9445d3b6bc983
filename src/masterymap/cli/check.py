"""`masterymap check`."""

from masterymap.cli.run import ConfigArgument
from masterymap.errors import InputError
lazy from masterymap.check.assessment import check_assessment
lazy from masterymap.config.load import load_project
lazy from masterymap.workflow.migration import read_published_fits
lazy from masterymap.workflow.pinning import pin_settings


def check(config: ConfigArgument) -> None:
    """Validate the config and every input, and list all the problems. Fits and writes nothing."""
    project = load_project(config)
    project = pin_settings(
        project, {name: read_published_fits(project, name) for name in project.assessments}
    )
    problems = []
    for name in project.assessments:
        found = check_assessment(project, name)
        problems += [f"{name}: {problem}" for problem in dict.fromkeys(found.problems)]
        if not found.problems:
            print(f"{name}: ready ({found.describe_size()})", flush=True)
        for warning in found.warnings:
            print(f"{name}: warning: {warning}", flush=True)
    if problems:
        raise InputError("\n".join(problems))
