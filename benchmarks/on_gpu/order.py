"""The order of cases in which a run that is cut short has told the most."""

import collections
import itertools
import math
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from on_gpu.journal import FAULTS, Event, State

T = TypeVar("T")


def in_turns(groups: Iterable[Sequence[T]]) -> list[T]:
    """The first of each group, then the second of each, and so on."""
    return [item for turn in itertools.zip_longest(*groups) for item in turn if item is not None]


def _novel_and_others(function: str, cases: list[str], share: float) -> tuple[list[str], list[str]]:
    """A case is novel if no earlier one has had one of its parameters' values."""
    seen: set[tuple[int, str]] = set()
    novel: list[str] = []
    others: list[str] = []
    for case in random.Random(function).sample(cases, len(cases)):
        values = set(enumerate(case.removeprefix(function).strip("[]").split("-")))
        (others if values <= seen else novel).append(case)
        seen |= values
    count = math.ceil(share * len(cases))
    return novel[:count], others[: max(count - len(novel), 0)]


def breadth_first(tests: Iterable[str], share: float = 1) -> list[str]:
    """Files take turns, then their functions, then the cases. Keeps a share of each function's."""
    cases_of = collections.defaultdict(list)
    for test in tests:
        cases_of[test.partition("[")[0]].append(test)
    functions_of = collections.defaultdict(list)
    for function in cases_of:
        functions_of[function.partition("::")[0]].append(function)
    parts = [
        _novel_and_others(function, cases_of[function], share)
        for function in in_turns(functions_of.values())
    ]
    return in_turns(novel for novel, _ in parts) + in_turns(others for _, others in parts)


def still_to_run(
    cases: Sequence[str], verdicts: Mapping[str, Event], fingerprint: str
) -> list[str]:
    """Failures first. Then new cases take turns with those that passed on other sources."""
    failed, new, outdated = [], [], []
    for case in cases:
        verdict = verdicts.get(case)
        # What made a test skip, such as a missing package, may have changed.
        if verdict is None or verdict.state == State.SKIPPED:
            new.append(case)
        elif verdict.state in FAULTS:
            failed.append(case)
        elif verdict.fingerprint != fingerprint:
            outdated.append(case)
    return failed + in_turns([outdated, new])
