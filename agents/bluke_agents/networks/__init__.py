"""Networks: their bodies, heads, inputs and files."""
