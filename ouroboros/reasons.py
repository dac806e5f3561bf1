"""Why the Crucible reached a verdict. The codes are public, and never change."""

from enum import StrEnum
from typing import Self


class Reason(StrEnum):
    """Its value is the code. Its sentence may have gaps, for the facts of one case."""

    sentence: str

    def __new__(cls, code: str, sentence: str) -> Self:
        member = str.__new__(cls, code)
        member._value_, member.sentence = code, sentence
        return member

    AGREED = "agreed", "Both versions agreed on {calls} calls{mutants}."
    PROVED = "proved", "Both versions were proved to perform the same operations in the same order."
    UNREACHED = "unreached", "Some changed lines or branches never ran: they need a test."
    PROVER_FAULT = (
        "prover-fault",
        "The versions differ in {aspect}, although they were proved alike.",
    )
    OUT_OF_TIME = "out-of-time", "Time ran out before it was judged."
