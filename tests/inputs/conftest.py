import pytest
from support.exports import InputDirectory


@pytest.fixture
def input_directory(tmp_path):
    return InputDirectory(tmp_path)
