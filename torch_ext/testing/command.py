"""`python -m torch_ext check`: runs a script or a TorchScript file under the check."""

import argparse
import functools
import os
import re
import runpy
import subprocess
import sys
import traceback
from pathlib import Path
from typing import TextIO

import torch

from torch_ext.testing.arguments import REPORT_FILE, parse
from torch_ext.testing.checker import check
from torch_ext.testing.endings import before_hard_exit, flush_programs_output, own_copy
from torch_ext.testing.formats import by_place
from torch_ext.testing.locations import is_users
from torch_ext.testing.report import Report
from torch_ext.testing.runs import torchscript_allowed

# For a program that raised. Python's own 1 would read as a mismatch.
_FAILED = 2
_NOTHING_CHECKED = 3


def _run_script(script: Path, args: list[str]) -> None:
    earlier = sys.argv, sys.path[:]
    sys.argv = [str(script), *args]
    sys.path.insert(0, str(script.resolve().parent))
    try:
        runpy.run_path(str(script.absolute()), run_name="__main__")
    finally:
        sys.argv, sys.path[:] = earlier


def _run_model(options: argparse.Namespace) -> None:
    with torchscript_allowed():
        model = torch.jit.load(options.file, map_location=options.device)
    with torch.no_grad():
        model(*(tensor.to(options.device) for tensor in options.inputs))


def _run(options: argparse.Namespace, errors: TextIO) -> int:
    """The program's exit status. Whatever ends it, what has been checked is still reported."""
    try:
        if options.inputs is None:
            _run_script(options.file, options.rest)
        else:
            _run_model(options)
    except SystemExit as exit:
        if exit.code is None or isinstance(exit.code, int):
            return exit.code or 0
        print(exit.code, file=errors)
        return _FAILED
    except (Exception, KeyboardInterrupt) as error:
        start = error.__traceback__
        while start and not is_users(start.tb_frame.f_code.co_filename):
            start = start.tb_next
        traceback.print_exception(type(error), error, start, file=errors)
        return _FAILED
    return 0


def _write_scripts(report: Report, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    scripts = []
    for first, *_ in by_place(report.mismatches):
        name = re.sub(r"\W+", "_", f"step_{first.step}_{first.op}")
        scripts.append(first.write_script(folder / f"{name}.py"))
    return scripts


def _finish(
    options: argparse.Namespace, report: Report, output: TextIO, process: int, status: int
) -> int:
    """Reports, and gives the command's status. A child that the program forked only ends."""
    if os.getpid() != process:
        return status
    flush_programs_output()
    lines = [str(report)]
    for path, write in ((options.json, report.write_json), (options.html, report.write_html)):
        try:
            if path and not REPORT_FILE.may_write(path):
                raise FileExistsError("the program has written a file of its own there")
            if path:
                write(path)
        except OSError as error:
            lines.append(f"Could not write {path}: {error}")
            status = status or _FAILED
    try:
        scripts = _write_scripts(report, options.scripts) if options.scripts else []
        lines += [f"Wrote {script}" for script in scripts]
    finally:
        print(*lines, sep="\n", file=output, flush=True)
    if not report.ok:
        return 1
    return status or (0 if report.checked else _NOTHING_CHECKED)


def main(argv: list[str]) -> int:
    options = parse(argv)
    if options.device.type not in ("ext", "cpu") and hasattr(torch, "ext"):
        # PyTorch has room for one accelerator, and this process has given it to "ext".
        command = [sys.executable, "-m", "torch_ext", "check", *argv]
        return subprocess.call(command, env=os.environ | {"TORCH_EXT_REGISTER": "0"})

    with own_copy(sys.stdout) as output, own_copy(sys.stderr) as errors:
        with check(options.device, rtol=options.rtol, atol=options.atol, progress=True) as report:
            finish = functools.partial(_finish, options, report, output, os.getpid())
            with before_hard_exit(finish):
                status = _run(options, errors)
        return finish(status)
