import collections
import random
import time
from types import SimpleNamespace

import pytest

from handoff.service.instance import Served
from handoff.service.messages import Request
from handoff.service.watch import Watch
from ouroboros.settings.handoff import ServiceSettings


def served(method="POST", status=200, seconds=0.001):
    return Served(Request(method, "/orders/7", [(b"host", b"x")]), method == "GET", status, seconds)


def fine(request):
    request.answer()


def failing(request):
    request.answer(status=500)


def slow(request):
    time.sleep(0.2)
    request.answer()


@pytest.fixture
def watch(backend):
    def run(now, before=(), new=fine, old=fine, unanswered=()):
        instances = (
            SimpleNamespace(
                process=backend(new), unseen=collections.deque(now), unanswered=dict(unanswered)
            ),
            SimpleNamespace(process=backend(old), history=collections.deque(before)),
        )
        return Watch(*instances, ServiceSettings(start=["app"])).regression(last_look=True)

    return run


def flaky(rate, number, seed):
    chance = random.Random(seed)
    return [served(status=500 if chance.random() < rate else 200) for _ in range(number)]


def test_one_failed_request_is_enough_if_it_repeats_and_the_old_slot_serves_it(watch):
    failure = [served("GET", 500)]
    assert watch(failure, new=failing) == "GET /orders/7 answers 500, and works on the old slot"
    assert watch(failure) is None


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_an_outage_that_hits_both_slots_is_not_the_releases_fault(watch, method):
    assert watch([served(method, 500)] * 50, new=failing, old=failing) is None


def test_errors_are_compared_with_the_old_slots_rate(watch):
    assert watch(flaky(0.05, 600, 1), before=flaky(0.05, 600, 2)) is None
    assert "requests failed" in watch(flaky(0.2, 600, 1), before=flaky(0.05, 600, 2))
    assert "3 of 3 requests failed" in watch(flaky(1, 3, 1))


def test_a_request_that_hangs_counts_before_it_times_out(watch):
    def silent(request):
        request.close_connection = True

    waiting = {time.monotonic() - 5: served("GET").request}
    assert "hangs" in watch([served("GET")], new=silent, unanswered=waiting)
    assert watch([served("GET")], new=silent, old=silent, unanswered=waiting) is None
    assert watch([], new=silent, unanswered=waiting) is None


def test_slowness_must_be_the_codes_and_not_the_loads(watch):
    before, now = [served("GET")] * 20, [served("GET", seconds=0.2)] * 20
    assert watch(now, before, new=slow).startswith("GET /orders/* takes")
    assert watch(now, before, new=slow, old=slow) is None
    assert "against 1 ms" in watch([served(seconds=0.2)] * 20, [served()] * 20)
