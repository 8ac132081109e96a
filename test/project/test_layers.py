"""Includes follow the layers' one direction."""

import re
from pathlib import Path

import pytest

SOURCES = Path(__file__).parents[2] / "csrc"
LAYERS = ["math", "targets", "engine", "runtime", "aten", "python"]


def includes_in(layer):
    for file in (SOURCES / layer).rglob("*.*"):
        for header in re.findall(r'^#include (["<]\S+)', file.read_text(), re.MULTILINE):
            yield file.relative_to(SOURCES).as_posix(), header


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_includes_only_those_below_it(layer):
    below = tuple(f'"{name}/' for name in LAYERS[: LAYERS.index(layer) + 1])
    ours = [(file, header) for file, header in includes_in(layer) if header.startswith('"')]
    assert ours
    assert [(file, header) for file, header in ours if not header.startswith(below)] == []


@pytest.mark.parametrize("layer", ["engine", "runtime", "aten"])
def test_no_layer_knows_which_target_runs(layer):
    assert [file for file, header in includes_in(layer) if re.search("/(host|cuda)/", header)] == []


@pytest.mark.parametrize("folder", ["engine", "targets/cuda"])
def test_the_quick_layers_include_no_aten(folder):
    assert [file for file, header in includes_in(folder) if header.startswith("<ATen")] == []
