"""Which judge this is. A verdict is only as good as the code that reached it."""

import functools
import hashlib
from importlib.metadata import version

from ouroboros.packages import code_digest


@functools.cache
def fingerprint() -> str:
    parts = version("mutmut") + code_digest("crucible")
    return hashlib.sha256(parts.encode()).hexdigest()[:16]
