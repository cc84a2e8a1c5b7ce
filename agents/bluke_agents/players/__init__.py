"""Whatever takes a seat: the interface, users' code, and the built-in agents."""
