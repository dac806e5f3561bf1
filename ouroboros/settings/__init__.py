"""Settings: none is required, and an unknown one is an error."""

from ouroboros.settings.model import Settings
from ouroboros.settings.reading import load_settings

__all__ = ["Settings", "load_settings"]
