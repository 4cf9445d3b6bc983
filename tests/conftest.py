import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# Logs then hold the text of an unexpected exception, which they otherwise leave out.
os.environ["MASTERYMAP_DEBUG"] = "1"


@pytest.fixture(scope="session")
def shared():
    """The directory of public data and other programs' results on it."""
    directory = os.environ.get("MASTERYMAP_SHARED")
    if not directory or not Path(directory).is_dir():
        pytest.skip("needs the public data: set MASTERYMAP_SHARED to its directory")
    return Path(directory).resolve()
