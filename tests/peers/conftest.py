"""These tests need the trainers' own libraries, and skip without them. `.ci/readers` installs those and runs them."""

import pytest
from reading_support import corpus_maker


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    return corpus_maker(tmp_path_factory)
