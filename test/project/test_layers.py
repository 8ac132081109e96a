"""Includes go one way: between the layers, and between the folders of each."""

import re
from pathlib import Path

import pytest

SOURCES = Path(__file__).parents[2] / "csrc"
# A folder includes only itself and those before it.
FOLDERS = """
    math
    targets/support targets/ir targets/target.h targets/discrete.h
    targets/host/simd targets/host/jit targets/host/tiles targets/host/libraries
    targets/host/products targets/host/kernels targets/host
    targets/cuda/device targets/cuda/libraries targets/cuda/compile targets/cuda/kernels
    targets/cuda targets
    engine/memory engine/graph engine/formulas engine/passes engine/schedule
    runtime
    aten/support aten/elementwise aten/reductions aten/indexing aten/tensors aten/linalg aten/nn
    aten/sparse aten/dispatch
    python
""".split()


def folder_of(file):
    return file if file in FOLDERS else file.rpartition("/")[0]


def sources_in(folder):
    for file in (SOURCES / folder).rglob("*"):
        if file.suffix in (".h", ".cpp", ".cuh"):
            yield file.relative_to(SOURCES).as_posix(), file.read_text()


def includes_in(folder):
    for file, text in sources_in(folder):
        for header in re.findall(r'^#include (["<]\S+)', text, re.MULTILINE):
            yield file, header


def files_that_have(pattern, folder):
    return [file for file, text in sources_in(folder) if re.search(pattern, text)]


def test_every_folder_has_its_place():
    assert {folder_of(file) for file, _ in sources_in(".")} == set(FOLDERS)


def test_a_folder_includes_only_those_before_it():
    ours = [(file, header.strip('"')) for file, header in includes_in(".") if header[0] == '"']
    assert ours
    place = FOLDERS.index
    assert [pair for pair in ours if place(folder_of(pair[1])) > place(folder_of(pair[0]))] == []


@pytest.mark.parametrize("layer", ["engine", "runtime", "aten"])
def test_no_layer_knows_which_target_runs(layer):
    assert [file for file, header in includes_in(layer) if re.search("/(host|cuda)/", header)] == []


def test_the_targets_are_apart():
    assert [file for file, header in includes_in("targets/cuda") if "/host/" in header] == []


def test_operators_never_call_the_target():
    assert files_that_have(r"\btarget\(\)", "aten") == []


def test_operators_are_registered_by_define():
    # A fallthrough is no kernel.
    found = files_that_have(r"library\.impl\((?!.*makeFallthrough)", "aten")
    assert [file for file in found if not file.startswith(("aten/support", "aten/dispatch"))] == []


@pytest.mark.parametrize("folder", ["engine", "targets/cuda"])
def test_the_quick_layers_include_no_aten(folder):
    assert [file for file, header in includes_in(folder) if header.startswith("<ATen")] == []
