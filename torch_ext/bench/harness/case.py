"""One thing to measure, and how the command line picks such things."""

import argparse
import dataclasses
import fnmatch
from collections.abc import Sequence
from typing import Any


@dataclasses.dataclass(frozen=True)
class Case:
    """`expression` is what tells the worker about the work."""

    name: str
    kind: str
    expression: str
    # If any, it is measured only at these.
    sizes: tuple[int, ...] = ()


def add_cases_option(
    parser: argparse.ArgumentParser, cases: Sequence[Case], default: Sequence[Case], help: str
) -> None:
    """`--cases` takes names, patterns and kinds, and gives the cases in their own order."""

    def matching(text: str) -> list[Case]:
        pattern = text.lower()
        found = [
            each for each in cases if pattern == each.kind or fnmatch.fnmatch(each.name, pattern)
        ]
        if not found:
            names = ", ".join(case.name for case in cases)
            raise argparse.ArgumentTypeError(f"no case matches {text!r}; there are: {names}")
        return found

    class Unite(argparse.Action):
        def __call__(self, parser: Any, options: Any, matches: Any, flag: Any = None) -> None:
            options.cases = [case for case in cases if any(case in found for found in matches)]

    kinds = ", ".join(dict.fromkeys(case.kind for case in cases))
    parser.add_argument(
        "--cases",
        nargs="+",
        type=matching,
        action=Unite,
        default=default,
        metavar="CASE",
        help=f"kinds ({kinds}), patterns with *, or names{help}",
    )
