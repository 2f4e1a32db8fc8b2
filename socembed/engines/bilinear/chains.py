"""Run chains, and keep their draws within a memory bound."""

import itertools
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from socembed.engines.bilinear.problem import Parameters
from socembed.posterior.linear import LinearPosterior
from socembed.runtime.kernels import thread_map
from socembed.runtime.progress import Progress


@dataclass(frozen=True)
class Plan:
    """Each chain discards `warmup` steps, then keeps every `thin`th until it has `kept`."""

    chains: int
    warmup: int
    kept: int
    thin: int

    @property
    def steps(self) -> int:
        return self.warmup + self.kept * self.thin


def collect(
    chain: Callable[[np.random.Generator], Iterator[Parameters]],
    like: Parameters,
    plan: Plan,
    rng: np.random.Generator,
    progress: Progress,
    threads: bool = False,
) -> LinearPosterior:
    """The draws of `chain(generator)`. Each chain has its own generator, so threads do not change the result."""
    words, contexts = (np.empty((plan.chains, plan.kept, *side.shape), np.float32) for side in like)
    generators, done, abandoned = rng.spawn(plan.chains), itertools.count(1), threading.Event()

    def run(number: int) -> None:
        for step, state in zip(range(1 - plan.warmup, plan.steps - plan.warmup + 1), chain(generators[number])):  # noqa: B905
            if abandoned.is_set():
                return
            if step > 0 and step % plan.thin == 0:
                words[number, step // plan.thin - 1], contexts[number, step // plan.thin - 1] = state
            progress.advance(next(done) / (plan.chains * plan.steps))

    if threads and plan.chains > 1:
        with threadpool_limits(1, user_api="blas"):
            list(thread_map(run, range(plan.chains), on_exit=abandoned.set))
    else:
        list(map(run, range(plan.chains)))
    return LinearPosterior(words, contexts)
