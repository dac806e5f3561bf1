"""Mirror: source to spec."""

from mirror.survey import survey, write_spec

__all__ = ["survey", "write_spec"]
