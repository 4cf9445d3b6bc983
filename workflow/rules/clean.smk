# The exports and qmatrix/ -> clean/: students, their points, and each excluded record.
#
# As a checkpoint, it has Snakemake judge the later jobs again: a new roster or a resaved export fits nothing.

clean_rule = context.describe_rule("clean", reads=["qmatrix"])


checkpoint clean:
    input:
        results=clean_rule.list_inputs,
        user_files=clean_rule.list_user_files,
        settings=clean_rule.get_settings_file,
    output:
        results=clean_rule.list_outputs(),
        checksums=clean_rule.checksums_file,
    log:
        clean_rule.log,
    benchmark:
        clean_rule.benchmark
    wildcard_constraints:
        assessment=context.match_assessments(),
    threads: 1
    resources:
        mem_mb=clean_rule.estimate_memory_mb,
        runtime=lambda wildcards, attempt: 30 * attempt,
    params:
        settings=clean_rule.get_settings,
        input_checksums=clean_rule.get_input_checksums,
    run:
        clean_rule.run_job(wildcards, params, threads)
