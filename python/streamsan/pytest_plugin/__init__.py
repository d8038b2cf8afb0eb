"""The pytest plugin's options. Without one of its flags it does nothing else."""

import argparse

import pytest

_MARKERS = (
    "streamsan_no_sync(allow_explicit=False): under --streamsan, a call that blocks the host fails",
    "streamsan_expect_race: under --streamsan, the test must have a race, and passes with it",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("streamsan", "races between CUDA streams").addoption
    add("--streamsan", action="store_true", help="fail the tests that race")
    add("--streamsan-virtual", action="store_true", help="the same, on the virtual GPU")
    add(
        "--streamsan-args",
        default="",
        metavar="OPTIONS",
        help="options of streamsan run, as in --streamsan-args='--min-launches 100'",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest may import PyTorch, and the virtual GPU must come before that."""
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    _start(config, config.option)


def _start(config: pytest.Config, flags: argparse.Namespace) -> None:
    if (flags.streamsan or flags.streamsan_virtual) and not config.pluginmanager.has_plugin(
        "streamsan-checker"
    ):
        from streamsan.pytest_plugin import _session

        _session.start(config, flags)
