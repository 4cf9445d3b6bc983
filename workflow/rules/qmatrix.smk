# The Q-matrix, items and skills tables -> qmatrix/: which skills each item needs, checked.

qmatrix_rule = context.describe_rule("qmatrix")


rule qmatrix:
    input:
        user_files=qmatrix_rule.list_user_files,
        settings=qmatrix_rule.get_settings_file,
    output:
        results=qmatrix_rule.list_outputs(),
        checksums=qmatrix_rule.checksums_file,
    log:
        qmatrix_rule.log,
    benchmark:
        qmatrix_rule.benchmark
    wildcard_constraints:
        assessment=context.match_assessments(),
    threads: 1
    resources:
        mem_mb=qmatrix_rule.estimate_memory_mb,
        runtime=lambda wildcards, attempt: 30 * attempt,
    params:
        settings=qmatrix_rule.get_settings,
        input_checksums=qmatrix_rule.get_input_checksums,
    run:
        qmatrix_rule.run_job(wildcards, params, threads)
