"""What the supervisor is told."""

from typing import NamedTuple

# Set for every supervised command. The kernel allows a process only one supervisor.
SUPERVISED = "OUROBOROS_SUPERVISED"
PROCESS_NAME = "supervisor"


class Orders(NamedTuple):
    parent: int
    """The process to end with."""
    landlock: bool
    """False if the command is bubblewrap, which sees to files and processes."""
    read: list[str]
    write: list[str]
    network: bool = False
    services: list[str] | None = None
    """The only ones that it may reach, each as `host:port`, a socket's path or `@name`."""
    record: str | None = None
    """A file to which each service that it reaches is added."""
    refusals: str | None = None
    """A file that grows whenever a sealed process is refused a service."""
    nested: bool = False
    """Whether an outer supervisor already keeps it inside a sandbox of ours."""
