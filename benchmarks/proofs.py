"""How many of the rules' candidates are proved, and how fast.

    python benchmarks/proofs.py FOLDER_OR_FILE...

The rules climb every function of the sources, tested or not. No test is run, and no linter.
"""

import argparse
import functools
import gc
import itertools
import statistics
import time
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from crucible.proof import prove
from crucible.steps import Steps
from forge.agents.rules import steps
from forge.agents.steps import Taken, take_steps
from forge.document import WRAPPER, Document, Excerpt, functions_in
from forge.rules import catalogue
from forge.taste.style import read_style
from ouroboros import metrics
from ouroboros.records import Size
from ouroboros.settings.forge import ForgeSettings


def candidates(
    file: Path, text: str, only: Collection[str] = ()
) -> Iterator[tuple[str, Excerpt, list[Taken], Size]]:
    root = next((each for each in file.parents if (each / "pyproject.toml").exists()), file.parent)
    style = read_style(root, str(file.relative_to(root)), text)
    offered = functools.partial(steps, catalogue(), style)
    for qualname in only or functions_in(text):
        excerpt = Excerpt.of(text, qualname)
        code, taken = take_steps(excerpt, offered, lambda before, after: True)
        gain = metrics.measure(excerpt.code) - metrics.measure(code) if taken else Size()
        if metrics.cost(gain) >= ForgeSettings().min_gain:
            yield qualname, excerpt, taken, gain


def timed(climbed: Steps) -> float:
    """The prover's CPU time, on files that are parsed already."""
    pairs = [*itertools.pairwise(climbed.trees)]
    gc.freeze()  # or it would pay for collecting the rules' garbage
    started = time.process_time()
    for old, new in pairs:
        prove(old, new, climbed.qualname)
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    paths = [path.resolve() for path in parser.parse_args().sources]
    seconds, tiers, whole, gained = [], Counter[int](), Size(), Size()
    for file in (f for path in paths for f in sorted(path.rglob("*.py")) or [path]):
        text = Document(file.read_bytes()).text
        whole += metrics.measure(text)
        for qualname, excerpt, taken, gain in candidates(file, text):
            drafts = [each.code.removeprefix(WRAPPER) for each in taken]
            old, new = text.encode(), excerpt.file_with(taken[-1].code).encode()
            at_once = Steps(qualname, (old, new))
            steps_taken = Steps.of(old, new, qualname, drafts)
            proof = steps_taken.proof
            seconds.append(timed(at_once) + (0 if at_once.proof else timed(steps_taken)))
            gained += gain
            if proof:
                tiers[proof.tier] += 1
            else:
                links = zip(taken, steps_taken.links, strict=False)
                left = sorted({each.step.name for each, link in links if not link})
                print(f"searched: {file.name}::{qualname} ({', '.join(left)})")
    median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=10)[-1]
    print(f"{tiers.total()} of {len(seconds)} candidates proved, by tier {dict(tiers)}")
    print(f"CPU: median {median:.3f} s, 90th percentile {slow:.3f} s, most {max(seconds):.1f} s")
    lines, cognitive = gained.sloc / whole.sloc, gained.cognitive / whole.cognitive
    print(f"If all were accepted: lines {-lines:.1%}, cognitive complexity {-cognitive:.1%}")


if __name__ == "__main__":
    main()
