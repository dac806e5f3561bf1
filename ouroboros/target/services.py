"""The services that the base's suite uses, which are all that any other version may reach.

`network = true` is set for one database, and opens every other service too. So the base's suite is
run once with all that settings grant, while the supervisor lists what it connects to.
"""

import logging
import os
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

from ouroboros.records import Version
from ouroboros.target import sandbox
from ouroboros.target.suite import run_suite
from ouroboros.target.target import Target

log = logging.getLogger(__name__)

# Not kept on disk, since a host's address may change from one day to the next.
_known: dict[tuple[Path, str, str], frozenset[str]] = {}
_finding = threading.Lock()


def services_of(target: Target) -> frozenset[str] | None:
    """None if there is nothing to narrow: no grant leads to a service, or nothing is confined."""
    granted = target.settings.sandbox
    if not (target.confined and (granted.network or granted.read)):
        return None
    key = (target.repo, target.base, granted.model_dump_json())
    with _finding:
        if key not in _known:
            _known[key] = _find(target)
        return _known[key]


def _find(target: Target) -> frozenset[str]:
    log.info("Running the base's suite to see which services it uses")
    with target.copy(Version(base=target.base)) as copy, tempfile.NamedTemporaryFile() as record:
        profile = replace(copy.granted_profile(trusted=True), record=Path(record.name))
        run_suite(copy, profile=profile)
        sandbox.require_open()  # a run that a stop cut off has not shown them all
        return frozenset(os.fsdecode(record.read()).split("\0")[:-1])
