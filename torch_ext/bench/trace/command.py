"""`python -m torch_ext bench trace`: counts what the CUDA target asks of a GPU."""

import argparse
import contextlib

from torch_ext._table import table
from torch_ext.bench.harness.case import add_cases_option
from torch_ext.bench.harness.process import PeerError
from torch_ext.bench.trace import report
from torch_ext.bench.trace.cases import CASES, OWN_CASES, Program
from torch_ext.bench.trace.tracer import Tracer, cold_start, has_simulator


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m torch_ext bench trace",
        description="Runs full-size programs in the simulator's dry mode, and prints a Markdown "
        "table of their launches, threads, longest serial loop, bytes moved, scratch, driver "
        "allocations and library calls. These are counts, and no GPU's timings. It needs the "
        "repository: start it with test/sim/run.",
    )
    add_cases_option(parser, CASES, OWN_CASES, " (default: all but the other commands' cases)")
    parser.add_argument("--program", metavar="CODE", help="counts this in place of the cases")
    parser.add_argument("--setup", metavar="CODE", default="", help="makes the program's inputs")
    parser.add_argument("--details", action="store_true", help="lists the kernels of each case")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--exact", action="store_true", help="runs every block; for small programs")
    mode.add_argument("--cold", action="store_true", help="times the real NVRTC, for an H100")
    options = parser.parse_args(argv)
    if options.program:
        options.cases = [Program("program", "", options.program, setup=options.setup)]
    elif options.setup:
        parser.error("--setup needs --program")
    if not has_simulator():
        parser.error("the CUDA driver is not the simulator: start this with test/sim/run")
    return options


def _measure(case: Program, tracer: Tracer | None) -> tuple[list[str], str]:
    if tracer is None:
        start = cold_start(case.setup, case.expression)
        return report.cold_summary(case.name, start), report.cold_details(start)
    trace = tracer.trace(case.setup, case.expression)
    name = f"{case.name} (reads back)" if trace.reads_back and not tracer.exact else case.name
    return report.summary(name, trace), report.details(trace)


def main(argv: list[str]) -> int:
    options = _parse(argv)
    rows = []
    with contextlib.ExitStack() as stack:
        tracer = None
        if not options.cold:
            tracer = stack.enter_context(contextlib.closing(Tracer(options.exact)))
        for case in options.cases:
            try:
                row, details = _measure(case, tracer)
            except PeerError as error:
                print(f"- {case.name} failed: {error}\n", flush=True)
                continue
            rows.append(row)
            if options.details:
                print(f"### {case.name}\n\n{details}\n", flush=True)
    print(table(report.COLD_SUMMARY if options.cold else report.SUMMARY, rows))
    return int(len(rows) < len(options.cases))
