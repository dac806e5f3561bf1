import time

import pytest

from handoff.delivery.hosting import Hosting, Postponed, api_of
from handoff.moves.state import open_pull_requests
from ouroboros.campaign.stop import Stopped
from ouroboros.errors import CannotRun
from ouroboros.ledger import queries
from ouroboros.ledger.handoffs import Declined, Noted, PullRequestChanged
from ouroboros.settings.handoff import DeliverySettings
from tests.handoff.delivery.github import TOKENS


def on_branch(office, pull):
    office.project.git("fetch", "--quiet", "origin")
    log = office.project.git("log", "--format=%s", f"main..origin/{pull['head']['ref']}")
    return log.splitlines()[::-1]


def states(site):
    return [pull["state"] for pull in site.pulls()]


def test_a_pull_request_is_opened_updated_closed_and_not_reopened(site, office_on):
    office = office_on(site)
    office.simplify("a")
    assert office.deliver() is None
    (pull,) = site.pulls()
    assert (pull["title"], on_branch(office, pull)) == ("Simplify a", ["Simplify a"])
    assert "| searched; 1 test passed, 7 calls compared, 9 of 10 mutants killed |" in pull["body"]
    assert pull["html_url"] in str(office.ledger.last(Noted).parts())
    assert [p.number for p in open_pull_requests(office.target.settings, office.ledger)] == [1]

    site.ask("PATCH", "pulls/1", body=f"Looks fine so far.\n\n{pull['body']}")
    office.simplify("b")
    office.deliver()
    (pull,) = site.pulls()
    assert on_branch(office, pull) == ["Simplify a", "Simplify b"]
    assert pull["title"] == "Simplify a and 1 more"
    assert pull["body"].startswith("Looks fine so far.")
    assert pull["body"].count("mutants killed") == 2

    site.ask("PATCH", "pulls/1", state="closed")
    for _ in range(2):
        assert office.deliver() is None
        assert states(site) == ["closed"]
    assert office.ledger.subjects(Declined) == queries.taken_back(office.ledger) == {"a", "b"}
    assert office.live.release.ids == ()

    office.simplify("c")
    office.deliver()
    assert states(site) == ["closed", "open"]
    assert on_branch(office, site.pulls()[1]) == ["Simplify c"]


def test_a_persons_commits_on_it_are_never_overwritten(site, office_on):
    office = office_on(site)
    git = office.project.git
    office.simplify("a")
    office.deliver()
    (pull,) = site.pulls()
    git("fetch", "--quiet", "origin")
    git("switch", "--quiet", pull["head"]["ref"])
    office.project.commit({"notes.txt": "mine"}, "Add notes")
    git("push", "--quiet")
    git("switch", "--quiet", "main")
    office.simplify("b")
    office.deliver()
    office.undo()
    office.undo()
    office.deliver()
    assert (on_branch(office, pull), states(site)) == (["Simplify a", "Add notes"], ["open"])
    (comment,) = site.ask("GET", "issues/1/comments")
    assert "taken back" in comment["body"]


def test_what_was_squashed_and_then_reverted_is_not_offered_again(site, office_on):
    office = office_on(site)
    office.simplify("a")
    office.deliver()
    site.squash(1)
    assert "the base does not have it yet" in office.deliver()
    office.project.git("pull", "--quiet", "--ff-only", "origin", "main")
    office.project.git("revert", "--no-edit", "HEAD")
    assert office.catch_up().ids == ()
    assert queries.merged(office.ledger) == office.ledger.subjects(Declined) == {"a"}
    assert (office.deliver(), states(site)) == (None, ["closed"])


@pytest.mark.parametrize("limit", [{"max_rewrites": 2}, {"max_lines": 5}])
def test_it_stays_small_and_a_rollback_withdraws_it(github, office_on, limit):
    office = office_on(github.site, **limit)
    office.simplify("abc")
    office.deliver()
    assert on_branch(office, github.pulls[0]) == ["Simplify a", "Simplify b"]
    office.undo()
    assert states(github.site) == ["closed"]
    assert office.ledger.last(PullRequestChanged).state == "withdrawn"
    assert not office.ledger.subjects(Declined)


