import os
import subprocess
import sys

import pytest

from running import Runner, require_gpu


@pytest.fixture
def virtual(tmp_path):
    return Runner(tmp_path, ["--virtual"])


@pytest.fixture
def gpu(tmp_path):
    require_gpu()
    return Runner(tmp_path, [])


@pytest.fixture(params=["virtual", "gpu"])
def run(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def path_with(pytestconfig):
    """Downloads the releases, and gives a PYTHONPATH that has them."""

    def install(*releases):
        folder = pytestconfig.cache.mkdir(f"{releases[0]}-{os.environ.get('PYTEST_XDIST_WORKER')}")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        if not any(folder.iterdir()) and subprocess.call([*pip, "--target", folder, *releases]):
            pytest.skip(f"needs to download {releases[0]}")
        return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))

    return install
