"""The built-in algorithms. Each is the class in the file of its name."""