def test_nothing_is_written_with_anothers_token_after_a_stop_or_from_an_unpushed_base(
    github, office_on, monkeypatch
):
    office = office_on(github.site)
    office.simplify("a")
    refs = github.git("for-each-ref")

    def stopped():
        raise Stopped

    with pytest.raises(Stopped):
        office.deliver(stopped)
    for token, message in ((TOKENS["person"], "of `person`, not `bot`"), ("", "holds no token")):
        with monkeypatch.context() as patched, pytest.raises(CannotRun, match=message):
            patched.setenv("OUROBOROS_TOKEN", token)
            office.deliver()
    office.project.commit({"private.txt": "not for the site"})
    office.catch_up()
    office.promote(office.verified("b", "0 + 2", "2"))
    assert "has not been pushed" in office.deliver()
    assert (github.git("for-each-ref"), github.pulls) == (refs, [])


@pytest.mark.parametrize("method", ["open_pull", "edit_pull"])
def test_a_crash_after_a_write_neither_doubles_it_nor_looks_like_a_person(
    github, office_on, monkeypatch, method
):
    office, write = office_on(github.site), getattr(Hosting, method)

    def fatal(*args, **more):
        write(*args, **more)
        raise SystemExit

    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr(Hosting, method, fatal)
        for name in "ab":
            office.simplify(name)
            office.deliver()
    office.simplify("c")
    office.deliver()
    (pull,) = github.pulls
    assert on_branch(office, pull) == [f"Simplify {name}" for name in office.live.release.ids]


def test_a_refusal_is_found_on_the_site_when_the_ledger_has_none(github, office_on):
    office = office_on(github.site)
    body = "<!-- ouroboros: a -->x<!-- /ouroboros -->"
    github.opened({"title": "Old", "head": "ouroboros/simplify-0", "body": body}, "bot")
    for number in range(120):
        github.opened({"title": "Theirs", "head": f"work-{number}"}, "person")
    office.simplify("a")
    assert "is still open" in office.deliver()
    github.pulls[0]["state"] = "closed"
    office.deliver()
    office.deliver()
    assert (office.ledger.subjects(Declined), len(github.pulls)) == ({"a"}, 121)


def test_the_client_retries_and_a_lost_answer_opens_no_second_pull_request(github):
    site = Hosting(DeliverySettings(**github.site.settings))
    github.mishaps += [("GET", 429, {"Retry-After": "0"}, False), ("POST", 502, {}, True)]
    assert site.open_pull("work", "main", "Title", "Body").number == len(github.pulls) == 1
    assert github.seen[:2] == [("GET", "/api/v3/user")] * 2
    github.mishaps.append(("POST", 502, {}, True))
    with pytest.raises(Postponed, match="502"):
        site.comment(1, "Once")
    assert len(github.comments) == 1


def test_a_rate_limit_is_obeyed_by_later_attempts_too(github, office_on):
    office = office_on(github.site)
    office.simplify("a")
    limit = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 3600)}
    github.mishaps.append(("GET", 403, limit, False))
    github.seen.clear()
    assert all("limits our rate" in office.deliver() for _ in range(2))
    assert len(github.seen) == 1


def test_a_bad_token_does_not_make_a_pull_request_look_deleted(github, office_on, monkeypatch):
    office = office_on(github.site)
    office.simplify("a")
    office.deliver()
    monkeypatch.setenv("OUROBOROS_TOKEN", "expired-token")
    with pytest.raises(CannotRun, match="404"):
        office.deliver()
    assert (office.live.release.ids, office.ledger.subjects(Declined)) == (("a",), set())


def test_a_token_that_has_no_user_delivers_as_its_bot(github, office_on, monkeypatch):
    monkeypatch.setenv("OUROBOROS_TOKEN", TOKENS["github-actions[bot]"])
    office = office_on(github.site, account="github-actions[bot]")
    for name in "ab":
        office.simplify(name)
        assert office.deliver() is None
    (pull,) = github.pulls
    assert on_branch(office, pull) == ["Simplify a", "Simplify b"]


def test_our_pull_request_is_found_in_one_request_among_many(github):
    for number in range(250):
        github.opened({"title": "Work", "head": f"work-{number}"}, "bot")
    assert Hosting(DeliverySettings(**github.site.settings)).pull_from("work-3").number == 4
    assert len(github.seen) == 1


def test_each_kind_of_github_has_its_api():
    sites = ("https://github.com", "https://team.ghe.com", "https://git.example.org")
    assert [api_of(DeliverySettings(url=url)) for url in sites] == [
        "https://api.github.com",
        "https://api.team.ghe.com",
        "https://git.example.org/api/v3",
    ]
