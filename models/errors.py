"""Errors, typed by the caller's next move."""

from enum import StrEnum

from .results import ReasonCode


class QualgateError(Exception):
    """Something the user can put right. The message names the cause and the place; `code` is stable."""

    code = "error"


class BadInput(QualgateError):
    code = "bad_input"


class NotFound(QualgateError):
    code = "not_found"


class NoBaseline(NotFound):
    code = "no_baseline"


class Refused(QualgateError):
    code = "refused"


class Conflict(QualgateError):
    code = "conflict"


class Unfinished(Refused):
    code = "unfinished"


class Paused(Refused):
    code = "paused"


class Unauthenticated(QualgateError):
    code = "unauthenticated"


class Forbidden(QualgateError):
    code = "forbidden"


class TooManyAttempts(QualgateError):
    code = "too_many_attempts"


class TooFast(QualgateError):
    code = "too_fast"


class Overloaded(QualgateError):
    code = "overloaded"


class TooLarge(BadInput):
    code = "too_large"


class BadSetting(BadInput, ValueError):
    """One wrong value, with the keys that lead to it from whatever was being checked."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place = place


class BadSettings(BadInput):
    def __init__(self, message: str, problems: list[BadSetting]) -> None:
        super().__init__(message)
        self.problems = problems


class Unscorable(Exception):
    """A metric cannot score this item. The cause is stored in place of a score."""


class Fault(StrEnum):
    """Why a call failed, which decides whether it is tried again and what the load should do."""

    THROTTLED = "throttled"
    OVERLOADED = "overloaded"
    TIMEOUT = "timeout"
    TRANSIENT = "transient"
    PERMANENT = "permanent"


class CallFailed(Unscorable):
    def __init__(self, message: str, fault: Fault = Fault.PERMANENT, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after


class Halt(Exception):
    """The whole run must end now, as `invalid`."""

    def __init__(self, message: str, code: ReasonCode = ReasonCode.SCORING_INCOMPLETE) -> None:
        super().__init__(message)
        self.code = code


class Superseded(Exception):
    """The run was cancelled or handed to another process, so this attempt may write nothing more."""


class Decided(Exception):
    """No remaining item could save a failed check, and the run was asked to stop at that."""
