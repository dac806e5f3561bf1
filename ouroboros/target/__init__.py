"""Our clone of the target, its environment, the sandbox, and running its suite."""

from ouroboros.target.target import Copy, Target, open_clone, open_target

__all__ = ["Copy", "Target", "open_clone", "open_target"]
