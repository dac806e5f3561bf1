"""Why the Crucible reached a verdict. The codes are public, and never change."""

from enum import StrEnum
from typing import Self

TEST_IT = "Add a test that reaches it."
APART = "Make that change in a commit of its own, and review it by hand."
KEEP = "If the change is meant, it is no refactoring. Otherwise restore the old behaviour."
DOUBT = "{condition}. To settle it, {remedy}."
SETTLE = "Do as the reason says, or accept this if that condition cannot arise."


class Reason(StrEnum):
    """Its value is the code. Its sentence may have gaps, for the facts of one case."""

    sentence: str
    advice: str
    """What would settle the matter. Empty where nothing is open."""

    def __new__(cls, code: str, sentence: str = "", advice: str = "") -> Self:
        member = str.__new__(cls, code)
        member._value_, member.sentence, member.advice = code, sentence, advice
        return member

    # preserved
    SAME_CODE = "same-code", "No code changed but for its layout and comments."
    NO_EFFECT = "no-effect", "Nothing that changed alters a value or a function that is in use."
    IGNORED = "ignored", "It was {how}, and `ignore` in settings says not to hold that against it."
    PAPERWORK = "paperwork", "It was {how}, and the program neither reads nor imports it."
    MOVED = "moved", "{what}, and every name in it means what it did."
    AGREED = "agreed", "Both versions agreed on {calls} calls{mutants}."
    PROVED = "proved", "Both versions were proved to perform the same operations in the same order."

    # broken
    TESTS_FAIL = "tests-fail", "{test} passed before{more}, and now: {what}", KEEP

    # diverged
    DIFFERS = "differs", "The versions differ in {aspect}.", KEEP
    CONTRACT = "contract", "The contract is not as it was: {aspect} changed.", KEEP
    IMPORT_DIFFERS = "import-differs", "Importing it alone differs in {aspect}.", KEEP
    PROVER_FAULT = (
        "prover-fault",
        "The versions differ in {aspect}, although they were proved alike.",
        "Report this as a fault of Ouroboros.",
    )

    # unproven: files
    NOT_A_SOURCE = "not-a-source", "It was {how}, and is not among the Python sources.", APART
    JUDGE_EDITED = (
        "judge-edited",
        "It was {how}, and may affect the program as well as its tests.",
        "List it in `ignore` under [crucible], or change it in a commit of its own.",
    )
    MODE_CHANGED = "mode-changed", "{what}, which no call shows.", APART
    UNREADABLE = "unreadable", "It {error}.", "Repair or split it, or review the change by hand."
    NEWER_SYNTAX = "newer-syntax", "It {error}.", "Run Ouroboros on the project's Python."

    # unproven: what happens at import
    NOT_IMPORTABLE = (
        "not-importable",
        "It cannot be imported: {error}",
        "Import what it uses, or install what it needs in the project's environment.",
    )
    ACTS_AT_IMPORT = "acts-at-import", "{what}, and no call shows what that does at import.", APART
    OTHER_IMPORTS = "other-imports", "Only one version imports {names}, which may act.", APART
    CLASS_CHANGED = "class-changed", "The class `{name}` may behave otherwise: {why}.", APART
    OVERRIDES = "overrides", "It is {how}, and Python or a base class may use that name.", APART
    INHERITED = (
        "inherited",
        "{aspect} changed, though no test could be written that shows it.",
        APART,
    )
    INCOMPARABLE = "incomparable", "What it depends on changed, and its value {why}.", APART
    HIDDEN_READER = "hidden-reader", "{what} changed, and {reader} may read it.", APART
    NOTICED = (
        "noticed",
        "Other code can tell the versions apart: {what}.",
        "Choose another name, keep that code in its frame, or review the change by hand.",
    )

    # unproven: the search
    NO_TESTS = "no-tests", "No test could judge the change.", "Commit a test that passes."
    UNCALLED = "uncalled", "No call reached it.", TEST_IT
    UNCOMPARED = (
        "uncompared",
        "Some changed code ran only in calls that could not be compared: {why}.",
        "Add a test that gives it small, plain arguments.",
    )
    CALL_UNCOMPARED = (
        "call-uncompared",
        "The call of `{name}` in {test} could not be compared: {why}.",
        "Give that test smaller or plainer values, or check that call yourself and accept this.",
    )
    UNREACHED = (
        "unreached",
        "Some changed lines or branches never ran, such as `{text}`: they need a test.",
        "Add a test that reaches them, or offer such calls with `--inputs`. `--draft` starts them.",
    )
    PRIVATE_DIFFERS = (
        "private-differs",
        "The versions differ on this call, though no public caller was shown to see it.",
        "Restore what it did, or change all its callers with it.",
    )
    STATE_DIFFERS = (
        "state-differs",
        "The versions differ in private state, though no later call was shown to reveal it.",
        "Restore that state, or give it a new name.",
    )
    DOUBTFUL = (
        "doubtful",
        "The versions may differ on this call: {why}.",
        "Run it on both versions. Restore the old code if they differ, or accept this if not.",
    )
    SWAP_UNSEARCHED = (
        "swap-unsearched",
        "No varied call could be compared at `{swap}`.",
        "Add a test that gives it small, plain arguments.",
    )
    SWAP_DIFFERS = (
        "swap-differs",
        "The two sides of `{swap}` gave different values, though no outcome was shown to differ.",
        "Restore the old operation.",
    )
    ALWAYS_EQUAL = (
        "always-equal",
        "{what}, and no call gave the two different values.",
        "Add a test in which they differ, or offer such a call with `--inputs`.",
    )
    ADDED_WORK = (
        "added-work",
        "It only gained a branch, with `{statement}`, and no input showed what that is for.",
        "Add a test of that branch, or take it out.",
    )
    EFFECT_UNSEEN = "effect-unseen", "Only one version has `{swap}`, whose effect is unseen.", APART
    UNVARIED = (
        "unvaried",
        "It uses a database, a service or a process, and no call to it could be varied: {why}.",
        "Test it on SQLite, through psycopg 3, or with the service mocked.",
    )
    SQL_UNTRIED = (
        "sql-untried",
        "Its SQL is not as it was, and could not be tried on other rows: `{sql}`.",
        "Restore the statement, or test it on SQLite or through psycopg 3.",
    )
    TRAFFIC_DIFFERS = (
        "traffic-differs",
        "In its queries, requests and locks, the old code has `{old}` where the new has `{new}`.",
        "Keep transactions, writes, locks and requests in their order, or review it by hand.",
    )
    LOCK_SCOPE = (
        "lock-scope",
        "It uses {names} without the lock under which the old code does.",
        "Move that back under the lock.",
    )
    OPERATIONS_DIFFER = (
        "operations-differ",
        "{what}, and nothing that can be observed shows whether that matters.",
        "Restore that operation, with its arguments and its place in the order, or review it.",
    )
    BLOCK_SCOPE = (
        "block-scope",
        "It uses {names} outside `{guard}`, where the incumbent does so only inside.",
        "Move that back inside.",
    )
    NO_MUTANTS = "no-mutants", "No mutant of it could be run.", TEST_IT
    MUTANTS_SURVIVE = (
        "mutants-survive",
        "Only {killed} of {total} mutants were killed; {wanted} must be."
        " Nothing notices if {edit}.",
        "Add tests that fail on the surviving mutants.",
    )
    BLIND_SPOT = (
        "blind-spot",
        "A changed statement has an effect which cannot be compared: {test} fails if {edit},"
        " though the calls' results, state and output stay the same.",
        "Restore that statement, or check its effect yourself and accept this.",
    )
    SLOWER = (
        "slower",
        "It is {ratio} times slower on the tests' calls.",
        "Make it as fast as before.",
    )
    GROWS_FASTER = (
        "grows-faster",
        "Its work grows faster with its input: for `{call}` with {grown}, it takes {ratio} times"
        " as long as before.",
        "Make it scale as before, or accept this if the input is always small.",
    )
    UNTIMED = "untimed", "No call to it could be timed.", TEST_IT

    # unproven: doubted on sight
    READ_ONCE = "read-once", DOUBT, SETTLE
    BYPASSED = "bypassed", DOUBT, SETTLE
    NEW_STATE = "new-state", DOUBT, SETTLE
    IMPORT_DROPPED = "import-dropped", DOUBT, SETTLE
    STORED_OBJECTS = "stored-objects", DOUBT, SETTLE
    ERROR_CONTEXT = "error-context", DOUBT, SETTLE
    LEFT_OUT = "left-out", DOUBT, SETTLE
    CALLERS_VALUE = "callers-value", DOUBT, SETTLE
    OTHER_CALL = "other-call", DOUBT, SETTLE
    REORDERED = "reordered", DOUBT, SETTLE
    ROUNDING = "rounding", DOUBT, SETTLE
    OTHER_PATTERN = "other-pattern", DOUBT, SETTLE
    UNGUARDED = "unguarded", DOUBT, SETTLE
    OTHER_STATE = "other-state", DOUBT, SETTLE
    SUPPOSED = "supposed", DOUBT, SETTLE

    # unproven: a check did not run
    UNCLAIMED = "unclaimed", "No check answers for this change.", APART
    NOT_RUN = (
        "not-run",
        "The check of {check} did not run.",
        "Settle the other findings, and run it again.",
    )
    FAULT = "fault", "{fault}.", "Report this as a fault of Ouroboros."
    HOST_LOST = "host-lost", "{error}", "Run it again. If it repeats, try `ouroboros doctor`."
    OUT_OF_TIME = "out-of-time", "Time ran out before it was judged.", "Allow a longer budget."
    NO_SKEPTIC = (
        "no-skeptic",
        "It waits for a skeptic, as {error}",
        "Make that agent reachable, or raise the spending limits under [forge].",
    )
