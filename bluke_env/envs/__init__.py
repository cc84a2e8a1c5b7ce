"""The environments: thin layers over `Game` and `Tables`."""
