"""Questions about processes that may end while they are asked."""

import contextlib

import psutil


def picked(processes, wanted):
    """Those that are `wanted`. One that has ended is not."""
    found = []
    for each in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if each.is_running() and each.status() != psutil.STATUS_ZOMBIE and wanted(each):
                found.append(each)
    return found


def alive(processes):
    return picked(processes, lambda _: True)
