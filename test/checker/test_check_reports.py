"""Reports as text, JSON, a page and scripts, and the command that writes them."""

import html.parser
import json
import math
import os
import subprocess
import sys
import textwrap
import types

import forked
import planted
import pytest
import torch
from harness import DEVICE, cases, to_device
from inputs import sample
from processes import output_of, run_python

import torch_ext
from torch_ext.testing import checker, command, compare
from torch_ext.testing.difference import Tolerance
from torch_ext.testing.operators import Call, operator_of
from torch_ext.testing.report import Point, Trace
from torch_ext.testing.reproduction import InputStore, Reproduction

pytestmark = [
    pytest.mark.target_independent,
    pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated"),
]
MARKUP = "<img src=x onerror=alert(1)>&amp;'\"\n{x}"


@pytest.fixture
def report():
    """Of a program whose file has an awkward name."""
    source = "for _ in range(3): planted.drops_nan(x.sqrt())\ntorch.empty_like(x)"
    names = {"planted": planted, "torch": torch, "x": sample((4, 6)).to(DEVICE)}
    with torch_ext.check() as report:
        exec(compile(source, MARKUP, "exec"), names)
    return report


def test_text_names_a_loops_mismatch_once(report):
    text = str(report)
    assert text.startswith("ext against CPU: 3 mismatches, 6 checked, 1 not checked")
    assert text.count("| planted::drops_nan") == 1
    for part in ("x: float32 [4, 6], strides [6, 1]", "First NaN: aten::sqrt", "empty_like (1)"):
        assert part in text


