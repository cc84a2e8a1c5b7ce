"""The shipped agents that improve between releases. A name with a version always plays the same."""

NEWEST = {"ppo": "ppo-v1", "expert": "expert-v1"}
SHIPPED_NETWORKS = ("ppo-v0", "ppo-v1")


def pinned(name: str) -> str:
    return NEWEST.get(name, name)
