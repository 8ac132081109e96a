"""A disc of stars under their own gravity, by the leapfrog method.

python examples/numpy_scripts/nbody.py

With `import numpy as np` it runs under NumPy.
"""

from typing import Any

import torch_ext.numpy as np

SOFTENING = 0.05


def make_disc(count: int) -> tuple[Any, Any, Any]:
    """Stars on a sunflower's spiral, in nearly circular orbits."""
    index = np.arange(count, dtype=np.float64)
    radius, angle = np.sqrt((index + 0.5) / count), index * np.pi * (3 - 5**0.5)
    x, y = radius * np.cos(angle), radius * np.sin(angle)
    positions = np.column_stack([x, y, 0.05 * np.sin(7 * angle)])
    velocities = np.cross([0, 0, 1.0], positions)
    masses = np.full(count, 1 / count, dtype=np.float32)
    return np.astype(positions, np.float32), np.astype(velocities, np.float32), masses


def accelerations(positions: Any, masses: Any) -> Any:
    dx, dy, dz = (axis - axis[:, np.newaxis] for axis in np.transpose(positions))
    squares = dx**2 + dy**2 + dz**2 + SOFTENING**2
    pull = masses / (squares * np.sqrt(squares))
    return np.stack([np.sum(pull * d, axis=1) for d in (dx, dy, dz)], axis=1)


def energies(positions: Any, velocities: Any, masses: Any) -> tuple[float, float]:
    kinetic = 0.5 * np.einsum("i,ij,ij", masses, velocities, velocities)
    squares = sum(np.subtract.outer(axis, axis) ** 2 for axis in np.transpose(positions))
    pairs = np.outer(masses, masses) / np.sqrt(squares + SOFTENING**2)
    return float(kinetic), -float(np.sum(np.triu(pairs, 1)))


def run(count: int = 2048, steps: int = 20, dt: float = 0.01) -> dict[str, float]:
    positions, velocities, masses = make_disc(count)
    before = sum(energies(positions, velocities, masses))
    acceleration = accelerations(positions, masses)
    for _ in range(steps):
        velocities += 0.5 * dt * acceleration
        positions += dt * velocities
        acceleration = accelerations(positions, masses)
        velocities += 0.5 * dt * acceleration
    kinetic, potential = energies(positions, velocities, masses)
    return {
        "energy at the start": before,
        "energy at the end": kinetic + potential,
        "kinetic energy": kinetic,
        "median radius": float(np.median(np.linalg.norm(positions, axis=1))),
    }


if __name__ == "__main__":
    for name, value in run().items():
        print(f"{name}: {value:.4f}")
