"""The files check: what is not code cannot be judged, unless it cannot reach the program."""

from collections.abc import Iterable, Iterator

from crucible.change.files import ChangedFile
from crucible.change.obligations import Change, ObligationKind
from crucible.change.unread import UnreadUser
from crucible.checks.results import Check, Result, ResultBuilder
from ouroboros.records.reasons import Reason
from ouroboros.syntax.versions import newer_syntax
from ouroboros.target.git import LINK, SUBMODULE
from ouroboros.target.layout import is_judge


def check_files(change: Change) -> Iterator[Result]:
    for obligation in change.of_kind(ObligationKind.FILE, ObligationKind.MODE):
        answer, file = ResultBuilder(Check.FILES, obligation), obligation.detail
        if isinstance(file, UnreadUser):
            lead = f"may use `{file.name}`, which the change affects, and "
            yield _unreadable(answer, [file.content], file.unreadable, lead)
        else:
            yield _answer(answer, file)


def _unreadable(
    answer: ResultBuilder, contents: Iterable[bytes | None], error: str, lead: str = ""
) -> Result:
    for cause in filter(None, (newer_syntax(each) for each in contents if each)):
        return answer.not_run(Reason.NEWER_SYNTAX, error=lead + cause)
    return answer.not_run(Reason.UNREADABLE, error=lead + error)


def _answer(answer: ResultBuilder, file: ChangedFile) -> Result:
    if file.is_ignored:
        return answer.passed(Reason.IGNORED, how=file.how)
    if file.is_paperwork:
        return answer.passed(Reason.PAPERWORK, how=file.how)
    if file.has_other_mode:
        kinds = {SUBMODULE: f"A submodule was {file.how}", LINK: f"A link was {file.how}"}
        what = next(
            (kinds[mode] for mode in file.modes if mode in kinds), "Its execute bit changed"
        )
        return answer.not_run(
            Reason.MODE_CHANGED, what=what.replace("submodule was edited", "submodule moved")
        )
    if is_judge(file.path):
        return answer.not_run(Reason.JUDGE_EDITED, how=file.how)
    if not file.is_source:
        return answer.not_run(Reason.NOT_A_SOURCE, how=file.how)
    if file.unreadable:
        return _unreadable(answer, file.contents, file.unreadable)
    return answer.not_run(Reason.MODE_CHANGED, what="Its `#!` line changed")
