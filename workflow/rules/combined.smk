# The results of every assessment -> combined/. masterymap.workflow.combined_jobs lists these jobs.
# The site is published only after every assessment's, so that no student's page lacks a test without saying so.

SCORED_STAGES = ["qmatrix", "clean", "fit", "converge", "score"]

match_rule = context.describe_combined_rule("match", reads=SCORED_STAGES)
history_rule = context.describe_combined_rule("history", reads=SCORED_STAGES)
export_rule = context.describe_combined_rule("export", reads=SCORED_STAGES)
site_rule = context.describe_combined_rule("report", reads=[*SCORED_STAGES, "evidence", "report"])


if context.has_combined_jobs():

    rule combined_match:
        input:
            results=match_rule.list_inputs,
            user_files=match_rule.list_user_files,
            settings=match_rule.get_settings_file,
        output:
            results=match_rule.list_outputs(),
            checksums=match_rule.checksums_file,
        log:
            match_rule.log,
        benchmark:
            match_rule.benchmark
        threads: 1
        resources:
            mem_mb=match_rule.estimate_memory_mb,
            runtime=lambda wildcards, attempt: 30 * attempt,
        params:
            settings=match_rule.get_settings,
            input_checksums=match_rule.get_input_checksums,
        run:
            match_rule.run_job(wildcards, params, threads)

    rule combined_history:
        input:
            results=history_rule.list_inputs,
            user_files=history_rule.list_user_files,
            settings=history_rule.get_settings_file,
        output:
            results=history_rule.list_outputs(),
            checksums=history_rule.checksums_file,
        log:
            history_rule.log,
        benchmark:
            history_rule.benchmark
        threads: history_rule.get_threads
        resources:
            mem_mb=history_rule.estimate_memory_mb,
            runtime=lambda wildcards, attempt: 120 * attempt,
        params:
            settings=history_rule.get_settings,
            input_checksums=history_rule.get_input_checksums,
        run:
            history_rule.run_job(wildcards, params, threads)

    rule combined_report:
        input:
            results=site_rule.list_inputs,
            user_files=site_rule.list_user_files,
            settings=site_rule.get_settings_file,
        output:
            results=site_rule.list_outputs(),
            checksums=site_rule.checksums_file,
        log:
            site_rule.log,
        benchmark:
            site_rule.benchmark
        threads: site_rule.get_threads
        resources:
            mem_mb=site_rule.estimate_memory_mb,
            runtime=lambda wildcards, attempt: 480 * attempt,
        params:
            settings=site_rule.get_settings,
            input_checksums=site_rule.get_input_checksums,
        run:
            site_rule.run_job(wildcards, params, threads)


if context.has_combined_jobs() and context.workflow.project.export:

    rule combined_export:
        input:
            results=export_rule.list_inputs,
            user_files=export_rule.list_user_files,
            settings=export_rule.get_settings_file,
        output:
            results=export_rule.list_outputs(),
            checksums=export_rule.checksums_file,
        log:
            export_rule.log,
        benchmark:
            export_rule.benchmark
        threads: 1
        resources:
            mem_mb=export_rule.estimate_memory_mb,
            runtime=lambda wildcards, attempt: 120 * attempt,
        params:
            settings=export_rule.get_settings,
            input_checksums=export_rule.get_input_checksums,
        run:
            export_rule.run_job(wildcards, params, threads)
