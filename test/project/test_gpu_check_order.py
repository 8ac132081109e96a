"""What `make gpu-check` runs first."""

import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.target_independent


@pytest.fixture
def part(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return lambda name: importlib.import_module(f"on_gpu.{name}")


def test_files_then_functions_then_new_parameters_take_turns(part):
    wide = [f"a.py::wide[{op}-{dtype}]" for op in "pqrs" for dtype in ("int", "float", "half")]
    tests = [*wide, "a.py::second", "b.py::other[1]", "b.py::other[2]"]
    ordered = part("order").breadth_first(tests)
    assert sorted(ordered) == sorted(tests)
    functions = [test.partition("[")[0] for test in ordered]
    assert functions[:5] == [
        "a.py::wide",
        "b.py::other",
        "a.py::second",
        "a.py::wide",
        "b.py::other",
    ]
    first_half = "".join([test for test in ordered if test in wide][:6])
    assert all(value in first_half for value in ("[p", "[q", "[r", "[s", "int", "float", "half"))
    assert len(part("order").breadth_first(tests, 0.25)) == 3 + 1 + 1


def test_verdicts_hold_only_for_their_sources(part, tmp_path):
    module = part("journal")
    earlier = {"outdated": "passed", "mended": "failed", "stale": "passed"}
    recent = {"mended": "passed", "hung": "hung", "cut": "unfinished"}
    for fingerprint, verdicts in {"then": earlier, "now": recent}.items():
        journal = module.Journal(tmp_path / "journal", tmp_path / "progress", fingerprint)
        for case, state in verdicts.items():
            journal.write(module.Event("suite", "1", state, case))
    with journal.progress.open("a") as file:
        file.write('{"queue": "suite", "wor')
    cases = ["outdated", "stale", "mended", "cut", "new", "hung"]
    remaining = part("order").still_to_run(cases, journal.last_verdicts("suite"), "now")
    assert remaining == ["hung", "outdated", "cut", "stale", "new"]


def test_the_steps_name_tests_that_exist(part):
    steps = part("steps")
    assert all(any(ROOT.glob(f"test/*/test_{name}.py")) for name in steps.SANITIZED_TESTS)
    folders = {file.parent.name for file in ROOT.glob("test/*/test_*.py")}
    assert set(steps.TEST_FOLDERS) == folders - {"sim"}
