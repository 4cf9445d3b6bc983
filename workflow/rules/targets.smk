# Other ways to ask for a result.

report_paths = context.get_report_paths()


# Lets a file of reports/ be a target or another rule's input. `update` keeps Snakemake from deleting it.
rule report_index:
    input:
        report_paths.publication,
    output:
        update(str(report_paths.index)),
        update(str(report_paths.manifest)),
    log:
        context.get_index_log(),
    wildcard_constraints:
        scope=context.match_scopes(),
    localrule: True
    run:
        context.require_pages(output)


# The rules work in the output directory, but a target may be spelled from the shell's, or in full.
for argument, target in entry.list_target_aliases().items():

    rule:
        name:
            argument
        input:
            target,
