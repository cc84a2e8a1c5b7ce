"""From what the user asked for to a run that is known to be able to start."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bluke_agents.arena.exploitability import BEST_RESPONSE
from bluke_agents.networks.body import load_body_maker
from bluke_agents.networks.network import Network
from bluke_agents.networks.upgrade import upgraded
from bluke_agents.networks.weights import network_from, read_weights
from bluke_agents.training.runs.config import ALGORITHM_SETTINGS, TrainConfig
from bluke_agents.training.runs.config_file import Settings, presets, read_settings, resolve
from bluke_agents.training.runs.components import Parts
from bluke_agents.training.ranks import Ranks
from bluke_agents.training.runs.folder import RunFolder, latest_run_path, new_run_path
from bluke_env import BlukeError
from bluke_env.errors import suggestion

DEFAULT_PRESET = "quick"

_GIVEN = "the settings given"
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
    """Only rank 0 reads a run's files, so other machines need none of them."""

    config: TrainConfig
    parts: Parts
    folder: RunFolder
    file_settings: Settings  # what the config file said when the run began
    first: Network | None = None  # from `init`
    checkpoint: dict[str, Any] | None = None

    @property
    def ignored(self) -> dict[str, str]:
        """The keys that would have no effect on this run, each with the reason."""
        config, algorithm = self.config, self.parts.algorithm_named(self.config.algorithm)
        of_critic = () if algorithm.uses_critic else ("critic_width", "critic_playouts")
        unread = {*ALGORITHM_SETTINGS, *of_critic} - {*algorithm.settings}
        reasons = dict.fromkeys(sorted(unread), f"the algorithm {config.algorithm} would ignore it")
        if config.network is not None:
            reasons |= dict.fromkeys(("width", "depth"), f"the network {config.network} sets its own size")
        if config.rating_opponent == BEST_RESPONSE:
            reasons["rating_deals"] = f"a rating against {BEST_RESPONSE} covers every deal"
        return reasons


def plan_new_run(config_name: str | None, given: Settings, out: Path | None, ranks: Ranks) -> Plan:
    config_name, parts = config_name or DEFAULT_PRESET, Parts()
    given, file_settings = parts.take_from(given), ranks.share(partial(read_settings, config_name))
    algorithm = parts.algorithm_named(resolve(_GIVEN, file_settings, given).algorithm)
    config, first = resolve(_GIVEN, dict(algorithm.defaults), file_settings, given), None
    if config.init is not None:
        first = _first_network(config.init, file_settings | given, config, parts, ranks)
        config = config.model_copy(update=asdict(first.shape) | {"encoder": first.encoder.name})
    folder = RunFolder(ranks.share(lambda: out or new_run_path(Path(config_name).stem)))
    ranks.share(folder.check_unused)

    plan = Plan(config, parts, folder, file_settings, first)
    # A preset serves every network and algorithm.
    if config_name.lower() not in presets():
        _refuse_ignored(plan, config_name, file_settings)
    _refuse_ignored(plan, _GIVEN, given)
    return plan


def _first_network(init: str, chosen: Settings, config: TrainConfig, parts: Parts, ranks: Ranks) -> Network:
    """The weights decide the network, but for those of its newer parts that the user chose."""
    header, tensors = ranks.share(partial(read_weights, init))
    encoder = parts.encoder_named(config.encoder) if "encoder" in chosen else None
    newest_slots = encoder is not None and encoder.name == "slots" and parts.network is None
    newest_slots = newest_slots and header.get("encoder") in ("slots", "slots-v0")
    first = network_from(init, header, tensors, parts.network, None if newest_slots else encoder)
    asked = {key: getattr(config, key) for key in ("critic_playouts", "relative_bids") if key in chosen}
    if not (asked or newest_slots):
        return first
    return upgraded(first, load_body_maker(parts.network), newest_slots=newest_slots, **asked)


def plan_resumed_run(config_name: str | None, given: Settings, out: Path | None, ranks: Ranks) -> Plan:
    """The run keeps its settings, so the command that began it, with --resume added, continues it."""
    parts, folder = Parts(), RunFolder(ranks.share(lambda: out or latest_run_path()))
    given, checkpoint = parts.take_from(given), ranks.share(folder.load_checkpoint)
    saved, file_settings = TrainConfig().model_dump() | checkpoint["config"], checkpoint["file_settings"]
    named = ranks.share(partial(read_settings, config_name)) if config_name else {}
    edits = {key: value for key, value in named.items() if value != file_settings.get(key)}
    config = resolve(_GIVEN, saved, edits, given)
    for key, value in config.model_dump().items():
        if key not in _MAY_CHANGE_ON_RESUME and _essence(key, value) != _essence(key, saved[key]):
            raise BlukeError(
                f"cannot resume {folder.path} with {key} = {value!r}: the run has {saved[key]!r}. "
                f"To change it, start a new run with --init {folder.path}"
            )
    return Plan(config, parts, folder, file_settings, checkpoint=checkpoint)


def plan_new_or_resumed_run(config_name: str | None, given: Settings, out: Path | None, ranks: Ranks) -> Plan:
    if out is None:
        raise BlukeError("--auto-resume needs --out, the folder in which to look for the run")
    has_begun = ranks.share(RunFolder(out).checkpoint.exists)
    return (plan_resumed_run if has_begun else plan_new_run)(config_name, given, out, ranks)


def _essence(key: str, value: Any) -> Any:
    """Code may move between modules, as from a script to a library."""
    return value.rpartition(":")[2] if key in ("network", "algorithm") and value else value


def _refuse_ignored(plan: Plan, source: str, settings: Settings) -> None:
    for key, reason in plan.ignored.items():
        if key in settings:
            raise BlukeError(f"{source}: leave out {key}, since {reason}")
    known = plan.parts.algorithm_named(plan.config.algorithm).options
    for name in settings.get("algorithm_options", {}):
        if name not in known:
            raise BlukeError(
                f"{source}: the algorithm {plan.config.algorithm} has no option {name!r}"
                f"{suggestion(name, known) or '; it has ' + (', '.join(known) or 'none')}"
            )
