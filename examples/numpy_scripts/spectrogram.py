"""Follows a rising tone through noise, in a spectrogram.

python examples/numpy_scripts/spectrogram.py

With `import numpy as np` it runs under NumPy.
"""

from typing import Any

import torch_ext.numpy as np

SAMPLE_RATE, FRAME, HOP = 16_000, 512, 128
LOWEST, HIGHEST = 500.0, 6000.0


def make_sound(seconds: float) -> Any:
    time = np.arange(int(seconds * SAMPLE_RATE), dtype=np.float64) / SAMPLE_RATE
    turns = (LOWEST + (HIGHEST - LOWEST) * time / (2 * seconds)) * time
    tone = np.sin(2 * np.pi * np.astype(turns - np.floor(turns), np.float32))
    return tone + np.random.default_rng(0).standard_normal(len(time), dtype=np.float32)


def decibels(sound: Any) -> Any:
    """A row for each frame, and a column for each frequency."""
    padded = np.pad(sound, FRAME // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME)[::HOP]
    spectra = np.fft.rfft(frames * np.astype(np.hanning(FRAME), np.float32))
    return 10 * np.log10(spectra.real**2 + spectra.imag**2 + 1e-12)


def run(seconds: float = 240) -> dict[str, float]:
    levels = decibels(make_sound(seconds))
    pitches = np.fft.rfftfreq(FRAME, 1 / SAMPLE_RATE)[np.argmax(levels, axis=1)]
    times = np.arange(len(levels)) * HOP / SAMPLE_RATE
    slope, start = np.polyfit(times, pitches, 1)
    return {
        "first pitch in Hz": float(start),
        "last pitch in Hz": float(start + slope * seconds),
        "tone over noise in dB": float(np.mean(np.max(levels, axis=1)) - np.mean(levels)),
    }


if __name__ == "__main__":
    for name, value in run().items():
        print(f"{name}: {value:.1f}")
