# qmatrix/ and clean/ -> fit/<model>/: draws and diagnostics, for each model.
#
# A killed fit resumes. A published one is restored while its responses and settings are unchanged.

FIT_INPUTS = [
    "qmatrix/qmatrix.csv",
    "qmatrix/prerequisites.csv",
    "clean/responses.parquet",
    "clean/items.parquet",
    "clean/times.parquet",
]
fit_rule = context.describe_rule("fit.{model}", reads=FIT_INPUTS)


rule fit:
    input:
        results=fit_rule.list_inputs,
        user_files=fit_rule.list_user_files,
        settings=fit_rule.get_settings_file,
    output:
        results=fit_rule.list_outputs(),
        checksums=fit_rule.checksums_file,
    log:
        fit_rule.log,
    benchmark:
        fit_rule.benchmark
    wildcard_constraints:
        assessment=context.match_single_fits(),
        model=r"[\w-]+",
    threads: fit_rule.get_threads
    resources:
        mem_mb=fit_rule.estimate_memory_mb,
        runtime=lambda wildcards, attempt: 720 * attempt,
    params:
        settings=fit_rule.get_settings,
        input_checksums=fit_rule.get_input_checksums,
    run:
        fit_rule.run_job(wildcards, params, threads)


# `model: auto` chooses between two models, so one job writes both directories.
fit_auto_rule = context.describe_rule("fit.auto", reads=FIT_INPUTS)


rule fit_auto:
    input:
        results=fit_auto_rule.list_inputs,
        user_files=fit_auto_rule.list_user_files,
        settings=fit_auto_rule.get_settings_file,
    output:
        results=fit_auto_rule.list_outputs(),
        checksums=fit_auto_rule.checksums_file,
    log:
        fit_auto_rule.log,
    benchmark:
        fit_auto_rule.benchmark
    wildcard_constraints:
        assessment=context.match_assessments("fit.auto"),
    threads: fit_auto_rule.get_threads
    resources:
        mem_mb=fit_auto_rule.estimate_memory_mb,
        runtime=lambda wildcards, attempt: 720 * attempt,
    params:
        settings=fit_auto_rule.get_settings,
        input_checksums=fit_auto_rule.get_input_checksums,
    run:
        fit_auto_rule.run_job(wildcards, params, threads)
