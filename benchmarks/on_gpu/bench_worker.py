"""The worker that takes a benchmark's rows from a queue, and tells each when it is measured."""

import argparse
import collections
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import torch

from on_gpu.assignment import Assignment
from on_gpu.journal import State
from on_gpu.order import in_turns
from on_gpu.report import replace
from torch_ext.bench.harness.case import Case
from torch_ext.bench.harness.measure import Row
from torch_ext.bench.harness.peers import CUDA, EXT
from torch_ext.bench.harness.tables import processor, section
from torch_ext.bench.harness.team import Team
from torch_ext.bench.harness.text import parse_size
from torch_ext.bench.models import cases as model_cases
from torch_ext.bench.models import command as model_command
from torch_ext.bench.operators import session as operators
from torch_ext.bench.operators.cases import CASES, Kind

_ROUNDS = 7
# These tell the most about fusion. The other kinds follow.
_FIRST_KINDS = (Kind.WORKLOAD, Kind.CHAIN, Kind.STREAM)


def serve(
    assignment: Assignment,
    team: Team,
    cases: Sequence[Case],
    size: int,
    measure: Callable[[Case], Row],
    describe: Callable[[list[Row]], Iterable[str]],
) -> None:
    """The section shows the rows of earlier calls and of earlier workers too."""
    by_name = {f"{case.name}[{size}]" if size else case.name: case for case in cases}
    rows = {
        name: Row(by_name[name], size, **verdict.data)
        for name, verdict in assignment.journal.last_verdicts(assignment.queue).items()
        if name in by_name
        and verdict.fingerprint == assignment.journal.fingerprint
        and verdict.data
    }

    def show() -> None:
        measured = [rows[name] for name in by_name if name in rows]
        replace(assignment.section, "\n".join(describe(measured)))

    for name, why in team.unavailable.items():
        if assignment.claim(f"peer {name}"):
            assignment.tell(State.BROKEN, summary=f"the peer `{name}` could not run: {why}")
    show()
    for name in assignment.take(list(by_name)):
        row = rows[name] = measure(by_name[name])
        show()
        assignment.verdict(
            State.FAILED if EXT.name in row.failures else State.PASSED,
            name,
            summary=row.failures.get(EXT.name, ""),
            data={"seconds": row.seconds, "bytes_moved": row.bytes_moved, "failures": row.failures},
        )


def time_operators(assignment: Assignment, size: int) -> None:
    of_kind = collections.defaultdict[str, list[Case]](list, {kind: [] for kind in _FIRST_KINDS})
    for case in CASES:
        if not case.sizes or size in case.sizes:
            of_kind[case.kind].append(case)

    with Team(operators.WORKER, torch.get_num_threads(), _ROUNDS) as team:
        session = operators.Session(team)

        def measure(case: Case) -> Row:
            return session.measure(case, size, compile_all=True)

        def describe(rows: list[Row]) -> list[str]:
            report = session.report
            report.rows = sorted(rows, key=lambda row: CASES.index(row.case))
            row_of = {row.case: row for row in report.rows}
            timings = report.timings(size, list(row_of), row_of.__getitem__)
            return [*report.setup(), *timings, *report.conclusion()]

        serve(assignment, team, in_turns(of_kind.values()), size, measure, describe)


def time_models(assignment: Assignment) -> None:
    cases = [case for case in model_cases.CASES if not model_cases.needs_transformers(case)]
    with Team(model_command.WORKER, torch.get_num_threads(), _ROUNDS) as team:
        team.invite([CUDA])

        def measure(case: Case) -> Row:
            return team.measure(case, 0, team.peers)

        def describe(rows: list[Row]) -> list[str]:
            row_of = {row.case: row for row in rows}
            ran_on = processor(team.facts[EXT])
            timings = section("Models", team.peers, list(row_of), row_of.__getitem__, ran_on)
            return [*team.introductions(), *timings]

        serve(assignment, team, [model_cases.TOY, *cases], 0, measure, describe)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["operators", "models"])
    parser.add_argument("--size", type=parse_size)
    parser.add_argument("--assignment", type=Path, required=True)
    options = parser.parse_args()
    assignment = Assignment.load(options.assignment)
    if options.what == "models":
        time_models(assignment)
    else:
        time_operators(assignment, options.size)


if __name__ == "__main__":
    main()
