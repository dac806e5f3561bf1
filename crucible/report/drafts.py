"""A start on the calls that would settle an open finding, for a person or an agent to complete."""

from collections.abc import Sequence

from crucible.change.code import Definition
from crucible.compare.trials import Trial
from crucible.inputs.subjects import Subject

# These make an object from its private state, which an offered call may not do.
PRIVATE_MAKERS = ("restore(", "blank(", "rebuilt(")


def example_call(entry: Definition, reaching: Sequence[Trial]) -> str:
    """The shortest known public call, or else the outline of a call to `entry`."""
    for trial in sorted(reaching, key=lambda each: (each.case.varied, each.script.size)):
        text = "\n".join((*trial.script.imports, str(trial.script)))
        if not trial.subject.private and not any(maker in text for maker in PRIVATE_MAKERS):
            return text
    classes, subject = entry.function.classes, Subject(entry)
    required = (each.name for each in subject.parameters.values() if each.required)
    holder = f"{'.'.join(classes)}(...)." if classes else ""
    call = f"{holder}{entry.node.name}({', '.join(f'{name}=...' for name in required)})"
    return f"from {entry.module} import {(*classes, entry.node.name)[0]}\n# {call}"
