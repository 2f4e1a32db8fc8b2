"""`method="dbe"`."""

import numbers
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from socembed.design.cells import Design
from socembed.design.factors import Categorical
from socembed.engines.counting import count_and_factorize
from socembed.engines.dbe.options import DbeOptions
from socembed.errors import InputError, listing, warn
from socembed.methods.task import Fitted, Task
from socembed.posterior.convergence import Convergence
from socembed.posterior.linear import LinearPosterior


def fit_text(task: Task, options: DbeOptions) -> Fitted:
    design, stream = task.design, task.corpus.stream
    factor, times = _timeline(design)
    design.check_size(8 * 4 * stream.n_words * task.dim)  # the steps, the levels, their gradients, and Adam's sums
    order, gaps = np.argsort(times), np.diff(np.sort(times))

    from socembed.engines.dbe.training import train
    from socembed.engines.hardware import find_hardware

    rng, hardware = np.random.default_rng(task.seed), find_hardware(task.device)
    pmi = count_and_factorize(stream, None, options.subsample, task.window, task.dim, rng, task.progress)[1]
    vectors, losses = train(
        stream,
        np.argsort(order)[factor.codes(design.frame)],
        gaps / np.median(gaps),
        pmi,
        options,
        window=task.window,
        negatives=task.negatives,
        hardware=hardware,
        rng=rng,
        progress=task.progress,
        checkpoint=task.checkpoint,
    )
    # A level's design row is its indicator over the root of 2.
    centre = vectors.mean(axis=0, keepdims=True)
    coefficients = np.concatenate([centre, (vectors[np.argsort(order)] - centre) * 2**0.5]).swapaxes(0, 1)
    diagnostics = Convergence(losses).diagnostics()
    if diagnostics.problem and options.epochs is None:
        warn(diagnostics.problem)
    walk = f"steps of SD {options.step_sd:g} through {listing((factor.levels[i] for i in order), 6)}"
    fitted = Fitted(
        LinearPosterior.point(np.ascontiguousarray(coefficients)), diagnostics, pmi.contexts, str(hardware.device)
    )
    return replace(fitted, lines=[("Walk", walk)])


def _timeline(design: Design) -> tuple[Categorical, np.ndarray]:
    """The one factor, and each level's place in time."""
    if len(design.terms) != 1 or len(design.factors) != 1 or not design.is_categorical:
        raise InputError(
            "method='dbe' takes exactly one ordered term, as in 'text ~ decade', and this formula has "
            f"{listing(term.label for term in design.terms) or 'none'}. For anything else use method='bbp'."
        )
    (factor,) = design.factors.values()
    assert isinstance(factor, Categorical)
    if all(isinstance(level, numbers.Real) for level in factor.levels):
        return factor, np.array(factor.levels, float)
    if all(isinstance(level, pd.Timestamp) for level in factor.levels):
        return factor, np.array([level.timestamp() for level in factor.levels])
    leading = [re.match(r"\d+", str(level)) for level in factor.levels]  # '1990s', '9th Congress'
    times = [float(found[0]) for found in leading if found]
    if factor.order is None and len(set(times)) == factor.width:
        return factor, np.array(times)
    if factor.order is None and factor.width > 2:
        raise InputError(
            f"method='dbe' needs the order of {factor.atom.label}, whose levels are {listing(factor.levels, 6)}. Give "
            f"it as in C({factor.atom.columns[0]}, levels=['first', 'second']), or use an ordered Categorical."
        )
    return factor, np.array([(factor.order or factor.levels).index(level) for level in factor.levels], float)
