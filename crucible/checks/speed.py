"""Whether a challenger is clearly slower on the recorded inputs."""

from collections.abc import Sequence

from crucible.replay.pair import Pair
from crucible.replay.trials import Trial, replay

MAX_INPUTS = 30
ROUNDS = 7
# Less than this for a call is lost in everything around it.
NOTICEABLE_SECONDS = 50e-6


def slowdown(pair: Pair, trials: Sequence[Trial], allowed: float) -> float | None:
    """How many times slower it is, if that is beyond `allowed`.

    Noise only adds time, so the least CPU time of each input is what counts. The versions take
    turns, and a round within bounds clears the challenger, unless it is the first: noise on the
    incumbent would clear it too.
    """
    recorded = [trial.script for trial in trials if not trial.case.varied]
    scripts = sorted(recorded, key=lambda script: -script.size)[:MAX_INPUTS]
    least = [[float("inf")] * len(scripts) for _ in pair.replayers]
    ratio = None
    for number in range(ROUNDS if scripts else 0):
        # Twice over, as a fork's first call also pays for copying pages.
        for best, replies in zip(least, replay(pair.replayers, scripts * 2), strict=True):
            for index, reply in enumerate(replies):
                best[index % len(best)] = min(best[index % len(best)], reply.get("seconds", 5))
        old, new = map(sum, least)
        if number and new <= allowed * old + NOTICEABLE_SECONDS * len(scripts):
            return None
        ratio = new / max(old, 1e-9)
    return ratio
