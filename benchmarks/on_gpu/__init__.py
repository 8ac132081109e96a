"""The parts of gpu_check.py. Only the two kinds of worker may import PyTorch."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
