"""The parts of a process's output that a report quotes."""

import re
from pathlib import Path

_LINES_AT_EACH_END = 20
_WIDTH = 240
_PYTESTS_FRAME = re.compile(r' *File ".*/(_pytest|pluggy)/.*", line \d+ in ')


def read_from(log: Path, offset: int = 0) -> str:
    with log.open("rb") as file:
        file.seek(offset)
        return file.read().decode(errors="replace")


def excerpt(text: str) -> str:
    """Both ends, as a crash's stack begins with its cause and a traceback ends with it."""
    lines = [line[:_WIDTH] for line in text.strip().splitlines() if not _PYTESTS_FRAME.match(line)]
    if len(lines) > 2 * _LINES_AT_EACH_END:
        lines[_LINES_AT_EACH_END:-_LINES_AT_EACH_END] = ["..."]
    return "\n".join(lines)


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:_WIDTH]


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][:_WIDTH]
