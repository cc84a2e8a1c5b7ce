"""A flag for each field of `TrainConfig`. Unset flags stay None, so they leave the config alone."""

import dataclasses
from typing import Annotated, Any, get_origin

import tyro
from pydantic.fields import FieldInfo

from bluke_agents.training.runs.config import TrainConfig
from bluke_agents.training.runs.config_file import Settings
from bluke_env import BlukeError

_PAIRS = {"opponents": "NAME=WEIGHT, as in self=0.8 past=0.2", "algorithm_options": "NAME=NUMBER"}


def _flag(name: str, field: FieldInfo) -> tuple[str, Any, Any]:
    # Values are only read here; the config checks them, in the same words as for a file.
    kind: Any
    if get_origin(field.annotation) is dict:
        kind, metavar = list[str], "NAME=NUMBER ..."
    elif get_origin(field.annotation) is list:
        kind, metavar = list[int], "INT ..."
    elif isinstance(field.default, str) or field.annotation == str | None:
        kind, metavar = str, "TEXT"
    else:
        kind, metavar = int | float, "NUMBER"
    hint = "" if field.default is None else f"(unless the config sets it: {field.default})"
    option = tyro.conf.arg(help=field.description, metavar=metavar, help_behavior_hint=hint)
    return name, Annotated[kind | None, option], None


_Flags = dataclasses.make_dataclass("Settings", [_flag(*item) for item in TrainConfig.model_fields.items()])
_Flags.__doc__ = "Each overrides the key of the same name in the config."
SettingFlags: Any = Annotated[_Flags, tyro.conf.OmitArgPrefixes]


def given_settings(flags: Any) -> Settings:
    settings = {name: value for name, value in vars(flags).items() if value is not None}
    for name in _PAIRS.keys() & settings.keys():
        settings[name] = dict(_pair(name, item) for item in settings[name])
    return settings


def _pair(setting: str, item: str) -> tuple[str, float]:
    name, _, weight = item.rpartition("=")
    try:
        return name, float(weight)
    except ValueError:
        raise BlukeError(f"--{setting.replace('_', '-')} takes {_PAIRS[setting]}, not {item!r}") from None
