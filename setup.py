"""Builds the C++ with CMake, against the PyTorch that will import it."""

import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
NO_TORCH = """torch_ext must be built against the PyTorch that will import it. Run:
    pip install torch setuptools cmake ninja
    pip install --no-build-isolation ."""


def find_tool(name: str) -> str | None:
    """Looks beside this Python too, since its environment need not be activated."""
    folders = [sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)]
    return shutil.which(name, path=os.pathsep.join(folders))


class CMakeBuild(build_ext):
    def run(self) -> None:
        torch = importlib.util.find_spec("torch")
        if torch is None or torch.origin is None:
            sys.exit(NO_TORCH)
        cmake = find_tool("cmake")
        if cmake is None:
            sys.exit("torch_ext is built with CMake. Run: pip install cmake ninja")
        version = metadata.version("torch")
        build = ROOT / "build" / f"torch-{version}-{sys.implementation.cache_tag}"
        package = Path(self.get_ext_fullpath("torch_ext._C")).resolve().parent

        options = [
            "-DCMAKE_BUILD_TYPE=Release",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-DTORCH_ROOT={Path(torch.origin).parent}",
            f"-DEXT_WERROR={os.environ.get('EXT_WERROR', 'OFF')}",
        ]
        if ninja := find_tool("ninja"):
            options += ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}"]
        jobs = os.environ.get("MAX_JOBS", str(len(os.sched_getaffinity(0))))
        subprocess.run([cmake, "-S", ROOT, "-B", build, *options], check=True)
        subprocess.run([cmake, "--build", build, "--parallel", jobs], check=True)
        subprocess.run([cmake, "--install", build, "--prefix", package], check=True)
        (package / "lib" / "torch_version.txt").write_text(version)


setup(ext_modules=[Extension("torch_ext._C", sources=[])], cmdclass={"build_ext": CMakeBuild})
