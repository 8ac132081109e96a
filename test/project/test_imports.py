"""The package's modules import each other in one direction, also from inside functions."""

import ast
import graphlib
import importlib.util
from pathlib import Path

import pytest

PACKAGE = Path(importlib.util.find_spec("torch_ext").origin).parent

pytestmark = pytest.mark.target_independent


def imports_of(package):
    """For each module, the package's other modules that it names in an import statement."""
    files = {
        ".".join(file.relative_to(package.parent).with_suffix("").parts): file
        for file in [*package.rglob("*.py"), *package.rglob("*.pyi")]
    }
    files = {name.removesuffix(".__init__"): file for name, file in files.items()}

    def named(file):
        parent = ".".join(file.parent.relative_to(package.parent).parts)
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = importlib.util.resolve_name("." * node.level + (node.module or ""), parent)
                members = (f"{source}.{alias.name}" for alias in node.names)
                yield from (member if member in files else source for member in members)

    return {name: set(named(file)) & files.keys() for name, file in files.items()}


def test_no_modules_import_each_other():
    graphlib.TopologicalSorter(imports_of(PACKAGE)).prepare()


def test_a_circle_through_a_function_is_found(tmp_path):
    (tmp_path / "first.py").write_text("def late():\n    from . import second\n")
    (tmp_path / "second.py").write_text(f"from {tmp_path.name}.first import late\n")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(imports_of(tmp_path)).prepare()
