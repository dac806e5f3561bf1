"""A running service: its processes, the proxy before them, shadowing and the watch."""
