"""The command line: python -m torch_ext info | demo | check | warm | bench | coverage."""

import argparse
import importlib
import sys

COMMANDS = {
    "info": "print what a bug report needs, and why this target was chosen",
    "demo": "run the native operators and a TorchScript model, and compare them with CPU",
    "check": "run a script or TorchScript file, and name the first operator that differs from CPU",
    "warm": "compile the common CUDA kernels into the cache (warm --help lists the options)",
    "bench": "time the device beside PyTorch (bench --help lists the options)",
    "coverage": "measure which operators and dtypes are native (coverage --help lists the options)",
}
WITH_OPTIONS = ("warm", "bench", "coverage")


def main() -> int:
    if sys.argv[1:2] == ["check"]:
        # The arguments include the checked program's own, which no parser here may touch.
        return int(importlib.import_module("torch_ext.testing.command").main(sys.argv[2:]))
    parser = argparse.ArgumentParser(prog="python -m torch_ext")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in COMMANDS.items():
        commands.add_parser(
            name, help=purpose, description=purpose, add_help=name not in WITH_OPTIONS
        )
    arguments, rest = parser.parse_known_args()
    if rest and arguments.command not in WITH_OPTIONS:
        parser.error(f"{arguments.command} takes no arguments, but got: {' '.join(rest)}")
    command = importlib.import_module(f"torch_ext.{arguments.command}")
    status: int = command.main(rest) if arguments.command in WITH_OPTIONS else command.main()
    return status


if __name__ == "__main__":
    sys.exit(main())
