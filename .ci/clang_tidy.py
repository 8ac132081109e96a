"""Runs clang-tidy on every C++ source, except those known to pass with the same inputs.

Known are those that passed on this machine, and those that are as in the commit that
.ci/clang_tidy_base names, where all passed. With FULL=1 none is.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILDS = [f"torch-{metadata.version('torch')}-{sys.implementation.cache_tag}", "sim"]
GCC_HEADERS = subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()
# The second has the versions of clang-tidy and of PyTorch.
SETTINGS = [ROOT / ".clang-tidy", ROOT / "requirements-dev.txt"]
PASSED = Path.home() / ".cache" / "torch_ext-clang-tidy"
BASE = ROOT / ".ci" / "clang_tidy_base"


def git(*arguments: str) -> list[str] | None:
    try:
        result = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True)
    except FileNotFoundError:
        return None
    return result.stdout.splitlines() if result.returncode == 0 else None


def files_as_in(commit: str) -> set[Path]:
    """None of them, in a tree that lacks git or the commit."""
    present = git("ls-tree", "-r", "--name-only", commit)
    changed = git("diff", "--name-only", "--no-renames", "--relative", commit, "--")
    if present is None or changed is None:
        return set()
    return {ROOT / name for name in set(present) - set(changed)}


def is_unity(source: Path) -> bool:
    """CMake writes such a file to include all sources of a folder."""
    return source.parent.name == "Unity"


@functools.cache
def inputs_of(source: Path) -> list[Path]:
    files = [source]
    for file in files:
        for name in re.findall(r'^\s*#\s*include "(.+)"', file.read_text(), re.MULTILINE):
            for folder in (file.parent, ROOT / "csrc", ROOT / "test/sim"):
                if (header := (folder / name).resolve()).exists() and header not in files:
                    files.append(header)
    # A unity file's own text has the checkout's path.
    return [*SETTINGS, *(file for file in files if not is_unity(file))]


def stamp_of(source: Path) -> Path:
    text = b"".join(file.read_bytes() for file in inputs_of(source))
    return PASSED / hashlib.sha256(text).hexdigest()


def passes(build: Path, source: Path) -> bool:
    stamp = stamp_of(source)
    # The commands are GCC's: the build has checked its warnings, and only it has an omp.h.
    flags = ["--extra-arg=-w", f"--extra-arg=-idirafter{GCC_HEADERS}"]
    if is_unity(source):
        flags.append("--checks=-bugprone-suspicious-include")
    program = Path(sys.executable).with_name("clang-tidy")
    result = subprocess.run([program, "-p", build, *flags, source], capture_output=True, text=True)
    if result.returncode == 0:
        stamp.touch()
    else:
        stamp.unlink(missing_ok=True)
        print(result.stdout, result.stderr, flush=True)
    return result.returncode == 0


def builds_of_sources() -> dict[Path, Path]:
    builds = {}
    for build in (ROOT / "build" / name for name in BUILDS):
        for entry in json.loads((build / "compile_commands.json").read_text()):
            source = Path(entry["file"]).resolve()
            if is_unity(source) or not source.is_relative_to(build.resolve()):
                builds[source] = build
    return builds


def move_base(sources: list[Path]) -> None:
    head = git("rev-parse", "HEAD")
    inputs = {file for source in sources for file in inputs_of(source)}
    if not head or not inputs <= files_as_in(head[0]):
        sys.exit("clang-tidy: commit the C++ sources before you move the base")
    BASE.write_text(f"{head[0]}\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--move-base", action="store_true", help="to HEAD, if all sources pass")
    options = parser.parse_args()
    PASSED.mkdir(parents=True, exist_ok=True)
    builds = builds_of_sources()
    as_in_base = files_as_in(BASE.read_text().strip())
    changed = [source for source in builds if not as_in_base.issuperset(inputs_of(source))]
    due = [source for source in changed if not stamp_of(source).exists()]
    if os.environ.get("FULL") == "1":
        due = list(builds)
    # The longest first, so that the cores finish together.
    due.sort(key=lambda source: -len(inputs_of(source)))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(passes, map(builds.get, due), due)).count(False)
    print(f"clang-tidy: {len(due)} of {len(builds)} sources checked, {failures} with findings")
    if failures:
        return 1
    if options.move_base:
        move_base(list(builds))
    elif changed:
        print(f"A new machine checks {len(changed)} of them, until `make lint-base` is committed.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
