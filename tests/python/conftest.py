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
