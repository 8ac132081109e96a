"""Chooses test cases by a seed and by one of the tables in plans.py."""

import collections
import dataclasses
import math
import random


@dataclasses.dataclass(frozen=True)
class Share:
    """This share of a test function's cases, rounded up, for this share of the functions."""

    cases: float
    functions: float = 1

    def of(self, cases, seed):
        generator = random.Random(seed)
        chosen = generator.sample(cases, math.ceil(self.cases * len(cases)))
        return chosen if generator.random() < self.functions else []


def sampled(items, share_of, seed):
    """Keeps the order. An item whose share is None is left out."""
    groups = collections.defaultdict(list)
    for item in items:
        if share := share_of(item):
            groups[item.nodeid.partition("[")[0], share].append(item)
    chosen = set()
    for (function, share), cases in groups.items():
        # Seeded by name, so that a new test leaves the other samples alone.
        chosen.update(share.of(cases, f"{seed} {function}"))
    return [item for item in items if item in chosen]


def share_in(plan, folder, markers):
    return next(share for key, share in plan.items() if key in ("*", f"{folder}/", *markers))


def may_take(plan, folder, source):
    """Whether a file is worth importing, which for some takes many seconds."""
    for key, share in plan.items():
        if key in ("*", f"{folder}/"):
            return share is not None
        if share and f"mark.{key}" in source:
            return True
    return False
