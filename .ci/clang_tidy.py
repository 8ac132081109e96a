"""Runs clang-tidy on every C++ source, except those that passed before with the same inputs."""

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
PASSED = Path.home() / ".cache" / "torch_ext-clang-tidy"


def with_own_headers(source: Path) -> list[Path]:
    files = [source]
    for file in files:
        for name in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
            for folder in (file.parent, ROOT / "csrc", ROOT / "test/sim"):
                if (folder / name).exists() and folder / name not in files:
                    files.append(folder / name)
    return files


def passes(build: Path, source: Path) -> bool:
    inputs = [ROOT / ".clang-tidy", ROOT / "requirements-dev.txt", *with_own_headers(source)]
    stamp = PASSED / hashlib.sha256(b"".join(file.read_bytes() for file in inputs)).hexdigest()
    if stamp.exists():
        return True
    # The commands are GCC's: the build has checked its warnings, and only it has an omp.h.
    flags = ["--extra-arg=-w", f"--extra-arg=-idirafter{GCC_HEADERS}"]
    command = [Path(sys.executable).with_name("clang-tidy"), "-p", build, *flags, source]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout, result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    builds = {}
    for build in (ROOT / "build" / name for name in BUILDS):
        for entry in json.loads((build / "compile_commands.json").read_text()):
            if not (source := Path(entry["file"])).is_relative_to(build):
                builds[source] = build
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(passes, builds.values(), builds)).count(False)
    print(f"clang-tidy: {len(builds)} sources, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
