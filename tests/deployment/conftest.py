import pytest

from fedunlearn.cli.main import main
from tests.machines import NGINX


@pytest.fixture(scope="session", autouse=True)
def nginx(request):
    if not NGINX:
        end = pytest.fail if not request.config.option.markexpr else pytest.skip
        end("nginx is not installed; Debian's package has that name")


@pytest.fixture(scope="session")
def federation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("federation")
    assert main(["split", "demo", "--out", str(folder), "--set", "clients=3"]) == 0
    return folder
