"""`make gpu-check` names what goes wrong, and a later call goes further."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from processes import ON_SIMULATOR

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "gpu_check.py"

pytestmark = [
    pytest.mark.essential,
    pytest.mark.skipif(not ON_SIMULATOR, reason="start pytest with test/sim/run"),
]

PLANTED = """
import os, time

def test_fails():
    assert 1 + 1 == 3, "the planted failure"

def test_hangs():
    time.sleep(600)

def test_crashes():
    os.abort()

def test_passes():
    pass
"""


class Check:
    def __init__(self, folder, tests):
        self.folder, self.tests = folder, folder / "test_planted.py"
        self.tests.write_text(tests)
        # Else pytest names the cases from any folder that this one shares with the checkout.
        (folder / "pytest.ini").touch()

    def start(self, *arguments, **variables):
        return subprocess.Popen(
            [
                *(sys.executable, SCRIPT, *arguments, "--jobs=1", f"--tests={self.tests}"),
                f"--progress={self.folder / 'progress.jsonl'}",
            ],
            env=os.environ
            | {"OUT": str(self.folder), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
            # The sanitizers' runs set it, which would hide the script's own folder.
            | {"PYTHONSAFEPATH": ""}
            | variables,
        )

    @property
    def report(self):
        file = self.folder / "gpu-check.md"
        return file.read_text() if file.exists() else ""

    def cases(self, state):
        events = map(json.loads, (self.folder / "gpu-check.jsonl").read_text().splitlines())
        return [each["case"].partition("::")[2] for each in events if each["state"] == state]


def test_failures_hangs_and_crashes_are_named_and_then_run_first(tmp_path):
    check = Check(tmp_path, PLANTED)
    assert check.start("suite", "--case-seconds=3").wait() == 1
    assert "4 cases: 1 passed, 1 failed, 1 hung, 1 crashed" in check.report
    for line in (
        "**failed**: `{}::test_fails`: AssertionError: the planted failure",
        "**hung**: `{}::test_hangs`: stopped at the limit of 3 s",
        "**crashed**: `{}::test_crashes`: its process ended with signal 6",
    ):
        assert line.format(check.tests.name) in check.report
    assert "line 8 in test_hangs" in check.report

    # The next call is stopped from outside, in the middle of the hang.
    check.tests.write_text(f"def test_new(): pass\n{PLANTED.replace('== 3', '== 2')}")
    process = check.start("suite")
    try:
        while "- running: `test_planted.py::test_hangs`" not in check.report:
            assert process.poll() is None
            time.sleep(0.05)
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait()
    assert check.cases("started") == ["test_fails", "test_hangs"]
    assert "5 cases: 1 passed, 1 passed in earlier calls, 3 left" in check.report
    assert "**unfinished**: `test_planted.py::test_hangs`" in check.report


def test_a_sanitizers_finding_fails_the_test_that_caused_it(tmp_path):
    program = tmp_path / "compute-sanitizer"
    program.write_text('#!/bin/sh\necho ========= COMPUTE-SANITIZER\nshift 3\nexec "$@"\n')
    program.chmod(0o755)
    check = Check(
        tmp_path,
        "import os\n"
        "def test_races(): os.write(1, b'========= Error: Race reported\\n')\n"
        "def test_passes(): pass\n",
    )
    assert check.start("sanitizer", PATH=f"{tmp_path}:{os.environ['PATH']}").wait() == 1
    assert check.report.count("`test_planted.py::test_races`: Error: Race reported") == 2
    assert check.cases("passed") == ["test_passes"] * 2
