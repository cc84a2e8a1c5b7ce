"""The rules of Bluke, compiled. Nothing here checks its input: `Game` and `Tables` do."""
