"""Agents for Bluke, and the means to train and compare them."""

import gymnasium

from bluke_agents.agent import Agent, AgentError
from bluke_agents.arena.best_response import exploitability
from bluke_agents.arena.evaluation import Evaluation, evaluate
from bluke_agents.outside import FunctionAgent, PolicyAgent
from bluke_agents.seating import batch_actions
from bluke_agents.specs import make_agent
from bluke_agents.text_agent import TextAgent
from bluke_env.kernel import RULES_VERSION

__all__ = [
    "Agent",
    "AgentError",
    "Evaluation",
    "FunctionAgent",
    "PolicyAgent",
    "TextAgent",
    "batch_actions",
    "evaluate",
    "exploitability",
    "make_agent",
]

# The environment checks its own input, and wrappers would hide `action_masks`.
gymnasium.register(
    f"Bluke-v{RULES_VERSION}",
    entry_point="bluke_agents.gym.single:BlukeGymEnv",
    vector_entry_point="bluke_agents.gym.vector:BlukeVectorEnv",
    order_enforce=False,
    disable_env_checker=True,
)
