# fit/ or a frozen calibration -> converge/: the verdict. If the gate fails, nothing after it runs.
#
# It is a checkpoint, so that an unchanged calibration reruns nothing that is scored from it or linked to it.

converge_rule = context.describe_rule("converge", reads=["qmatrix", "clean", "fit"])


checkpoint converge:
    input:
        results=converge_rule.list_inputs,
        user_files=converge_rule.list_user_files,
        settings=converge_rule.get_settings_file,
    output:
        results=converge_rule.list_outputs(),
        checksums=converge_rule.checksums_file,
    log:
        converge_rule.log,
    benchmark:
        converge_rule.benchmark
    wildcard_constraints:
        assessment=context.match_assessments(),
    threads: 1
    resources:
        mem_mb=converge_rule.estimate_memory_mb,
        runtime=lambda wildcards, attempt: 30 * attempt,
    params:
        settings=converge_rule.get_settings,
        input_checksums=converge_rule.get_input_checksums,
    run:
        converge_rule.run_job(wildcards, params, threads)
