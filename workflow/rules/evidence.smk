# fit/, converge/ and scores/ -> evidence/: accuracy, fit, model comparison and Q-matrix checks.

evidence_rule = context.describe_rule("evidence", reads=["qmatrix", "clean", "fit", "converge", "score"])


rule evidence:
    input:
        results=evidence_rule.list_inputs,
        user_files=evidence_rule.list_user_files,
        settings=evidence_rule.get_settings_file,
    output:
        results=evidence_rule.list_outputs(),
        checksums=evidence_rule.checksums_file,
    log:
        evidence_rule.log,
    benchmark:
        evidence_rule.benchmark
    wildcard_constraints:
        assessment=context.match_assessments(),
    threads: evidence_rule.get_threads
    resources:
        mem_mb=evidence_rule.estimate_memory_mb,
        runtime=lambda wildcards, attempt: 240 * attempt,
    params:
        settings=evidence_rule.get_settings,
        input_checksums=evidence_rule.get_input_checksums,
    run:
        evidence_rule.run_job(wildcards, params, threads)
