"""A pytest plugin that finds which slips pass the tests and yet change behaviour.

It runs in a project's own interpreter, and shares nothing with the Crucible: it pickles the calls
that the tests make, edits their arguments blindly, and compares what both versions print as.
"""

import gc
import json
import os
import pickle
import random
import re
import signal
import sys
import types
import warnings

TRIES = 400
CALLS_A_FUNCTION = 60
SECONDS = 4
PIECES = [*" \t\n.,-+_:/0159aZxT", "\u00df", "\u0131", "\u00b2", "00", "  ", ""]
# An input on which the original raises one of these is not one that it was written for.
ACCIDENTS = ("TypeError", "AttributeError", "IndexError", "KeyError", "UnboundLocalError")


def pytest_runtestloop(session):
    with open(os.environ["SLIPS"]) as file:
        slips = json.load(file)
    functions = {
        (each.__code__.co_filename, each.__code__.co_firstlineno, each.__code__.co_name): each
        for each in gc.get_objects()
        if type(each) is types.FunctionType
    }
    chosen = [(slip, functions.get(tuple(slip["place"]))) for slip in slips]
    codes = {function.__code__ for _, function in chosen if function}
    calls, tests = in_fork(lambda: record(session.items, codes), 300)
    witnesses = {}
    for slip, function in chosen:
        if function and calls.get(key := str(slip["place"][1:]) + slip["place"][0]):
            items = [session.items[index] for index in tests[key]]
            found = in_fork(lambda: try_slip(slip, function, calls[key], items), SECONDS)  # noqa: B023
            witnesses.update({slip["id"]: found} if found else {})
    with open(os.environ["SLIPS"], "w") as file:
        json.dump(witnesses, file)
    return True


def record(items, codes):
    calls, tests, names = {}, {}, {code.co_name for code in codes}

    def trace(frame, event, argument):
        code = frame.f_code
        if code.co_name in names and code in codes:
            key = str([code.co_firstlineno, code.co_name]) + code.co_filename
            tests.setdefault(key, {})[index] = None
            known = calls.setdefault(key, {})
            named = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            if len(known) < 5 * CALLS_A_FUNCTION:
                try:
                    known[pickle.dumps({name: frame.f_locals[name] for name in named})] = None
                except Exception:
                    return

    for index, item in enumerate(items):  # noqa: B007
        sys.settrace(trace)
        passes(item)
        sys.settrace(None)
    return {key: sorted(each, key=len)[:CALLS_A_FUNCTION] for key, each in calls.items()}, tests


def try_slip(slip, function, calls, items):
    original, rng = function.__code__, random.Random(slip["id"])
    slipped = compile(slip["source"], original.co_filename, "exec")
    while slipped.co_name != original.co_name:
        slipped = next(each for each in slipped.co_consts if isinstance(each, types.CodeType))

    def outcome(code, call):
        function.__code__, given = code, pickle.loads(call)
        random.seed(0)
        try:
            result = function(**given)
            result = repr([*result] if isinstance(result, types.GeneratorType) else result)
        except Exception as error:
            result = f"{type(error).__name__}: {error}"
        return re.sub(r"0x\w+|\d\d:\d\d:\d\d\.\d+", "", f"{result}, leaving {given!r}")

    warnings.simplefilter("ignore")
    pool = [pickle.loads(call) for call in calls]
    for _ in range(TRIES):
        given = dict(rng.choice(pool))
        for name in rng.choices([*given], k=rng.choice((1, 1, 2))) if given else ():
            given[name] = edited(given[name], rng.choice(pool)[name], rng)
        call = pickle.dumps(given)
        before, after = outcome(original, call), outcome(slipped, call)
        if before != after and not before.startswith(ACCIDENTS):
            if (before, after) != (outcome(original, call), outcome(slipped, call)):
                return None
            return all(map(passes, items)) and f"{given!r}: {before} -> {after}"[:600]
    return None


def edited(value, other, rng):
    """Of the same type, or one that another test passed in the same place."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float) and rng.random() < 0.8:
        near = rng.choice((0, 1, -1, 10, 100, 1000, value + 1, value - 1, -value, value * 10))
        return near + rng.choice((0, 0.5, 0.99)) if isinstance(value, float) else int(near)
    if type(value) is str and rng.random() < 0.8:
        at = rng.choice((0, len(value), rng.randint(0, len(value))))
        spliced = value[:at] + rng.choice(PIECES) + value[at + rng.randrange(2) :]
        return rng.choice((spliced, spliced, spliced, value.swapcase(), value[:at]))
    if type(value) in (list, tuple) and value and rng.random() < 0.8:
        at = rng.randrange(len(value))
        item = [edited(value[at], value[0], rng)] * rng.choice((0, 1, 1, 2))
        return type(value)([*value[:at], *item, *value[at + 1 :]])
    return other


def passes(item):
    from _pytest.runner import runtestprotocol

    return not any(report.failed for report in runtestprotocol(item, log=False))


def in_fork(job, seconds):
    """What the job returns, or None if it fails or uses more CPU time than that."""
    ours, theirs = os.pipe()
    if not (child := os.fork()):
        try:
            signal.setitimer(signal.ITIMER_PROF, seconds)
            with open(theirs, "wb") as file:
                pickle.dump(job(), file)
        finally:
            os._exit(0)
    os.close(theirs)
    with open(ours, "rb") as file:
        answer = file.read()
    os.waitpid(child, 0)
    return pickle.loads(answer) if answer else None
