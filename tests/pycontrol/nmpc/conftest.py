import pytest

from support.plants import write_model
from support.regulators import LINEAR


@pytest.fixture(scope="session")
def linear(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("linear"), LINEAR)
