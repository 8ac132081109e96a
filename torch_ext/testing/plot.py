"""The error along a run, as SVG."""

import math
from collections.abc import Sequence
from html import escape

from torch_ext.testing.formats import number
from torch_ext.testing.record import Point

_WIDTH, _HEIGHT = 960, 320
_LEFT, _RIGHT, _TOP = 56, _WIDTH - 24, 14
# The logarithmic scale ends at _BOTTOM. Errors of 0 have a row below it.
_BOTTOM, _ZERO = 240, 270


def _ticks(last: int) -> range:
    unit = 10 ** max(0, math.floor(math.log10(last / 8)))
    step = next(unit * factor for factor in (1, 2, 5, 10) if last <= 8 * unit * factor)
    return range(0, last + 1, step)


def error_plot(points: Sequence[Point]) -> str:
    errors = [point.relative_error for point in points if 0 < point.relative_error < math.inf]
    lowest = max(-18, min(-8, math.floor(math.log10(min(errors, default=1)))))
    last = points[-1].step

    def x(step: int) -> float:
        return _LEFT + (_RIGHT - _LEFT) * step / last

    def y(error: float) -> float:
        if not error:
            return _ZERO
        return _TOP + (_BOTTOM - _TOP) * min(max(math.log10(error) / lowest, 0), 1)

    rows = {_ZERO: "exact", _TOP: "≥ 1"} | {y(10.0**n): f"1e{n}" for n in range(-2, lowest - 1, -2)}
    parts = [
        f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{level:.1f}" y2="{level:.1f}"/>'
        f'<text x="{_LEFT - 8}" y="{level + 4:.1f}" text-anchor="end">{label}</text>'
        for level, label in rows.items()
    ]
    labels = [(x(step), _ZERO + 22, f"{step:,}") for step in _ticks(last)]
    labels.append(((_LEFT + _RIGHT) / 2, _HEIGHT - 6, "operators, in the order they ran"))
    parts += [
        f'<text x="{a:.1f}" y="{b}" text-anchor="middle">{text}</text>' for a, b, text in labels
    ]
    # Mismatches come last, to be on top.
    for point in sorted(points, key=lambda point: point.is_mismatch):
        style = 'class="wrong" r="5"' if point.is_mismatch else 'r="2.5"'
        parts.append(
            f'<circle {style} cx="{x(point.step):.1f}" cy="{y(point.relative_error):.1f}"><title>'
            f"{point.step:,}: {escape(point.op)}, {number(point.relative_error)}</title></circle>"
        )
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Error along the run">\n'
        + "\n".join(parts)
        + "\n</svg>"
    )
