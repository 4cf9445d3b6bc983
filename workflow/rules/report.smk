# Every earlier result -> reports/. Workers render the shards of a new edition, and the last step swaps it in.

report_rule = context.describe_rule(
    "report", reads=["qmatrix", "clean", "fit", "converge", "score", "evidence", "cat"]
)


rule report:
    input:
        results=report_rule.list_inputs,
        user_files=report_rule.list_user_files,
        settings=report_rule.get_settings_file,
    output:
        results=report_rule.list_outputs(),
        checksums=report_rule.checksums_file,
    log:
        report_rule.log,
    benchmark:
        report_rule.benchmark
    wildcard_constraints:
        assessment=context.match_assessments(),
    threads: report_rule.get_threads
    resources:
        mem_mb=report_rule.estimate_memory_mb,
        runtime=lambda wildcards, attempt: 240 * attempt,
    params:
        settings=report_rule.get_settings,
        input_checksums=report_rule.get_input_checksums,
    run:
        report_rule.run_job(wildcards, params, threads)
