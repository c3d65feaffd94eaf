"""The one error that users are meant to see, and the exit codes."""

from os import PathLike

EXIT_PASSED, EXIT_FINDINGS, EXIT_UNUSABLE, EXIT_CRASHED = range(4)


class InputError(ValueError):
    """Input that cannot be used. The command line prints it without a traceback and exits 2."""

    def __init__(self, source: str | PathLike[str], cause: str, remedy: str) -> None:
        super().__init__(source, cause, remedy)
        self.source = str(source)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.source}: {self.cause.rstrip('.')}. {self.remedy}"


def crash_text(problem: BaseException) -> str:
    from traceback import extract_tb

    where = extract_tb(problem.__traceback__)[-1]
    return f"crashed with {type(problem).__name__}: {problem} ({where.filename}, line {where.lineno})"
