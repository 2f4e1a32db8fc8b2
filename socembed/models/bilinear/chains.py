"""Run chains, keep their draws, and resume them."""

import threading
import time
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from threadpoolctl import threadpool_limits

from socembed._compute.kernels import thread_map
from socembed.models.bilinear.problem import Problem
from socembed.models.method import Task
from socembed.models.posterior.linear import LinearPosterior

# Plain values and arrays. "values" has the flattened parameters.
State = dict[str, Any]
_STRETCH_SECONDS = 1.0


class Sampler(Protocol):
    def begin(self, rng: np.random.Generator) -> State: ...

    def step(self, state: State, rng: np.random.Generator) -> State: ...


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

    def kept_after(self, steps: int) -> int:
        """Return how many draws a chain has kept after that many steps."""
        return max(steps - self.warmup, 0) // self.thin


def collect(
    sampler: Sampler, problem: Problem, plan: Plan, rng: np.random.Generator, task: Task, threads: bool = False
) -> tuple[LinearPosterior, list[State]]:
    """Run the chains, or resume them from the checkpoint, and return their draws and each one's last state.

    Each chain has its own generator, so neither threads nor pauses change the draws. The chains advance in stretches
    of up to about a second, between which progress is reported and saved.
    """
    checkpoint, like = task.checkpoint, problem.unflatten(problem.prior_precision)
    sides = [np.empty((plan.chains, plan.kept, *side.shape), np.float32) for side in like]
    generators, abandoned = rng.spawn(plan.chains), threading.Event()
    done = 0
    states: list[State] = []
    if (saved := checkpoint.state) is not None:
        done, states = saved["steps"], saved["states"]
        checkpoint.state = None
        for side, drawn in zip(sides, saved["draws"], strict=True):
            side[:, : drawn.shape[1]] = drawn
        for generator, position in zip(generators, saved["generators"], strict=True):
            generator.bit_generator.state = position

    def save() -> None:
        draws = [side[:, : plan.kept_after(done)] for side in sides]
        positions = [generator.bit_generator.state for generator in generators]
        checkpoint.save({"steps": done, "states": states, "draws": draws, "generators": positions})

    def advance(steps: range, chain: int) -> None:
        """Take one chain through `steps`, and store the draws that the plan keeps."""
        for step in steps:
            if abandoned.is_set():
                return
            states[chain] = sampler.step(states[chain], generators[chain])
            if (kept := plan.kept_after(step + 1)) > plan.kept_after(step):
                sides[0][chain, kept - 1], sides[1][chain, kept - 1] = problem.unflatten(states[chain]["values"])

    for generator in generators[len(states) :]:
        states.append(sampler.begin(generator))
        if checkpoint.due:
            save()
    stretch, threads = 1, threads and plan.chains > 1
    with threadpool_limits(1 if threads else None, user_api="blas"):
        while done < plan.steps:
            steps, start = range(done, min(done + stretch, plan.steps)), time.monotonic()
            work, chains = partial(advance, steps), range(plan.chains)
            list(thread_map(work, chains, on_exit=abandoned.set) if threads else map(work, chains))
            abandoned.clear()
            done = steps.stop
            if time.monotonic() - start < _STRETCH_SECONDS / 2:
                stretch *= 2
            task.progress.advance(done / plan.steps)
            if checkpoint.due or (checkpoint.wanted and done == plan.steps):
                save()
    return LinearPosterior(sides[0], sides[1]), states
