"""What users stored with a release opens in every later one. Never regenerate these files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.designs import pivot_by_student

from masterymap.config.fit import ScoreSettings
from masterymap.fitting.calibration import VERSION, Calibration
from masterymap.fitting.frames import build_responses
from masterymap.fitting.scorer import score_students


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_released_calibration_gives_the_scores_that_it_gave(version):
    calibration = Calibration.load(Path(__file__).with_name(f"calibration-{version}.json"))
    stored = pd.read_csv(Path(__file__).with_name(f"scores-{version}.csv"), index_col=0)
    answers = build_responses(calibration.design, stored[list(calibration.design.items)])
    scores = score_students(stored.index, calibration.design, answers, calibration, ScoreSettings(), 1)
    np.testing.assert_allclose(pivot_by_student(scores.skills), stored[["p_s1", "p_s2"]], atol=2e-5)
    np.testing.assert_allclose(scores.students["theta"], stored["theta"], atol=2e-5)
