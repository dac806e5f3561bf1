"""Mirror: source to spec. It reads the target and never imports it."""

from mirror.documents import write_spec
from mirror.linker import survey

__all__ = ["survey", "write_spec"]
