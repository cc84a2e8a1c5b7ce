"""The network, its inputs and files, and the agents that play with it."""
