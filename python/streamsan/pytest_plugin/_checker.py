"""Charges what this process and its children do to the test that is running."""

import argparse
import json
import os
from collections.abc import Generator
from typing import Any

import pytest

from streamsan import _native, sync_mode, virtual
from streamsan.cli import outcome

_REFUSAL = "the virtual GPU cannot run"


class Checker:
    def __init__(self, options: argparse.Namespace, folder: str) -> None:
        self._options, self._folder = options, folder
        self._mark, self._journals = _native.mark_at_start(), _native.prepare_journals(folder)
        self._process = os.getpid()

    def take_own_news(self) -> str:
        return _native.take_news(self._mark)

    def _take_news(self) -> dict[str, Any]:
        if self._process != os.getpid():  # the test itself runs in a fork, with a new session
            self._process = os.getpid()
            self._folder = os.path.join(self._folder, str(self._process))
            os.mkdir(self._folder)
            self._journals = _native.prepare_journals(self._folder)
            _native.set_childrens_directory(self._folder)
        childrens = _native.read_journals(self._journals, False)
        fields: dict[str, Any] = json.loads(_native.merge_reports(self.take_own_news(), childrens))
        if "masked" in self._options.fail_on:  # which an outer `streamsan run` may not know
            fields |= {"findings": fields["findings"] + fields["masked"], "masked": []}
        return fields | {"fail_on": self._options.fail_on}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        marker = item.get_closest_marker("streamsan_no_sync")
        if marker is None:
            return (yield)
        with sync_mode("error", **marker.kwargs):
            return (yield)

    # Innermost, so that xfail sees the outcome that this gives.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        news = self._take_news()
        if call.when == "teardown":
            _native.forget_queued_work()  # one test's loose ends are not the next one's race
        expects_race = item.get_closest_marker("streamsan_expect_race") is not None
        raced = any(finding["kind"] == "race" for finding in news["findings"])
        if expects_race:
            news["findings"] = [each for each in news["findings"] if each["kind"] == "sync"]
        refusal = _refusal_in(news, call)
        if refusal:
            news["incomplete"].insert(0, "the virtual GPU could not run every test")
        failure = self._failure_in(news, is_refused=refusal is not None)
        refusal = None if failure else refusal
        if expects_race and call.when == "call" and not (raced or refusal or call.excinfo):
            failure = "streamsan: the test was expected to race, and did not"
        if refusal:
            call.excinfo = _exception_info(self._not_checked(refusal))
        elif failure and (call.excinfo is None or _is_skip(call)):
            call.excinfo = _exception_info(pytest.fail.Exception(failure, pytrace=False))
            failure = None
        report = yield
        if failure:
            report.sections.append(("streamsan", failure))
        vars(report)["streamsan"] = json.dumps(news)
        return report

    def _not_checked(self, refusal: str) -> BaseException:
        message = f"not checked: {refusal}"
        if "unchecked" in self._options.fail_on and self._options.write_suppressions is None:
            return pytest.fail.Exception(message, pytrace=False)
        return pytest.skip.Exception(message, _use_item_location=True)

    def _failure_in(self, news: dict[str, Any], *, is_refused: bool) -> str | None:
        accepts_all = self._options.write_suppressions is not None
        findings = [] if accepts_all else outcome.failing(news["findings"], self._options)
        has_other_cause = news["problems"] or outcome.fails(news, self._options)
        if not findings and (is_refused or not has_other_cause):
            return None
        has_syncs = "sync" in self._options.fail_on and any(
            finding["kind"] == "sync" for finding in findings
        )
        shown = news | {"findings": findings, "syncs_sought": has_syncs}
        return _native.format_report(json.dumps(shown), True, False).rstrip()


def _refusal_in(news: dict[str, Any], call: pytest.CallInfo[None]) -> str | None:
    texts = [*news["problems"][-1:], str(call.excinfo.value) if call.excinfo else ""]
    for text in texts if virtual.is_active() else []:
        if _REFUSAL in text:
            return _REFUSAL + text.partition(_REFUSAL)[2].splitlines()[0]
    return None


def _is_skip(call: pytest.CallInfo[None]) -> bool:
    return call.excinfo is not None and call.excinfo.errisinstance(pytest.skip.Exception)


def _exception_info(exception: BaseException) -> pytest.ExceptionInfo[BaseException]:
    try:
        raise exception
    except BaseException:
        return pytest.ExceptionInfo.from_current()
