"""How an agent can be beaten, and where it loses points."""
