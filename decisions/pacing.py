"""How many calls a service gets at once, how long a retry waits, and when to give up on it."""

import math
from dataclasses import dataclass, field

from ..models.errors import Fault

START = 4
CEILING = 64
LONGEST_WAIT = 300

# Of the retry budget. Being told to slow down is no fault of the item; a timeout has already taken long.
RETRY_COST = {
    Fault.THROTTLED: 0.25,
    Fault.OVERLOADED: 0.5,
    Fault.TRANSIENT: 1,
    Fault.TIMEOUT: 2,
    Fault.PERMANENT: math.inf,
}


def retry_delay(failures: int, retry_after: float | None, chance: float) -> float:
    """`chance`, from 0 to 1, spreads out retries that would otherwise come back together."""
    backoff = min(8, 0.25 * 2**failures) * (0.5 + chance / 2)
    return backoff if retry_after is None else max(retry_after * (1 + chance / 4), backoff)


@dataclass
class Level:
    """Calls at once. It doubles each round until the service pushes back, then probes upwards with growing steps."""

    ceiling: int = CEILING
    fixed: bool = False  # Start at the ceiling, and fall only when the service refuses.
    timeout: float = math.inf
    limit: float = 0
    _turn: float = 0  # Seconds for each call in flight, were the service taking them one by one.
    _doubling: bool = True
    _calm_rounds: int = 0
    _usual: float = math.inf  # The log of the latency without queueing.
    _logs: list[float] = field(default_factory=list)
    _overloads: int = 0

    def __post_init__(self) -> None:
        self.limit = self.ceiling if self.fixed else min(START, self.ceiling)

    def succeeded(self, seconds: float, in_flight: int) -> None:
        """`in_flight` is how many calls there were when this one was sent."""
        seconds = max(seconds, 1e-4)
        if self._doubling:
            self.limit = min(self.ceiling, self.limit + 1)
        self._logs.append(math.log(seconds))
        self._close_round()
        # A slow server that queues shows it too late: the calls already waiting there would time out first.
        self._turn = 0.8 * self._turn + 0.2 * seconds / in_flight if self._turn else seconds / in_flight
        if not self.fixed:
            self.limit = min(self.limit, max(START, self.timeout / 3 / self._turn))

    def failed(self, fault: Fault, others_in_flight: int) -> None:
        if fault is Fault.THROTTLED:
            # The service is holding about `others_in_flight` of our calls, so that is what it allows.
            self._fall(max(min(self.limit - 1, others_in_flight), self.limit / 2))
        elif fault is Fault.TIMEOUT and not self.fixed:
            self._fall(max(self.limit * 0.9, min(self.limit, START)))
        elif fault is Fault.OVERLOADED:
            self._overloads += 1
            self._close_round()
            # Refusing a lone call is no sign of too much load: the service is down, and may come back whole.
            self._doubling |= not others_in_flight

    def _fall(self, limit: float) -> None:
        self.limit, self._doubling, self._calm_rounds = max(1, limit), False, 0

    def _close_round(self) -> None:
        size = max(8, self.limit / 2 if self._doubling else self.limit)
        overloaded = self._overloads > size / 4  # Fewer are a flaky service, and calling it less would not help.
        if not overloaded and len(self._logs) + self._overloads < size:
            return
        logs, self._logs, self._overloads = self._logs, [], 0
        if overloaded:
            self._fall(int(self.limit * 0.7))
        elif not self.fixed and self._queueing(logs):
            self._fall(max(self.limit * 0.7, START))
        else:
            self._calm_rounds += 1
            self.limit = min(self.ceiling, self.limit + 2.0 ** min(self._calm_rounds - 4, 4))

    def _queueing(self, logs: list[float]) -> bool:
        """Whether latency has clearly doubled. Model latencies scatter widely, so both sides get their margin."""
        centre = sum(logs) / len(logs)
        margin = 1.5 * math.sqrt(sum((log - centre) ** 2 for log in logs)) / len(logs)
        # At the lowest level, slowness is not of our making.
        self._usual = centre + margin if self.limit <= START else min(self._usual, centre + margin)
        usual, now = math.exp(self._usual), math.exp(centre - margin)
        return now > max(2 * usual, usual + 0.05)


@dataclass
class Outage:
    """Tells a service that is down from a few items that always fail.

    Only the first try of a call that began after the last success is evidence: a bad item's retries are not,
    and nor is a call that hung while others were answered.
    """

    last_success: float = -math.inf
    since: float = math.inf
    _passing: int = 0
    _permanent: int = 0
    _asked_to_wait: float = 0

    def succeeded(self, now: float) -> None:
        self.last_success, self.since, self._passing, self._permanent = now, math.inf, 0, 0

    def failed(self, fault: Fault, began: float, first_try: bool, retry_after: float | None = None) -> None:
        self._asked_to_wait = retry_after or 0
        if first_try and began >= self.last_success:
            self.since = min(self.since, began)
            if fault is Fault.PERMANENT:
                self._permanent += 1
            else:
                self._passing += 1

    def gap(self, limit: float) -> float:
        """Seconds between calls. Once a whole round has failed, one call at a time saves the items' retries."""
        return max(0.5, self._asked_to_wait) if self._passing >= max(3, limit) else 0

    def hopeless(self, now: float, patience: float) -> bool:
        return (self._passing >= 3 or self._permanent >= 10) and now - self.since >= patience
