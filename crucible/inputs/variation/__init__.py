"""Making new inputs from recorded ones, from type hints and from the code itself."""
