# converge/ and clean/ -> scores/: each student's mastery, and the rates of schools and groups.

score_rule = context.describe_rule("score", reads=["qmatrix", "clean", "fit", "converge"])


rule score:
    input:
        results=score_rule.list_inputs,
        settings=score_rule.get_settings_file,
    output:
        results=score_rule.list_outputs(),
        checksums=score_rule.checksums_file,
    log:
        score_rule.log,
    benchmark:
        score_rule.benchmark
    wildcard_constraints:
        assessment=context.match_assessments(),
    threads: score_rule.get_threads
    resources:
        mem_mb=score_rule.estimate_memory_mb,
        runtime=lambda wildcards, attempt: 240 * attempt,
    params:
        settings=score_rule.get_settings,
        input_checksums=score_rule.get_input_checksums,
    run:
        score_rule.run_job(wildcards, params, threads)
