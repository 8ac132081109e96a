"""How a new process comes to know an operator, and the kernels that a program has given it."""

import ast
import functools
import re
import sys
from pathlib import Path

import torch
from torch._library.custom_ops import OPDEFS

from torch_ext.testing.locations import is_users

_REGISTERS = re.compile(r"\b(Library|custom_op|define|impl|register_kernel)\(")
_REGISTERS_BY_NAME = re.compile(_REGISTERS.pattern.encode() + rb"""\s*["']([\w:.]+)["']""")


@functools.cache
def _names_registered_in(file: str) -> set[str]:
    """For torch.library's functions, the dispatcher only knows a line in torch.library."""
    text = Path(file).read_bytes() if Path(file).is_file() else b""
    found = _REGISTERS_BY_NAME.findall(text) if b"torch" in text else []
    return {name.decode() for _, name in found}


def _registering_modules(op: str) -> dict[Path, str]:
    """The files and names of the loaded modules, PyTorch's aside, that register the operator."""
    known = set(re.findall(r"registered at (.*?\.py):\d+", torch._C._dispatch_dump(op)))
    if op in OPDEFS:
        known.add(OPDEFS[op]._init_fn.__code__.co_filename)
    modules: dict[Path, str] = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        is_source = isinstance(file, str) and file.endswith(".py") and is_users(file)
        if file and is_source and (file in known or op in _names_registered_in(file)):
            modules.setdefault(Path(file).resolve(), name)
    return modules


def _end_of_registrations(script: Path) -> int:
    statements = ast.parse(script.read_bytes()).body
    ends = [x.end_lineno or 0 for x in statements if _REGISTERS.search(ast.unparse(x))]
    return max(ends, default=0)


def registering_lines(op: str) -> list[str]:
    lines = [f"torch.ops.load_library({path!r})" for path in sorted(torch.ops.loaded_libraries)]
    for path, name in _registering_modules(op).items():
        depth = name.count(".") + (path.name == "__init__.py")
        lines.append(f"sys.path.insert(0, {str(path.parents[depth])!r})")
        if name != "__main__":
            lines.append(f"importlib.import_module({name!r})")
            continue
        lines += [
            "# Runs the program only as far as it registers operators.",
            f"program = {{'__name__': '__main__', '__file__': {str(path)!r}}}",
            "lines = Path(program['__file__']).read_bytes().splitlines(keepends=True)",
            f"exec(compile(b''.join(lines[:{_end_of_registrations(path)}]), "
            "program['__file__'], 'exec'), program)",
        ]
    return lines
