"""Flags that several commands share, and the parser settings that all do."""

from collections.abc import Callable, Sequence
from dataclasses import Field, asdict, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tyro

from bluke_env import BlukeError, Rules
from bluke_env.errors import shown
from bluke_env.files import user_path

Result = TypeVar("Result")


def _flag(option: Field[Any]) -> tuple[str, Any, Any]:
    is_list = option.type == Sequence[int]
    hint = "(default: 13 down to 1 and back)" if is_list else None
    about = tyro.conf.arg(help=option.metadata["doc"], help_behavior_hint=hint)
    return option.name, Annotated[tuple[int, ...] if is_list else option.type, about], option.default


def _for_players(flags: Any, players: int) -> Rules:
    return Rules(num_players=players, **asdict(flags))


# Each command has a --players of its own.
RuleOptions: Any = make_dataclass(
    "RuleOptions",
    [_flag(option) for option in fields(Rules) if option.name != "num_players"],
    namespace={"for_players": _for_players, "__doc__": "The rule options."},
    frozen=True,
)
RuleFlags: Any = Annotated[RuleOptions, tyro.conf.OmitArgPrefixes]
STANDARD_RULES = RuleOptions()


_READERS = tyro.constructors.ConstructorRegistry()


@_READERS.primitive_rule
def _paths(
    wanted: tyro.constructors.PrimitiveTypeInfo,
) -> tyro.constructors.PrimitiveConstructorSpec[Path] | None:
    """Shells leave the `~` in `--out=~/run`."""
    if wanted.type is not Path:
        return None
    return tyro.constructors.PrimitiveConstructorSpec(
        nargs=1,
        metavar="PATH",
        instance_from_str=lambda words: user_path(words[0]),
        is_instance=lambda value: isinstance(value, Path),
        str_from_instance=lambda path: [str(path)],
    )


def parse(function: Callable[..., Result], command: str, arguments: Sequence[str]) -> Result:
    """Call `function` with its parameters taken from the command line."""
    may_echo = "".join(arguments).isprintable()  # tyro's errors quote the arguments as they are
    try:
        return tyro.cli(
            function, prog=f"bluke {command}", args=arguments, registry=_READERS, console_outputs=may_echo
        )
    except SystemExit:
        if may_echo:
            raise
        raise BlukeError(
            f"cannot read the arguments {shown(arguments)}: see bluke {command} --help"
        ) from None
