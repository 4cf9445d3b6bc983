"""The rules under plain Snakemake: file targets, dry runs, reports, resources and use as a module."""

import re
import shutil

import pandas as pd
import pytest
from support.pipeline import create_small_project, hash_directory, run_snakemake, simulate_small_responses

from masterymap.paths import ASSETS


@pytest.fixture
def project(finished, tmp_path):
    """Without a brace in its path, so that a dry run can read Snakemake's metadata."""
    return finished.copy(tmp_path / "my project")


def test_a_result_file_is_a_target_however_it_is_spelled(tmp_path):
    project = create_small_project(tmp_path / "new")
    paths = project.paths()
    targets = ["results/math/clean/students.parquet", paths.qmatrix, "math/clean/items.parquet"]
    run_snakemake(*targets, "--configfile", "config.yaml", cwd=project.directory)
    assert len(pd.read_parquet(paths.students)) == 300
    assert project.record()["ran"] == {"math": ["qmatrix", "clean"]}
    assert not paths.fit("dina").directory.exists()


def test_until_fit_covers_the_default_model_beside_a_compared_one(tmp_path):
    project = create_small_project(tmp_path, model="auto", compare=["2pl"])
    planned = run_snakemake("--dry-run", "--until", "fit", "--configfile", project.config, cwd=tmp_path)
    assert (planned.count("rule fit_auto:"), planned.count("rule fit:")) == (1, 1)
    assert "converge:" not in planned and "Exception" not in planned


def test_plain_snakemake_and_the_command_agree_on_what_is_stale(project, tmp_path):
    project.configure(title="Arithmetic")
    before = hash_directory(project.directory)
    planned = run_snakemake("--dry-run", "--configfile", project.config, cwd=tmp_path)
    assert "rule report:" in planned and "rule score:" not in planned
    assert hash_directory(project.directory) == before

    run_snakemake(project.paths().index, "--configfile", project.config, cwd=tmp_path)
    assert project.record()["ran"] == {"math": ["report"]}
    assert "Arithmetic" in project.paths().index.read_text()
    project.run()
    assert project.ran() == []


def test_the_report_the_summary_and_the_graph_show_the_real_files(project):
    options = {"cwd": project.directory}
    run_snakemake("--report", "report.html", "--configfile", "config.yaml", **options)
    assert "/scores/skills.parquet" in (project.directory / "report.html").read_text()
    summary = run_snakemake("--summary", "--configfile", "config.yaml", **options)
    assert re.search(r"math/scores/skills.parquet\t.*\tscore\t.*\tok\tno update", summary)
    graph = run_snakemake("--dag", "--configfile", "config.yaml", **options)
    assert all(f'label = "{rule}' in graph for rule in ("clean", "fit", "converge", "report"))


def test_an_agency_can_use_the_workflow_as_a_module(project, finished):
    shutil.rmtree(project.output)
    snakefile = project.directory / "Snakefile"
    snakefile.write_text(f"""
configfile: "config.yaml"

module masterymap:
    snakefile: {str(ASSETS / "Snakefile")!r}
    config: config

use rule * from masterymap as mastery_*

rule deliver:
    input: "results/math/scores/skills.parquet", "results/math/reports/index.html"
    output: directory("delivered")
    shell: "mkdir {{output}} && cp {{input}} {{output}}"
""")
    run_snakemake("deliver", "--force-use-threads", cwd=project.directory, snakefile=snakefile)
    delivered = project.directory / "delivered"
    assert (delivered / "skills.parquet").read_bytes() == finished.paths().skill_scores.read_bytes()
    assert (delivered / "index.html").read_bytes() == finished.paths().index.read_bytes()
    assert project.paths().directory.stat().st_mode & 0o077 == 0


def test_memory_follows_the_input_and_a_profile_overrides_it(project, tmp_path):
    simulate_small_responses(30_000).to_csv(project.directory / "large.csv", index=False)
    shutil.rmtree(project.output)
    project.configure("large", responses="large.csv", qmatrix="qmatrix.csv", model="dina")
    (tmp_path / "config.yaml").write_text("set-resources:\n  fit:\n    mem_mb: 12345\n")
    planned = run_snakemake("--dry-run", "--profile", tmp_path, "--configfile", project.config, cwd=tmp_path)
    jobs = re.findall(r"(?s)log: \S*logs/(\S+)\.log.*?mem_mb=(\d+)", planned)
    memory = {job: int(megabytes) for job, megabytes in jobs}
    assert memory["large/clean"] > memory["math/clean"]
    assert memory["math/fit.dina"] == 12345
    assert not project.output.exists()
