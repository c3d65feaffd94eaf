"""The one error that users are meant to see."""

from os import PathLike


class InputError(ValueError):
    """Input that cannot be used. The command line prints it without a traceback and exits 2."""

    def __init__(self, source: str | PathLike[str], cause: str, remedy: str) -> None:
        super().__init__(source, cause, remedy)
        self.source = str(source)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.source}: {self.cause.rstrip('.')}. {self.remedy}"
