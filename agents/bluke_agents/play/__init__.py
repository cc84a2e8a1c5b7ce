"""People at the table: in a terminal, or in a browser."""
