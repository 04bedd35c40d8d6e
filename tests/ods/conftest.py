import pytest

from tests.ods.loom import LOOM, import_dialects, registry_from


@pytest.fixture(scope="session")
def loom_file(tmp_path_factory):
    return import_dialects(tmp_path_factory.mktemp("loom") / "loom.json", LOOM)


@pytest.fixture(scope="session")
def loom(loom_file):
    return registry_from(loom_file)
