"""What the stages share."""

import ouroboros.moved  # noqa: F401
