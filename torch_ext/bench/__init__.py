"""`python -m torch_ext bench`: times the device beside PyTorch's own backends."""

import importlib

__all__ = ["main"]

_SUBCOMMANDS = {
    "numpy": "numpy.command",
    "models": "models.command",
    "layers": "layers.command",
    "sweep": "sweep.command",
    "trace": "trace.command",
    "costs": "operators.costs",
}


def main(argv: list[str]) -> int:
    # Imported late, as every worker imports this package and needs none of them.
    if argv and argv[0] in _SUBCOMMANDS:
        module, argv = _SUBCOMMANDS[argv[0]], argv[1:]
    else:
        module = "operators.command"
    status: int = importlib.import_module(f"{__name__}.{module}").main(argv)
    return status
