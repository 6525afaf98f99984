import pytest

from brokers import (  # noqa: F401
    any_kafka, fickle_kafka, kafka, private_kafka, pytest_configure, pytest_unconfigure, shared_broker)
from installation import installed  # noqa: F401
from lake import companion, readers  # noqa: F401
from members import cluster  # noqa: F401
from network import peer  # noqa: F401
from probing import probe  # noqa: F401
from support import PROGRAM, Workspace


@pytest.fixture
def tocsin(tmp_path, tmp_path_factory):
    """A Workspace in tmp_path. Ends what it started, and fails on a sanitizer's report."""
    if not PROGRAM.is_file():
        pytest.fail(f"{PROGRAM} is missing: run tools/dev build, or set TOCSIN")
    workspace = Workspace(tmp_path, tmp_path_factory.mktemp("job"))
    yield workspace
    workspace.close()
