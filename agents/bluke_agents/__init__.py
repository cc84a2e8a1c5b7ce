"""Agents for Bluke, and the means to train and compare them."""

from bluke_agents.agent import Agent, AgentError
from bluke_agents.arena.evaluation import Evaluation, evaluate
from bluke_agents.specs import make_agent

__all__ = ["Agent", "AgentError", "Evaluation", "evaluate", "make_agent"]
