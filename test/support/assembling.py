"""The simulator takes PTX, so a sample of the kernels that tests load also goes through ptxas."""

import functools
import random
import re

from torch_ext import _C


@functools.cache
def sampler_for(seed, is_full):
    return Sampler(seed, is_full)


def assert_assembles(name, source):
    _, log = _C.compile_cuda(source, "sm_90")
    assert re.search(r"Used \d+ registers", log), f"ptxas did not take {name}: {log}"
    assert "warning" not in log, f"ptxas warns of {name}: {log}\n{source}"


class Sampler:
    """Takes a quarter of the kernels until it has had one of their kind, or all if it is full."""

    def __init__(self, seed, is_full):
        self.seed, self.is_full = seed, is_full
        self.seen = 0
        self.kinds = set()

    def check_new_kernels(self):
        for name, source in _C.loaded_kernels(self.seen):
            self.seen += 1
            kind = name.split("_")[1]
            is_drawn = random.Random(f"{self.seed}{source}").random() < 0.25
            if self.is_full or (is_drawn and kind not in self.kinds):
                self.kinds.add(kind)
                assert_assembles(name, source)