def test_json_is_strict_and_whole(report, tmp_path):
    report.write_json(tmp_path / "report.json")
    data = json.loads((tmp_path / "report.json").read_text(), parse_constant=pytest.fail)
    assert data == report.to_dict()
    assert (data["ok"], len(data["mismatches"]), len(data["trace"])) == (False, 3, 6)
    first = data["mismatches"][0]
    assert (first["location"], first["cpu_value"], first["max_abs_error"]) == (
        f"{MARKUP}:1",
        "nan",
        "inf",
    )
    assert first["inputs"][0]["stride"] == [6, 1] and data["first_nonfinite"]["op"] == "aten::sqrt"


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_names_in_the_page_stay_text(report, tmp_path):
    report.device = report.mismatches[0].op = report.trace.points[0].op = MARKUP
    report.mismatches[0].subject = report.why_not_checked["aten::empty_like"] = MARKUP
    report.fallbacks[MARKUP] = 1
    report.write_html(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert not {"img", "script", "link"} & set(page.tags) and not {"src", "href"} & page.attributes
    assert f"{MARKUP} at {MARKUP}:1" in page.text
    assert page.tags.count("circle") == 6


def test_a_long_trace_keeps_its_peaks():
    trace = Trace()
    for step in range(1, 20_001):
        trace.add(Point(step, "op", {7: 1e-3, 9000: 1e-9}.get(step, 1e-7), step == 9000))
    assert Trace.MOST_POINTS // 2 <= len(trace.points) <= Trace.MOST_POINTS
    assert {7, 9000} < {point.step for point in trace.points}


def replayed(mismatch, folder):
    """The exit status and the report of the mismatch's script."""
    names = {"__file__": str(mismatch.write_script(folder / "again.py"))}
    with pytest.raises(SystemExit) as exit:
        exec((folder / "again.py").read_text(), names)
    return exit.value.code, names["report"]


@cases(
    "program",
    {
        "offset and gaps": lambda x: planted.ignores_strides(x[1:, 1:4]),
        "thin": lambda x: planted.one_element(x.new_ones(200, 300)[:, 5:8]),
        "changed input": planted.writes_input,
        "other arguments": lambda x: torch.ops.planted.scaled(x.fill_(1), 1e38 * 3, MARKUP),
        "infinite argument": lambda x: planted.drops_nan(x * math.inf - math.inf),
    },
)
def test_a_script_reproduces_its_mismatch(program, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    with torch_ext.check() as report:
        program(to_device(sample((4, 6))))
    status, again = replayed(report.mismatches[0], tmp_path)
    before, after = (x.to_dict()["mismatches"][0] for x in (report, again))
    assert status == 1
    for field in ("op", "inputs", "subject", "index", "device_value", "cpu_value"):
        assert after[field] == before[field]


def test_a_script_passes_once_the_fault_is_gone(tmp_path):
    x = sample((4, 6)).to(DEVICE)
    wrong = planted.Kernels({torch.ops.aten.add_.Tensor: lambda x, y, alpha: x})
    with wrong, torch_ext.check() as report:
        x[0].add_(x[1], alpha=-math.inf)
        x[2].add_(torch.tensor(2.0), alpha=3)
    for mismatch in report.mismatches:
        status, again = replayed(mismatch, tmp_path)
        assert (status, again.checked) == (0, 1)
    assert len(report.mismatches) == 2


def test_a_names_line_breaks_stay_in_the_scripts_comment(report, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    assert replayed(report.mismatches[0], tmp_path)[0] == 1


def test_a_comparison_has_no_script(tmp_path):
    with pytest.raises(ValueError, match=r"torch_ext\.check"):
        compare(planted.one_element, sample((4, 6))).mismatches[0].write_script(tmp_path / "x.py")


PROGRAM = """
    import sys, torch
    torch.library.define("own::half", "(Tensor x) -> Tensor")
    torch.library.impl("own::half", "default", lambda x: x / (2 if x.is_cpu else 3))
    print("arguments", __name__, sys.argv[1:])
    torch.ops.own.half(torch.ones(3, device="ext"))
    sys.exit(0)
"""


@pytest.mark.slow
def test_the_command_and_its_script_in_new_processes(tmp_path):
    program = tmp_path / "my program.py"
    program.write_text(textwrap.dedent(PROGRAM))
    arguments = ["check", "--scripts", str(tmp_path / "out"), str(program), "--device", "x", "-h"]
    process = run_python(f"""
        import runpy, sys
        assert "torch_ext.testing" not in sys.modules
        sys.argv[1:] = {arguments!r}
        runpy.run_module("torch_ext", run_name="__main__")
    """)
    assert process.returncode == 1
    assert "arguments __main__ ['--device', 'x', '-h']" in process.stdout, process.stderr
    assert f"own::half at {program}:6" in process.stdout

    (script,) = (tmp_path / "out").glob("*.py")
    process = run_python(f"import runpy; runpy.run_path({str(script)!r})", imports="")
    assert process.returncode == 1 and "1 mismatch" in process.stdout, process.stderr
    assert "arguments" not in process.stdout


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, where script.py holds the given code."""
    monkeypatch.chdir(tmp_path)

    def run(arguments, code=""):
        start = "import sys, torch, planted\nx = torch.ones(3, 3, device='ext')\n"
        (tmp_path / "script.py").write_text(start + code)
        try:
            status = command.main(arguments.split("|" if "|" in arguments else None))
        except SystemExit as exit:
            status = exit.code
        return status, "".join(capsys.readouterr())

    return run


@cases(
    "code, status, text",
    {
        "right": ("x.neg()", 0, "0 mismatches, 2 checked"),
        "wrong": ("planted.one_element(x)", 1, "| planted::one_element | script.py:3"),
        "own status": ("sys.exit(5)", 5, "0 mismatches"),
        "raises": ("1 / 0", 2, "ZeroDivisionError"),
        "wrong, then raises": ("planted.one_element(x); 1 / 0", 1, "1 mismatch,"),
    },
)
def test_exit_status(run, code, status, text):
    actual, output = run("script.py", code)
    assert actual == status and text in output


@cases(
    "arguments, passed_on",
    [
        ("--json r.json --html r.html script.py a --json b", ["a", "--json", "b"]),
        ("script.py a --json r.json -b --html=r.html", ["a", "-b"]),
        ("script.py --json r.json --html r.html -- --json b", ["--json", "b"]),
        ("--json r.json --html r.html script.py -- a", ["a"]),
    ],
)
def test_reports_are_written(run, tmp_path, arguments, passed_on):
    for _ in range(2):
        code = "import os; os.chdir('/'); print(sys.argv[1:]); planted.one_element(x)"
        assert str(passed_on) in run(arguments, code)[1]
        assert len(json.loads((tmp_path / "r.json").read_text())["mismatches"]) == 1
        assert "planted::one_element" in Page(tmp_path / "r.html").text
        os.chdir(tmp_path)


def test_a_scripts_own_json_file_is_not_overwritten(run, tmp_path):
    (tmp_path / "settings.json").write_text("{}")
    assert (
        "['--json', 'settings.json']"
        in run("script.py --json settings.json", "print(sys.argv[1:])  # --json")[1]
    )
    status, output = run("script.py --json settings.json")
    assert status == 2 and "exists and is no report" in output
    assert (tmp_path / "settings.json").read_text() == "{}"


@cases(
    "arguments, message",
    [
        ("--json train.py script.py", "train.py exists and is no report"),
        ("--html train.py script.py", "train.py exists and is no report"),
        ("--json train.py train.py", "train.py exists and is no report"),
        ("--scripts train.py script.py", "train.py is not a folder"),
        ("--scripts train.py/more script.py", "is not a folder"),
        ("--json empty.py empty.py", "is named twice"),
        ("--json r script.py --html ./r", "is named twice"),
    ],
)
def test_no_output_replaces_a_users_file(run, tmp_path, arguments, message):
    files = {"train.py": "# Run with python -m torch_ext check\n", "empty.py": ""}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    status, output = run(arguments)
    assert status == 2 and message in output
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_a_file_that_the_program_wrote_is_kept(run, tmp_path):
    code = "import pathlib; pathlib.Path('r.json').write_text('[0.9]')"
    status, output = run("--json r.json --html r.html script.py", code)
    assert status == 2 and "a file of its own" in output and "0 mismatches" in output
    assert (tmp_path / "r.json").read_text() == "[0.9]" and (tmp_path / "r.html").exists()


@cases(
    "ending",
    {
        "replaces stdout": "sys.stdout = io.StringIO()",
        "redirects stdout": "os.dup2(os.open(os.devnull, os.O_WRONLY), 1)",
        "closes both": "sys.stdout.close(); sys.stderr.close(); os.close(1); os.close(2); 1 / 0",
        "exits at once": "os._exit(0)",
        "forks": "os.wait() if os.fork() else os._exit(0)",
    },
)
def test_the_report_outlives_the_program(tmp_path, ending):
    (tmp_path / "script.py").write_text(
        "import io, os\n" + textwrap.dedent(PROGRAM).replace("sys.exit(0)", ending)
    )
    process = forked.run_python(f"""
        import os, sys
        from torch_ext.testing import command
        os.chdir({str(tmp_path)!r})
        os._exit(command.main(["--json", "r.json", "script.py"]))
    """)
    assert process.returncode == 1, process.stderr
    assert process.stdout.count("1 mismatch,") == 1
    assert len(json.loads((tmp_path / "r.json").read_text())["mismatches"]) == 1


class Saved(torch.nn.Module):
    def forward(self, x, counts):
        assert counts.dtype == torch.int64 and int(counts.min()) >= 5
        return torch.ops.planted.one_element(x + counts)


@cases(
    "inputs",
    ["4x6|6:int64:5..9", "(4, 6)|--atol|0.1|[6] : torch.Int64 : 5..6", "4 6:half|:long:7..8"],
)
def test_a_torchscript_file(run, tmp_path, inputs):
    torch.jit.script(Saved()).save(tmp_path / "model.pt")
    assert run(f"model.pt|{inputs}|--json|r.json")[0] == 1
    (mismatch,) = json.loads((tmp_path / "r.json").read_text())["mismatches"]
    assert (mismatch["op"], mismatch["inputs"][0]["shape"]) == ("planted::one_element", [4, 6])


@cases(
    "arguments, message",
    [
        ("missing.py", "there is no file missing.py"),
        ("--device gpu script.py", "Expected one of cpu, cuda"),
        ("--rtol -1 script.py", "rtol must be 0 or more"),
        ("--html nowhere/r.html script.py", "not a file in a folder that exists"),
        ("model.pt 4by6", "'4by6' is not an input such as"),
        ("model.pt 4:real", "real in '4:real' is not a dtype"),
        ("model.pt 4:int64:0.5..2", "is not of torch.int64 numbers"),
        ("model.pt 4:3..3", "is empty"),
        ("model.pt 4x6", "missing value for argument 'counts'"),
        ("weights.pt 4x6", "is not a TorchScript file"),
    ],
)
def test_bad_arguments_are_named(run, tmp_path, arguments, message):
    torch.jit.script(Saved()).save(tmp_path / "model.pt")
    torch.save({}, tmp_path / "weights.pt")
    status, output = run(arguments)
    assert status == 2 and message in output


def test_a_run_that_never_used_the_device_says_so(run):
    status, output = run("--device ext:1 script.py")
    assert status == 3 and "No operator ran on ext:1" in output
    assert run("--device ext:1 script.py", "sys.exit(5)")[0] == 5


def test_another_accelerator_gets_a_process_without_ours(run, monkeypatch):
    monkeypatch.setattr(subprocess, "call", lambda command, env: (command, env))
    (started, environment), _ = run("--device CUDA script.py")
    assert started[-3:] == ["--device", "CUDA", "script.py"]
    assert environment["TORCH_EXT_REGISTER"] == "0"


@pytest.mark.slow
def test_a_script_for_another_accelerator_registers_no_device(tmp_path):
    call = Call(operator_of(torch.ops.aten.neg.default), (x := torch.ones(1),), {})
    write = Reproduction(
        call, {id(x): x}, InputStore(), torch.device("cuda"), Tolerance(), None, []
    )
    write(types.SimpleNamespace(location=""), tmp_path / "again.py")
    start = (tmp_path / "again.py").read_text().partition("to_device =")[0]
    assert output_of(start + "print(hasattr(torch, 'ext'))", imports="") == "False"


def test_a_long_run_shows_progress(run, monkeypatch):
    assert " s] " not in run("script.py")[1]
    monkeypatch.setattr(checker, "_FIRST_PROGRESS_SECONDS", 1e-9)
    assert " s] ext against CPU: 0 mismatches" in run("script.py")[1]
