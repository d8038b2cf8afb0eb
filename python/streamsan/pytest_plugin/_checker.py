"""Charges what this process and its children do to the test that is running."""

import os
from collections.abc import Generator

import pytest

from streamsan import _native, sync_mode, virtual
from streamsan._native import JournalReader, Options, Report

_REFUSAL = "the virtual GPU cannot run"


class Checker:
    def __init__(self, options: Options, folder: str) -> None:
        self._options, self._folder = options, folder
        self._mark, self._journals = _native.Mark(), JournalReader(folder, options)
        self._process = os.getpid()

    def take_own_news(self) -> Report:
        news = self._mark.take_news()
        news.use_fail_on(self._options)
        return news

    def _take_news(self) -> Report:
        if self._process != os.getpid():  # the test itself runs in a fork, with a new session
            self._process = os.getpid()
            self._folder = os.path.join(self._folder, str(self._process))
            os.mkdir(self._folder)
            self._journals = JournalReader(self._folder, self._options)
            _native.set_childrens_directory(self._folder)
        news = Report.merge([self._mark.take_news(), self._journals.take_news(run_has_ended=False)])
        news.use_fail_on(self._options)  # which an outer `streamsan run` may not know
        return news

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
        raced = any(finding.is_race for finding in news.findings)
        if expects_race:
            news.findings = [finding for finding in news.findings if finding.is_sync]
        refusal = _refusal_in(news, call)
        if refusal:
            news.incomplete = ["the virtual GPU could not run every test", *news.incomplete]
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
        vars(report)["streamsan"] = news.to_json()  # xdist sends it to another process
        return report

    def _not_checked(self, refusal: str) -> BaseException:
        message = f"not checked: {refusal}"
        if "unchecked" in self._options.fail_on and self._options.write_suppressions is None:
            return pytest.fail.Exception(message, pytrace=False)
        return pytest.skip.Exception(message, _use_item_location=True)

    def _failure_in(self, news: Report, *, is_refused: bool) -> str | None:
        accepts_all = self._options.write_suppressions is not None
        findings = [] if accepts_all else news.failing_findings()
        has_other_cause = news.problems or news.fails_run(self._options)
        if not findings and (is_refused or not has_other_cause):
            return None
        shown = news.copy()
        shown.findings = findings
        shown.syncs_sought = "sync" in self._options.fail_on and any(
            finding.is_sync for finding in findings
        )
        return (shown.format_findings() + shown.format_summary()).rstrip()


def _refusal_in(news: Report, call: pytest.CallInfo[None]) -> str | None:
    texts = [*news.problems[-1:], str(call.excinfo.value) if call.excinfo else ""]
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
