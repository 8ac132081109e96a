"""The arguments of `python -m torch_ext check`."""

import argparse
import re
import zipfile
from pathlib import Path

import torch

from torch_ext._outputs import OutputFile
from torch_ext.testing.copies import parse_device
from torch_ext.testing.difference import Tolerance, is_inexact
from torch_ext.testing.formats import SIGNATURE

REPORT_FILE = OutputFile(
    "report", rf'\{{\s*"format": "{SIGNATURE}"|<!DOCTYPE html>.*<title>{SIGNATURE}</title>'
)
_OUTPUTS = ("--json", "--html")
_INPUT = re.compile(r"[(\[]?(\d+(?:[x×,]\d+)*)?,?[)\]]?(?::(?:torch\.)?(\w+))?(?::(.+)\.\.(.+))?")  # noqa: RUF001
_EPILOG = """A TorchScript file's inputs are random. Each is SHAPE[:DTYPE][:LOW..HIGH], such as
1x3x224x224 or 8,16:int64:0..1000. The default is float32 from -1 to 1, and 0 or 1 for integers.
Arguments after a script are the script's, except --json and --html if the script's text does not
mention them; all after -- are. Exits with 1 on a mismatch, else with the program's status if
that is not 0, and else with 3 if nothing was checked."""


def _device(text: str) -> torch.device:
    try:
        return parse_device(text)
    except RuntimeError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _folder(text: str) -> Path:
    path = Path(text).expanduser().absolute()
    if any(x.exists() and not x.is_dir() for x in (path, *path.parents)):
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return path


def _make_input(text: str, generator: torch.Generator) -> torch.Tensor:
    parts = _INPUT.fullmatch("".join(re.sub(r"(?<=\d)\s+(?=\d)", ",", text).lower().split()))
    if not parts:
        raise ValueError(f"{text!r} is not an input such as 1x3x224x224 or 8,16:int64:0..1000")
    shape = [int(size) for size in re.findall(r"\d+", parts[1] or "")]
    dtype = getattr(torch, parts[2] or "float32", None)
    if not isinstance(dtype, torch.dtype):
        raise ValueError(f"{parts[2]} in {text!r} is not a dtype")
    number, default = (float, (-1, 1)) if is_inexact(dtype) else (int, (0, 2))
    try:
        low, high = map(number, parts.group(3, 4) if parts[3] else default)
    except ValueError:
        raise ValueError(f"the range in {text!r} is not of {dtype} numbers") from None
    if not low < high:
        raise ValueError(f"the range in {text!r} is empty: it ends before its upper bound")
    if not is_inexact(dtype):
        return torch.randint(int(low), int(high), shape, generator=generator).to(dtype)
    wide = torch.complex128 if dtype.is_complex else torch.float64
    return torch.empty(shape, dtype=wide).uniform_(low, high, generator=generator).to(dtype)


def _parser(rest: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m torch_ext check",
        usage="%(prog)s [options] (script.py [ARG ...] | model.pt INPUT ...)",
        description="Runs a program, and replays on CPU each operator that it runs on the device.",
        epilog=_EPILOG,
        allow_abbrev=False,
    )
    parser.add_argument("--device", type=_device, default="ext", help="default: ext")
    for name in ("--rtol", "--atol"):
        parser.add_argument(name, type=float, help="default: by dtype, and judged in float64")
    for name in _OUTPUTS:
        parser.add_argument(name, type=REPORT_FILE, metavar="FILE", help="write the whole report")
    parser.add_argument(
        "--scripts",
        type=_folder,
        metavar="FOLDER",
        help="write a script that reproduces the first mismatch of each operator and line",
    )
    parser.add_argument("file", type=Path, help="a Python script or a TorchScript file")
    parser.add_argument("rest", nargs=rest, default=[], help=argparse.SUPPRESS)
    return parser


def _take_outputs(options: argparse.Namespace, parser: argparse.ArgumentParser) -> None:
    """Moves --json and --html from the script's arguments to ours, where they cannot be its own."""
    end = options.rest.index("--") if "--" in options.rest else len(options.rest)
    late = argparse.ArgumentParser(
        parser.prog, parser.usage, add_help=False, allow_abbrev=False, exit_on_error=False
    )
    text = options.file.read_bytes()
    for flag in _OUTPUTS:
        if getattr(options, flag[2:]) is None and flag.encode() not in text:
            late.add_argument(flag, type=REPORT_FILE)
    try:
        _, others = late.parse_known_args(options.rest[:end], options)
    except argparse.ArgumentError as error:
        parser.error(f"{error} (If the option is the script's own, put it after --.)")
    options.rest = others + options.rest[end + 1 :]


def _refuse_shared_files(options: argparse.Namespace) -> None:
    named = [x.resolve() for x in (options.file, options.json, options.html) if x]
    for path in named:
        if named.count(path) > 1 and (path.is_file() or not path.exists()):
            raise ValueError(f"{path} is named twice, but each report needs a file of its own")


def parse(argv: list[str]) -> argparse.Namespace:
    """For a TorchScript file, `inputs` holds its tensors. For a script it is None."""
    parser = _parser(rest=argparse.REMAINDER)
    options = parser.parse_args(argv)
    if not options.file.is_file():
        parser.error(f"there is no file {options.file}")
    # argparse drops a -- that follows the file.
    if len(argv) > len(options.rest) + 1 and argv[-len(options.rest) - 1] == "--":
        options.rest.insert(0, "--")
    try:
        if zipfile.is_zipfile(options.file):
            with zipfile.ZipFile(options.file) as archive:
                if not any(name.endswith("/constants.pkl") for name in archive.namelist()):
                    raise ValueError(
                        f"{options.file} is not a TorchScript file, as torch.jit.save writes"
                    )
            options = _parser(rest="*").parse_intermixed_args(argv)
            generator = torch.Generator().manual_seed(0)
            options.inputs = [_make_input(text, generator) for text in options.rest]
        else:
            options.inputs = None
            _take_outputs(options, parser)
        _refuse_shared_files(options)
        Tolerance(options.rtol, options.atol)
    except ValueError as error:
        parser.error(str(error))
    return options
