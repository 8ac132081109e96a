"""The launches and the memory that a function takes. Its result lives until they are counted."""

import torch


def launches_of(function, *args):
    torch.ext.reset_stats()
    result = function(*args)
    launches = torch.ext.stats()["kernel_launches"]
    del result
    return launches


def peak_of(function, *args):
    torch.ext.reset_peak_memory_stats()
    before = torch.ext.memory_allocated()
    result = function(*args)
    peak = torch.ext.max_memory_allocated() - before
    del result
    return peak
