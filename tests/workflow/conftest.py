import pytest
from support.pipeline import create_small_project


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A project that has been run. Tests must not change it."""
    project = create_small_project(tmp_path_factory.mktemp("finished") / "project")
    project.run(cores=2)
    return project


@pytest.fixture
def project(finished, tmp_path):
    """A copy of the finished project, under a name that shells and Snakemake's patterns misread."""
    return finished.copy(tmp_path / "año {1} $x's")
