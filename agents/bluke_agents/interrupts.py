"""Ctrl-C, the SIGTERM with which a scheduler stops a job, and the SIGHUP of a terminal that closes."""

import _thread
import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from bluke_env.errors import BlukeError

PATIENCE_SECONDS = 5.0


def hang_up() -> list[int]:
    """SIGHUP, unless the system has none or `nohup` has asked that it be ignored."""
    if sys.platform == "win32" or signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        return []
    return [signal.SIGHUP]


@contextlib.contextmanager
def _handling(handler: Callable[[int, Any], None], *numbers: int) -> Iterator[None]:
    """Of those signals, SIGTERM and a hang-up."""
    terminals = list(filter(os.isatty, (1, 2)))

    def handle(number: int, frame: Any) -> None:
        # Writing to a terminal that has closed would fail, and spoil the saving.
        for closed in (each for each in terminals if not os.isatty(each)):
            os.dup2(os.open(os.devnull, os.O_WRONLY), closed)
        handler(number, frame)

    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (*numbers, signal.SIGTERM, *hang_up()):
                restore.callback(signal.signal, number, signal.signal(number, handle))
        yield


@contextlib.contextmanager
def sigterm_as_ctrl_c() -> Iterator[None]:
    """A SIGTERM or SIGHUP soon after another is ignored: launchers send two, and saving takes time."""
    deaf_until, report = 0.0, sys.unraisablehook

    def stop(number: int, frame: Any) -> None:
        nonlocal deaf_until
        if time.monotonic() >= deaf_until:
            deaf_until = time.monotonic() + PATIENCE_SECONDS
            raise KeyboardInterrupt

    def repeat_if_lost(unraisable: Any) -> None:
        """Python drops what a finalizer or a C callback raises, and Numba's compiler is full of both."""
        nonlocal deaf_until
        if unraisable.exc_type is KeyboardInterrupt:
            deaf_until = 0.0
            threading.Timer(0.05, _thread.interrupt_main, [signal.SIGTERM]).start()
        else:
            report(unraisable)

    sys.unraisablehook = repeat_if_lost
    try:
        with _handling(stop):
            yield
    finally:
        sys.unraisablehook = report


class Interrupts:
    """While `held`, signals are only noted, so that work stops where it can be saved."""

    _overdue_at: ClassVar[float | None] = None

    def __init__(self) -> None:
        self.came = self._is_welcome = False

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        try:
            with _handling(self._note, signal.SIGINT):
                yield
        finally:
            if self.came:
                Interrupts._overdue_at = None

    @contextlib.contextmanager
    def welcome(self) -> Iterator[None]:
        """For work that may be dropped: a signal, even an earlier one, raises `KeyboardInterrupt` at once."""
        try:
            self._is_welcome = True
            if self.came:
                raise KeyboardInterrupt
            yield
        finally:
            self._is_welcome = False

    @classmethod
    def give_up_if_overdue(cls) -> None:
        """For slow work on any thread, once a signal has been held too long."""
        if cls._overdue_at is not None and time.monotonic() > cls._overdue_at:
            raise KeyboardInterrupt

    def _note(self, number: int, frame: Any) -> None:
        if not self.came:
            self.came, Interrupts._overdue_at = True, time.monotonic() + PATIENCE_SECONDS
        if self._is_welcome:
            self._is_welcome = False
            raise KeyboardInterrupt


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Finish a short piece of work, and only then raise `KeyboardInterrupt` for a signal during it."""
    interrupts = Interrupts()
    with interrupts.held():
        yield
    if interrupts.came:
        raise KeyboardInterrupt


@contextlib.contextmanager
def keeping_partial(result: Callable[[], Any]) -> Iterator[None]:
    """Give a refusal, an agent's error or Ctrl-C what was finished before it, as `partial`."""
    try:
        yield
    except (BlukeError, KeyboardInterrupt) as stop:
        vars(stop)["partial"] = result()
        raise
