"""How a new process comes to know an operator, and the kernels that a program has given it."""

import ast
import re
import sys
from pathlib import Path

import torch
from torch._library.custom_ops import OPDEFS

from torch_ext.testing.locations import is_users

_REGISTERS = re.compile(r"\b(Library|custom_op|define|impl|register_kernel)\(")


def _registering_modules(op: str) -> dict[Path, str]:
    """The files and names of the loaded modules, PyTorch's aside, that register the operator."""
    known = set(re.findall(r"registered at (.*?\.py):\d+", torch._C._dispatch_dump(op)))
    if op in OPDEFS:
        known.add(OPDEFS[op]._init_fn.__code__.co_filename)
    # For torch.library's functions, the dispatcher only knows a line in torch.library.
    by_name = re.compile(rf"{_REGISTERS.pattern}\s*[\"']{re.escape(op)}[\"']".encode())
    modules: dict[Path, str] = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not (isinstance(file, str) and file.endswith(".py") and is_users(file)):
            continue
        path = Path(file).resolve()
        if path.is_file() and (file in known or by_name.search(path.read_bytes())):
            modules.setdefault(path, name)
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
