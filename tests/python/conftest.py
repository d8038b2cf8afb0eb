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
    """Downloads the releases, and returns a PYTHONPATH that has them.

    `built_with` is for an sdist whose own build would download another PyTorch.
    """

    def install(*releases, built_with=()):
        folder = pytestconfig.cache.mkdir(f"{releases[0]}-{os.environ.get('PYTEST_XDIST_WORKER')}")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        pip += ["--ignore-requires-python", "--target", folder, *releases]
        variables = {"PYTHONPATH": install(*built_with)} if built_with else {}
        pip += ["--no-build-isolation"] if built_with else []
        if not any(folder.iterdir()) and subprocess.call(pip, env=os.environ | variables):
            pytest.skip(f"needs to download {releases[0]}")
        return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))

    return install
