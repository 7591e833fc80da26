"""Times cosimd beside its peers on the same work, and checks every answer."""

import math
import statistics
import time
import timeit
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import cosimd
from threadpoolctl import threadpool_limits

Call = Callable[[], Any]

# An answer further than this from the oracle's is wrong.
TOLERANCE = 3e-5
ROUNDS = 5
# A call that takes more seconds than this needs no warming up, and is timed only three times.
SLOW = 0.4


@dataclass
class Contest:
    """One piece of work, as each contestant would do it."""

    ours: Call
    peers: dict[str, Call]
    error: Callable[[Any], float]
    """How far an answer is from the right one."""
    figure: Callable[[Any], float] | None = None
    """Reads the seconds to report from an answer, where that is not the length of the call."""
    peer_error: Callable[[Any], float] | None = None
    """Replaces `error` for peers that do other work than ours."""
    recall: Callable[[Any], float] | None = None
    """Replaces `error` for approximate peers, whose recall is reported instead."""
    requests: int = 1
    """How many requests a call answers in turn. The time reported is for one."""
    threads: int | None = None
    """Replaces the run's number of threads, for every contestant."""
    note: str = ""


Cases = Iterator[tuple[str, Callable[[], Contest]]]
"""Named contests, each set up only if it is chosen."""


class Result(NamedTuple):
    work: str
    ours: float
    peer: str
    theirs: float
    ratio: float
    error: float
    others: str


@contextmanager
def limit_threads(threads: int) -> Iterator[None]:
    """Limits cosimd, BLAS and OpenMP alike."""
    before = cosimd.get_num_threads()
    cosimd.set_num_threads(threads)
    try:
        with threadpool_limits(threads):
            yield
    finally:
        cosimd.set_num_threads(before)


def wait_until_idle() -> None:
    """Waits for idle threads to stop spinning, as OpenBLAS's and OpenMP's do after a call."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            return


class Runner:
    """One contestant and its times. The first call gives the answer, which `judge` scores."""

    def __init__(
        self,
        call: Call,
        judge: Callable[[Any], float],
        figure: Callable[[Any], float] | None = None,
    ) -> None:
        self.call, self.figure = call, figure
        wait_until_idle()
        start = time.perf_counter()
        answer = call()
        length = time.perf_counter() - start
        self.slow = length > SLOW
        self.first = figure(answer) if figure else length
        self.times = [self.first] if self.slow else []
        self.score = judge(answer)

    @property
    def median(self) -> float:
        return statistics.median(self.times or [self.first])

    def repeat(self, seconds: float) -> None:
        wait_until_idle()
        deadline = time.perf_counter() + seconds
        while True:
            if self.figure:
                self.times.append(self.figure(self.call()))
            else:
                calls = math.ceil(1e-3 / self.median)
                self.times.append(timeit.timeit(self.call, number=calls) / calls)
            if time.perf_counter() > deadline:
                return


def take_turns(
    runners: Collection[Runner], seconds: float, rivals: Collection[Runner] = ()
) -> None:
    """Gives each contestant about `seconds`, in alternating rounds.

    Of the `rivals` only the fastest matters, so those that take twice its time drop out.
    """
    for _ in range(ROUNDS):
        limit = 2 * min((rival.median for rival in rivals), default=math.inf)
        close = [rival for rival in rivals if not rival.times or rival.median <= limit]
        for runner in (*runners, *close):
            if not runner.slow or len(runner.times) < 3:
                runner.repeat(seconds / ROUNDS)


def exact(name: str, runner: Runner) -> Runner:
    """Stops the run unless the runner's score, an error, is within the tolerance."""
    if not runner.score <= TOLERANCE:
        raise AssertionError(f"{name}: the answer is off by {runner.score}")
    return runner


def race(work: str, contest: Contest, seconds: float) -> Result:
    """Compares cosimd's median time with that of the fastest peer.

    A peer whose answer is wrong is named as such, and counts only if no peer is right.
    """
    with limit_threads(contest.threads or cosimd.get_num_threads()):
        ours = exact(f"cosimd, {work}", Runner(contest.ours, contest.error, contest.figure))
        judge = contest.recall or contest.peer_error or contest.error
        right, wrong = {}, {}
        for name, call in contest.peers.items():
            peer = Runner(call, judge, contest.figure)
            if contest.recall:
                right[f"{name}, recall {peer.score:.3f}"] = peer
            elif peer.score <= TOLERANCE:
                right[name] = peer
            else:
                wrong[f"{name} (wrong)"] = peer
        rivals = right or wrong
        take_turns([ours], seconds, rivals.values())

    times = {name: peer.median / contest.requests for name, peer in (right | wrong).items()}
    best = min(rivals, key=times.__getitem__)
    theirs, our_time = times.pop(best), ours.median / contest.requests
    others = [f"{name} {duration(taken)}" for name, taken in times.items()]
    notes = "; ".join(filter(None, [*others, contest.note]))
    return Result(work, our_time, best, theirs, theirs / our_time, ours.score, notes)


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"
