# From test exports to skill-mastery reports.
#
#     snakemake --cores 2                              the demo
#     snakemake --cores 2 --configfile config.yaml     your own assessments
#
# `masterymap run config.yaml` runs these same rules. docs/commands.md shows targets and use as a module.

from snakemake.utils import min_version

min_version("9.27")

is_embedded = workflow.snakefile != workflow.main_snakefile


include: "workflow/rules/common.smk"


rule all:
    default_target: True
    input:
        context.list_targets,


include: "workflow/rules/qmatrix.smk"
include: "workflow/rules/clean.smk"
include: "workflow/rules/fit.smk"
include: "workflow/rules/converge.smk"
include: "workflow/rules/score.smk"
include: "workflow/rules/evidence.smk"
include: "workflow/rules/cat.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/combined.smk"
include: "workflow/rules/targets.smk"
