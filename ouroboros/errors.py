"""The one error that users see."""


class CannotRun(Exception):
    """The work could not start or go on. The command prints this and exits with 2."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}\n{self.fix}"
