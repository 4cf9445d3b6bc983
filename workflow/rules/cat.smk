# converge/ and clean/ -> cat/: how much shorter an adaptive test could be.

cat_rule = context.describe_rule("cat", reads=["qmatrix", "clean", "fit", "converge"])


rule cat:
    input:
        results=cat_rule.list_inputs,
        user_files=cat_rule.list_user_files,
        settings=cat_rule.get_settings_file,
    output:
        results=cat_rule.list_outputs(),
        checksums=cat_rule.checksums_file,
    log:
        cat_rule.log,
    benchmark:
        cat_rule.benchmark
    wildcard_constraints:
        assessment=context.match_assessments(),
    threads: cat_rule.get_threads
    resources:
        mem_mb=cat_rule.estimate_memory_mb,
        runtime=lambda wildcards, attempt: 240 * attempt,
    params:
        settings=cat_rule.get_settings,
        input_checksums=cat_rule.get_input_checksums,
    run:
        cat_rule.run_job(wildcards, params, threads)
