"""Something that a rewrite should have kept, and how to put it back."""

from dataclasses import dataclass

from ouroboros.syntax import source


@dataclass(frozen=True)
class Loss:
    complaint: str
    rows: range | None = None
    """The lines of the rewrite to replace, counted from 1. None if it cannot be mended."""
    text: str = ""

    def mended(self, after: str) -> str:
        assert self.rows is not None
        lines = source.lines_of(after)
        lines[self.rows.start - 1 : self.rows.stop - 1] = [self.text]
        return "".join(lines)
