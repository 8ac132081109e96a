"""Builds the C++ with CMake, against the PyTorch that will import it."""

import dataclasses
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.dist_info import dist_info

ROOT = Path(__file__).resolve().parent
SUPPORTED_RELEASES = ("2.11", "2.12", "2.13", "2.14")
ANY_TORCH = "torch>=2.11,<2.15"
HOW_TO_INSTALL = f"""torch_ext is built against the PyTorch that will import it. Run:
    pip install "{ANY_TORCH}" "setuptools>=70.1" cmake ninja
    pip install --no-build-isolation .
Instead of the dot, give the archive or the URL if you install from one."""
LOCATE_TORCH = """
from importlib import metadata, util
print(util.find_spec("torch").origin, metadata.version("torch"), sep="\\n")
"""


@dataclasses.dataclass
class Torch:
    folder: Path
    version: str
    is_hidden: bool

    @property
    def release(self) -> str:
        return ".".join(self.version.split(".")[:2])


def find_torch() -> Torch | None:
    """pip hides the environment's packages from a build by variables, which -E ignores."""
    for flags in ([], ["-E"]):
        command = [sys.executable, "-P", *flags, "-c", LOCATE_TORCH]
        answer = subprocess.run(command, capture_output=True, text=True)
        if answer.returncode == 0:
            origin, version = answer.stdout.splitlines()[-2:]
            return Torch(Path(origin).parent, version, is_hidden=bool(flags))
    return None


TORCH = find_torch()


def supported_torch() -> Torch:
    if TORCH is None:
        sys.exit(f"{sys.executable} finds no PyTorch. {HOW_TO_INSTALL}")
    if TORCH.release not in SUPPORTED_RELEASES:
        sys.exit(f"PyTorch {TORCH.version} is not supported. {HOW_TO_INSTALL}")
    return TORCH


def find_tool(name: str) -> str | None:
    """Looks beside this Python too, since its environment need not be activated."""
    folders = [sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)]
    # A script of a hidden environment cannot import its package. pip has put its own on PATH.
    is_hidden = supported_torch().is_hidden
    return shutil.which(name, path=os.pathsep.join(folders[1:] if is_hidden else folders))


class CheckedDistInfo(dist_info):
    def run(self) -> None:
        """Stops before pip has downloaded a PyTorch that this build would not see."""
        supported_torch()
        super().run()


class CMakeBuild(build_ext):
    def run(self) -> None:
        torch = supported_torch()
        cmake = find_tool("cmake")
        if cmake is None:
            sys.exit("torch_ext is built with CMake. Run: pip install cmake ninja")
        sanitizers = os.environ.get("EXT_SANITIZE", "")
        name = f"torch-{torch.version}-{sys.implementation.cache_tag}"
        build = ROOT / "build" / "-".join(filter(None, [name, *sanitizers.split(",")]))
        package = Path(self.get_ext_fullpath("torch_ext._C")).resolve().parent

        options = [
            "-DCMAKE_BUILD_TYPE=Release",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-DTORCH_ROOT={torch.folder}",
            f"-DEXT_WERROR={os.environ.get('EXT_WERROR', 'OFF')}",
            f"-DEXT_SANITIZE={sanitizers}",
        ]
        if ninja := find_tool("ninja"):
            options += ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}"]
        jobs = os.environ.get("MAX_JOBS", str(len(os.sched_getaffinity(0))))
        subprocess.run([cmake, "-S", ROOT, "-B", build, *options], check=True)
        subprocess.run([cmake, "--build", build, "--parallel", jobs], check=True)
        subprocess.run([cmake, "--install", build, "--prefix", package], check=True)
        (package / "lib" / "torch_version.txt").write_text(torch.version)


setup(
    ext_modules=[Extension("torch_ext._C", sources=[])],
    cmdclass={"build_ext": CMakeBuild, "dist_info": CheckedDistInfo},
    # A wheel works only with the release that it was built against.
    install_requires=[
        f"torch=={TORCH.release}.*" if TORCH else ANY_TORCH,
        "numpy",
        "llvmlite>=0.45,<0.51",
    ],
)
