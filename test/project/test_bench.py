"""Each subcommand of the benchmark runs, on tiny sizes. Nothing here depends on a time."""

import functools
import json
import re
import sys
from xml.etree import ElementTree

import pytest
import torch

from torch_ext import __main__ as cli
from torch_ext.bench.harness import tables
from torch_ext.bench.harness.case import Case
from torch_ext.bench.harness.measure import Row
from torch_ext.bench.harness.peers import CPU
from torch_ext.bench.models import checked, networks

pytestmark = [
    pytest.mark.target_independent,
    pytest.mark.skipif(torch.ext.target() != "host", reason="its peers are the host's"),
]


@pytest.fixture
def bench(monkeypatch, capsys):
    """Runs a command line that must succeed, and returns what it printed."""

    def run(arguments, *more):
        monkeypatch.setattr(
            sys, "argv", ["torch_ext", "bench", *arguments.split(), *map(str, more)]
        )
        status = cli.main()
        printed = capsys.readouterr()
        assert status == 0, printed
        return printed

    return run


def has_ratio(text, case):
    return re.search(rf"^\| {case} .*\dx", text, re.MULTILINE)


def test_operators(bench, tmp_path):
    results, chart = tmp_path / "results.json", tmp_path / "chart.svg"
    printed = bench(
        "--cases neg rand haversine --sizes 1K --peers cpu-tuned --rounds 1 --strict",
        *("--json", results, "--chart", chart),
    )
    rows = json.loads(results.read_text())["rows"]
    assert [row["case"]["name"] for row in rows] == ["neg", "rand", "haversine"]
    assert all(has_ratio(printed.out, row["case"]["name"]) for row in rows)
    assert "haversine" in ElementTree.parse(chart).getroot().itertext()


def test_numpy(bench):
    printed = bench(
        "numpy --cases hypot linear nonzero integers --size 1K --peers numpy --rounds 1"
    )
    assert all(has_ratio(printed.out, name) for name in ("hypot", "linear", "nonzero", "integers"))
    assert re.search(r"### All\s+- vs `numpy`: geometric mean", printed.out)


def test_models_with_a_peer_that_is_missing(bench, monkeypatch, tmp_path):
    (tmp_path / "openvino.py").write_text("raise ImportError('it is not installed')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    chart = tmp_path / "chart.svg"
    printed = bench("models --cases toy --peers cpu-tuned openvino --rounds 1 --chart", chart)
    assert has_ratio(printed.out, "toy")
    assert "toy" in ElementTree.parse(chart).getroot().itertext()
    assert "`openvino` could not run: ImportError: it is not installed" in printed.out
    assert re.search(rf"mean .* lowest .*, toy; on {re.escape(tables.cpu_name())}", printed.out)


def test_layers(bench):
    printed = bench("layers --cases avg_pool_last_grad photo --rounds 1")
    assert has_ratio(printed.out, "avg_pool_last_grad")
    assert has_ratio(printed.out, "photo")


def test_a_row_is_printed_before_the_next_is_measured(capsys):
    printed_before = []

    def measure(case):
        printed_before.append(capsys.readouterr().out)
        return Row(case, 1, seconds={"ext": 1, "cpu": 2})

    cases = [Case(name, "kind", "") for name in ("first", "second")]
    tables.print_lines(tables.section("Title", [CPU], cases, measure, "a processor"))
    _, before_second = printed_before
    assert has_ratio(before_second, "first")


def test_costs(bench):
    printed = bench("costs --parts memory --size 1K")
    assert re.findall(r"^\| (\w+) +\| [\d.]+ MiB", printed.out, re.MULTILINE) == ["ext", "cpu"]


def test_checked(bench, monkeypatch):
    tiny = functools.partial(networks.transformer, width=8, batch=1, size=2, layers=0)
    monkeypatch.setattr(checked, "NETWORKS", {"tiny": tiny})
    printed = bench("--checked --rounds 1")
    assert has_ratio(printed.out, "tiny inference")
    assert has_ratio(printed.out, "tiny training")


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        ("--cases nothing", "no case matches 'nothing'"),
        ("--sizes 3G", "3G"),
        ("--json /no/folder/file", "a folder that exists"),
        ("numpy --rounds 0", "must be at least 1"),
        ("models --cases nothing", "'nothing'"),
        ("costs --parts nothing", "'nothing'"),
    ],
)
def test_bad_arguments_are_named(bench, capsys, arguments, complaint):
    with pytest.raises(SystemExit):
        bench(arguments)
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--json", "--chart", "models --chart"])
def test_no_output_replaces_a_users_file(bench, capsys, tmp_path, option):
    (tmp_path / "train.py").write_text("import torch")
    with pytest.raises(SystemExit):
        bench(f"{option} {tmp_path / 'train.py'}")
    assert "so it is left alone" in capsys.readouterr().err
