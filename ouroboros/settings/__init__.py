"""Settings: none is required, and an unknown one is an error."""

from ouroboros.settings.loader import load_settings
from ouroboros.settings.model import Settings

__all__ = ["Settings", "load_settings"]
