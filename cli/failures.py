"""How a command ends: an exit code, and for a failure one clear message."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from .output import printable


class ExitCode(IntEnum):
    OK = 0
    ERROR = 1
    USAGE = 2
    UNREACHABLE = 3
    # What became of a question, or of a reach that was waited for.
    REFUSED = 10
    STILL_OPEN = 11
    EXPIRED = 12
    NOT_ACHIEVED = 13


class Failure(Exception):
    """Ends the command. `detail` names the cause and the mend."""

    def __init__(
        self, detail: str, *, code: str = "error", exit_code: ExitCode = ExitCode.ERROR
    ) -> None:
        super().__init__(detail)
        self.detail, self.code, self.exit_code = detail, code, exit_code


def misuse(detail: str) -> Failure:
    return Failure(detail, code="usage", exit_code=ExitCode.USAGE)


@contextmanager
def reported(*, as_json: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        failure = _failure_of(error)
        if failure is None:
            raise
        if as_json:
            print(json.dumps({"code": failure.code, "detail": failure.detail}), file=sys.stderr)
        else:
            print(f"error: {printable(failure.detail)}", file=sys.stderr)
        sys.exit(failure.exit_code)


def _failure_of(error: Exception) -> Failure | None:
    """None for a bug, whose traceback is the best report."""
    # Imported only now: a command that succeeds should not wait for these.
    from pydantic import ValidationError

    from ..domain.errors import Invalid, Refusal
    from ..runtime.settings import ConfigError
    from ..starter.errors import ReachError, Unavailable

    if isinstance(error, ValidationError):
        error = Invalid.of(error)
    match error:
        case Failure():
            return error
        case Refusal():
            return Failure(error.detail, code=error.code)
        case Unavailable():
            return Failure(str(error), code=error.code, exit_code=ExitCode.UNREACHABLE)
        case ReachError():
            return Failure(str(error), code=error.code)
        case ConfigError():
            return Failure(str(error), code="invalid_config")
        case OSError(filename=str() as path):
            return Failure(f"{path}: {error.strerror}", code="file")
    return None
