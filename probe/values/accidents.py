"""Telling an error that code raises on purpose from one that happens to it."""

from __future__ import annotations

import dis
import sys
import types

# When the interpreter raises these, the input was not one that the code was written for.
ACCIDENTS = (TypeError, AttributeError, IndexError, ArithmeticError, NameError, RecursionError)


def is_accident(error: BaseException) -> bool:
    """Whether the code failed on its input by accident, as opposed to refusing it."""
    unpacking = isinstance(error, ValueError) and "to unpack" in str(error.args)
    return (isinstance(error, ACCIDENTS) or unpacking) and not is_deliberate(error)


def is_deliberate(error: BaseException) -> bool:
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    if trace is None:
        return True
    module = trace.tb_frame.f_globals.get("__name__", "").split(".")[0]
    standard = module in getattr(sys, "stdlib_module_names", ())
    return not standard and opcode_at(trace.tb_frame.f_code, trace.tb_lasti) == "RAISE_VARARGS"


def opcode_at(code: types.CodeType, offset: int) -> str:
    return dis.opname[code.co_code[offset]] if offset >= 0 else ""
