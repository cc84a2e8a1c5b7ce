"""How an agent can be beaten."""
