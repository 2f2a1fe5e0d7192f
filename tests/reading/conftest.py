import shutil

import pytest
from reading_support import corpus_maker


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    return corpus_maker(tmp_path_factory)


@pytest.fixture
def copied(made, tmp_path):
    """Return a function like `made` whose corpus a test may damage."""
    return lambda *kind: shutil.copytree(made(*kind), tmp_path / "copy")
