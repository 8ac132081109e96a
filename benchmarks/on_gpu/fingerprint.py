"""Tells whether an earlier call's verdicts still hold."""

import hashlib
import os

from on_gpu import ROOT

_SOURCES = {
    ".": ["CMakeLists.txt"],
    "csrc": ["**/*.*"],
    "torch_ext": ["**/*.py", "entries/*"],
    "test": ["**/*.py"],
}


def fingerprint(device: str) -> str:
    """Goes by the files' contents, as a copy of the tree has new times and may have no git."""
    settings = sorted(item for item in os.environ.items() if item[0].startswith("TORCH_EXT_"))
    digest = hashlib.sha256(repr((device, settings)).encode())
    for folder, patterns in _SOURCES.items():
        for file in sorted(file for each in patterns for file in (ROOT / folder).glob(each)):
            digest.update(os.fsencode(file.relative_to(ROOT)) + file.read_bytes())
    return digest.hexdigest()[:12]
