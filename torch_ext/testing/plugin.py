"""The pytest plugin. Ask for it with `-p torch_ext.testing.plugin`, or in `pytest_plugins`."""

import dataclasses
import functools
from collections.abc import Callable, Generator

import pytest
import torch

from torch_ext import testing
from torch_ext.testing.copies import parse_device


@dataclasses.dataclass
class _Progress:
    report: testing.Report
    mismatches_reported: int = 0


_PROGRESS = pytest.StashKey[_Progress]()


def _device(text: str) -> torch.device:
    try:
        return parse_device(text)
    except RuntimeError as error:
        raise pytest.UsageError(f"--check-device: {error}") from error


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("torch_ext")
    group.addoption(
        "--check-against-cpu",
        action="store_true",
        help="replay every test's device operators on CPU, and fail the test on a mismatch",
    )
    group.addoption(
        "--check-device",
        default="ext",
        metavar="DEVICE",
        help="the device for that check, and for the cpu_check and make_pair fixtures",
    )


def pytest_configure(config: pytest.Config) -> None:
    _device(config.option.check_device)
    config.addinivalue_line("markers", "no_cpu_check: leave the test out of --check-against-cpu")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    """One check spans the test and its fixtures, so that their own modes nest inside it."""
    options = item.config.option
    by_flag = options.check_against_cpu and not item.get_closest_marker("no_cpu_check")
    if not by_flag and "cpu_check" not in getattr(item, "fixturenames", ()):
        return (yield)
    with testing.check(_device(options.check_device)) as report:
        item.stash[_PROGRESS] = _Progress(report)
        try:
            return (yield)
        finally:
            del item.stash[_PROGRESS]


def _fail_on_new_mismatches(item: pytest.Item, phase: str) -> Generator[None, None, None]:
    if _PROGRESS not in item.stash:
        return (yield)
    progress = item.stash[_PROGRESS]
    report, earlier = progress.report, progress.mismatches_reported
    try:
        yield
    except BaseException:
        if len(report.mismatches) > earlier:
            item.add_report_section(phase, "check against CPU", str(report))
        raise
    finally:
        progress.mismatches_reported = len(report.mismatches)
    if len(report.mismatches) > earlier:
        pytest.fail(str(report), pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    yield from _fail_on_new_mismatches(item, "call")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    yield from _fail_on_new_mismatches(item, "teardown")


@pytest.fixture
def cpu_check(request: pytest.FixtureRequest) -> testing.Report:
    """Puts the test under torch_ext.check(), fails it on a mismatch, and gives the report."""
    if _PROGRESS not in request.node.stash:
        pytest.fail("cpu_check must be an argument of the test or of one of its fixtures")
    report: testing.Report = request.node.stash[_PROGRESS].report
    return report


@pytest.fixture
def make_pair(pytestconfig: pytest.Config) -> Callable[..., tuple[torch.Tensor, torch.Tensor]]:
    """torch_ext.testing.make_pair, for the device of --check-device."""
    return functools.partial(testing.make_pair, device=pytestconfig.option.check_device)
