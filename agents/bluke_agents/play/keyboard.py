"""Reading what the person types."""

import os
import select
import sys

from bluke_env import BlukeError

_SECONDS_BETWEEN_SIGNAL_CHECKS = 0.1


def read_line(prompt: str) -> str | None:
    """The next line without the space around it, or None once the input has ended."""
    if sys.stdin is None:
        return None
    read = _input_heeding_ctrl_c if os.name == "posix" and sys.stdin.isatty() else input
    try:
        return read(prompt).strip()
    except EOFError:
        return None
    except UnicodeDecodeError as error:
        raise BlukeError(f"what was typed is not {error.encoding} text") from None


def _input_heeding_ctrl_c(prompt: str) -> str:
    """`input` overlooks a Ctrl-C that comes just after its prompt until Enter is pressed."""
    print(prompt, end="", flush=True)
    while not any(select.select([sys.stdin], [], [], _SECONDS_BETWEEN_SIGNAL_CHECKS)):
        pass
    if not (line := sys.stdin.readline()):
        raise EOFError
    return line
