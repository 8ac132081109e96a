"""What lets the command report, whatever the checked program does to its process."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import NoReturn, TextIO


@contextlib.contextmanager
def own_copy(stream: TextIO) -> Iterator[TextIO]:
    """Goes on writing to the same place after the program has closed or redirected the stream."""
    try:
        descriptor = os.dup(stream.fileno())
    except OSError:  # It is in memory.
        yield stream
        return
    with open(descriptor, "w", 1, stream.encoding, "backslashreplace") as copy:
        yield copy


def flush_programs_output() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__):
        # The program may have closed it, or put anything in its place.
        with contextlib.suppress(Exception):
            stream.flush()  # type: ignore[union-attr]


@contextlib.contextmanager
def before_hard_exit(finish: Callable[[int], int]) -> Iterator[None]:
    """Makes `os._exit` call `finish`, which gets the status and gives the one to exit with."""
    hard_exit = os._exit

    def finish_and_exit(status: int) -> NoReturn:
        try:
            status = finish(status)
        finally:
            hard_exit(status)

    os._exit = finish_and_exit
    try:
        yield
    finally:
        os._exit = hard_exit
