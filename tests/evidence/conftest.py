import numpy as np
import pytest
from support.assessments import run_stages, write_assessment
from support.designs import convert_to_frames, make_design
from support.faults import simulate_faulty_test


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    """An assessment with planted faults, options, a group of three, prerequisites and rival Q-matrices."""
    directory, design = tmp_path_factory.mktemp("faulty"), make_design(24, 3, prerequisites=((0, 1),))
    test, rng = simulate_faulty_test(design, 2500), np.random.default_rng(0)
    true = convert_to_frames(design, test.points)[1].rename_axis("item_id")
    true.iloc[::-1].rename(index=str.upper).to_csv(directory / "true.csv", sep=";")
    true.sample(frac=1, random_state=1).set_axis(true.index).to_csv(directory / "shuffled.csv")
    true.iloc[1:].to_csv(directory / "short.csv")
    rivals = {name: directory / f"{name}.csv" for name in ("true", "shuffled", "short")}
    groups = {"group": test.groups["group"].mask(np.arange(2500) < 3, "tiny-group").to_numpy()}
    options = np.where(test.points == 1, "A", rng.choice(list("BCD"), test.points.shape))
    options[np.flatnonzero(test.points[:, 0] == 0)[:2], 0] = "E"
    paths = write_assessment(directory / "results", test.design, test.points, groups, options)
    return test, paths, run_stages(paths, compare=["dina", "2pl"], rivals=rivals), rivals
