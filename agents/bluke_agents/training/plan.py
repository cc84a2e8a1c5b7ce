"""From what the user asked for to a run that is known to be able to start."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from bluke_agents.learning.weights import load_weights
from bluke_agents.training.config import TrainConfig
from bluke_agents.training.config_file import Settings, read_settings, resolve
from bluke_agents.training.run_folder import RunFolder, latest_run_path, new_run_path
from bluke_env import BlukeError

DEFAULT_PRESET = "quick"

_MAY_CHANGE_ON_RESUME = (
    "minutes",
    "updates",
    "device",
    "precision",
    "threads",
    "checkpoint_seconds",
    "final_deals",
)


@dataclass(frozen=True)
class Plan:
    config: TrainConfig
    folder: RunFolder
    file_settings: Settings  # what the config file said when the run began
    checkpoint: dict[str, Any] | None = None


def plan_new_run(config_name: str | None, flags: Settings, out: Path | None) -> Plan:
    config_name = config_name or DEFAULT_PRESET
    file_settings = read_settings(config_name)
    config = resolve("the command line", file_settings, flags)
    if config.init is not None:
        config = config.model_copy(update=asdict(load_weights(config.init).shape))
    return Plan(config, RunFolder(out or new_run_path(Path(config_name).stem)), file_settings)


def plan_resumed_run(config_name: str | None, flags: Settings, out: Path | None) -> Plan:
    """The run keeps its settings, so the command that began it, with --resume added, continues it."""
    folder = RunFolder(out or latest_run_path())
    checkpoint = folder.load_checkpoint()
    saved, file_settings = checkpoint["config"], checkpoint["file_settings"]
    named = read_settings(config_name) if config_name else {}
    edits = {key: value for key, value in named.items() if value != file_settings.get(key)}
    config = resolve("the command line", saved, edits, flags)
    for key, value in config.model_dump().items():
        if key not in _MAY_CHANGE_ON_RESUME and value != saved.get(key, value):
            raise BlukeError(
                f"cannot resume {folder.path} with {key} = {value!r}: the run has {saved[key]!r}. "
                f"To change it, start a new run with --init {folder.path}"
            )
    return Plan(config, folder, file_settings, checkpoint)
