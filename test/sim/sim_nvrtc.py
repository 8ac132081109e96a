"""Compiles CUDA C++ with the real NVRTC, with the options that torch_ext uses."""

import ctypes
import functools
import os
import sys
from pathlib import Path


@functools.cache
def _nvrtc():
    folders = [Path(entry, "nvidia/cu13/lib") for entry in sys.path]
    folders.append(Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64"))
    for folder in folders:
        for builtins in folder.glob("libnvrtc-builtins.so.13.*"):
            ctypes.CDLL(str(builtins))  # NVRTC opens it by name, and may have no RPATH.
            return ctypes.CDLL(str(folder / "libnvrtc.so.13"))
    return ctypes.CDLL("libnvrtc.so.13")


def _read(program, what):
    size = ctypes.c_size_t()
    getattr(_nvrtc(), f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    getattr(_nvrtc(), f"nvrtcGet{what}")(program, buffer)
    return buffer.raw


def _compile(source, architecture, what):
    nvrtc = _nvrtc()
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"test.cu", 0, None, None)
    options = [b"--std=c++20", b"--fmad=false", b"--no-cache", f"-arch={architecture}".encode()]
    array = (ctypes.c_char_p * len(options))(*options)
    try:
        if nvrtc.nvrtcCompileProgram(program, len(options), array) != 0:
            raise RuntimeError(_read(program, "ProgramLog").decode())
        return _read(program, what)
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


@functools.cache
def to_ptx(source):
    return _compile(source, "compute_90", "PTX")


def to_cubin(source):
    return _compile(source, "sm_90", "CUBIN")
