"""The `ouroboros` command: arguments in, text or JSON out."""

import ouroboros.moved  # noqa: F401
