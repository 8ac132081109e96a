"""The pytest plugin that runs tests from a queue, and tells each verdict when it is known."""

import contextlib
import re
import sys
from pathlib import Path
from typing import cast

import pytest

from on_gpu.assignment import Assignment
from on_gpu.journal import State
from on_gpu.logs import excerpt, first_line, last_line
from on_gpu.order import breadth_first, in_turns

_MISSING_PACKAGE = re.compile(r"No module named '(transformers|safetensors|hypothesis|numexpr)'")
# compute-sanitizer begins each of its lines so.
_SANITIZER_LINE = re.compile(r"(?<!=)={9} (?!COMPUTE-SANITIZER|\w+ SUMMARY)(.*)")

Report = pytest.CollectReport | pytest.TestReport


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gpu-check")
    group.addoption("--assignment", type=Path, help="the file that names this worker's queue")
    group.addoption("--share", type=float, default=1, help="of each function's cases")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Runner(Assignment.load(config.option.assignment)))


def _device_works() -> bool:
    """After a fault on a GPU, every later call of the process fails."""
    if "torch_ext" not in sys.modules:
        return True
    with contextlib.suppress(Exception):
        sys.modules["torch"].ones(1).to("ext").cpu()
        return True
    return False


def _judge(reports: list[Report], output: str) -> tuple[State, str, str]:
    """The verdict, its reason in one line, and the details."""
    failure = next((report for report in reports if report.failed), None)
    error = failure.longreprtext if failure else ""
    if findings := _SANITIZER_LINE.findall(output):
        return State.FAILED, first_line(findings[0]), excerpt("\n".join([*findings, error]))
    if missing := _MISSING_PACKAGE.search(error):
        return State.SKIPPED, f"needs {missing[1]}", ""
    if failure:
        crash = getattr(failure.longrepr, "reprcrash", None)
        return (
            State.FAILED,
            first_line(crash.message) if crash else last_line(error),
            excerpt(error),
        )
    if skip := next((report for report in reports if report.skipped), None):
        reason = skip.longrepr[2] if isinstance(skip.longrepr, tuple) else "expected to fail"
        return State.SKIPPED, first_line(reason.removeprefix("Skipped: ")), ""
    return State.PASSED, "", ""


class Runner:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        # Files that could not be imported are cases too.
        self._uncollected: dict[str, Report] = {}
        self._reports: list[Report] = []
        self._has_run = False

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._uncollected[report.nodeid] = report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {item.nodeid: item for item in session.items}
        tests = breadth_first(items, session.config.option.share)
        essential = [test for test in tests if items[test].get_closest_marker("essential")]
        cases = list(dict.fromkeys([*self._uncollected, *in_turns([tests, essential])]))
        for case in self._assignment.take(cases):
            if case in items:
                self._reports = []
                # The next test is not known yet. This keeps only the session's fixtures for it.
                anything = cast(pytest.Item, session)
                session.ihook.pytest_runtest_protocol(item=items[case], nextitem=anything)
            else:
                self._reports = [self._uncollected[case]]
            state, summary, detail = _judge(self._reports, self._assignment.output())
            self._assignment.verdict(state, case, summary=summary, detail=detail)
            if state == State.FAILED and not _device_works():
                break  # A new process takes over.
        self._has_run = True
        return True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """The journal has the failed tests, so the status is left to mean a broken worker."""
        if self._has_run:
            session.exitstatus = pytest.ExitCode.OK
