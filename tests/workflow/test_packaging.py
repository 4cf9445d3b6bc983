"""The wheel carries the workflow and the templates. benchmarks/install.py installs it in full."""

import os
import zipfile

from hatchling.builders.wheel import WheelBuilder

from masterymap.paths import ASSETS


def test_the_wheel_runs_from_a_path_with_spaces_and_has_the_checkouts_code(project, tmp_path):
    (wheel,) = WheelBuilder(str(ASSETS)).build(directory=str(tmp_path), versions=["standard"])
    site = tmp_path / "site packages"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    assert (site / "masterymap/assets/config/demo/config.yaml").exists()

    project.configure(title="Arithmetic").run(env=os.environ | {"PYTHONPATH": str(site)}, cwd=tmp_path)
    assert f"{site}/masterymap/assets/profiles/default" in (project.output / "logs/snakemake.log").read_text()
    # A module, layout or template left out of the wheel would change a digest.
    jobs = project.record()["jobs"]["math"]
    assert {name: job["reason"] for name, job in jobs.items()} == {"report": "the setting `title` changed"}
