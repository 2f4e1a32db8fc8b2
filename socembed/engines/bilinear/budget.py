"""What a posterior method would cost, known before it starts."""

from dataclasses import dataclass

from socembed.engines.bilinear.chains import Plan
from socembed.engines.bilinear.options import (
    DrawOptions,
    GibbsOptions,
    HmcOptions,
    LaplaceOptions,
    MapOptions,
    MeanFieldOptions,
)
from socembed.errors import InputError
from socembed.runtime.memory import memory_limit

_FEWEST_DRAWS = 20
_FULL_HESSIAN_UP_TO = 12_000  # parameters: about 1 GB, and seconds to factorise
# Rough rates of one core, good to a factor of about three: enough to tell minutes from days.
_MATRIX_FLOPS, _LOOP_FLOPS, _SECONDS_PER_ENTRY = 3e10, 5e9, 3e-8
_GRADIENTS_FOR_MAP, _GRADIENTS_PER_NUTS_STEP = 400, 64


@dataclass(frozen=True)
class Size:
    """`n_entries` counts distinct (word, cell, context) triples."""

    n_words: int
    n_contexts: int
    n_columns: int
    dim: int
    n_entries: int

    @property
    def n_parameters(self) -> int:
        return (self.n_words * self.n_columns + self.n_contexts) * self.dim


def uses_full_hessian(options: LaplaceOptions, size: Size) -> bool:
    fits = size.n_parameters <= _FULL_HESSIAN_UP_TO and 48 * size.n_parameters**2 < memory_limit()
    return options.hessian == "full" or (options.hessian == "auto" and fits)


def plan_draws(method: str, options: MapOptions, size: Size, remedy: str) -> Plan:
    """Thin the draws to their memory bound, or refuse a problem that is too large. `remedy` says what else to do."""
    plan, draw_gb = Plan(1, 0, 1, 1), 4 * size.n_parameters / 1e9
    if isinstance(options, GibbsOptions):
        plan = Plan(options.chains, options.warmup, options.draws, options.thin)
    elif isinstance(options, DrawOptions):
        plan = Plan(1, 0, options.draws, 1)
    asked, excess = plan, ""
    if isinstance(options, DrawOptions) and (room := int(options.max_draws_gb / draw_gb / plan.chains)) < plan.kept:
        if room < min(_FEWEST_DRAWS, plan.kept):
            excess = f"max_draws_gb={options.max_draws_gb:g} holds only {room} draws a chain"
        else:
            factor = -(-plan.kept // room)
            plan = Plan(plan.chains, plan.warmup, plan.kept // factor, plan.thin * factor)

    working, seconds = _cost(options, size, asked)
    gigabytes, hours = working / 1e9 + plan.chains * plan.kept * draw_gb, seconds / 3600
    if gigabytes > memory_limit() / 1e9:
        excess = f"the machine has {memory_limit() / 1e9:,.1f} GB"
    elif hours > options.max_hours:
        excess = excess or f"max_hours={options.max_hours:g}"
    if excess:
        raise InputError(
            f"This problem is too large for method={method!r}: {size.n_parameters:,} parameters need about "
            f"{gigabytes:,.2f} GB of memory and {hours:,.2f} hours, and {excess}. {remedy}"
        )
    return plan


def _cost(options: MapOptions, size: Size, plan: Plan) -> tuple[float, float]:
    """Bytes beside the draws, and seconds."""
    n, entries, block = size.n_parameters, size.n_entries, size.n_columns * size.dim
    gradient = entries * (_SECONDS_PER_ENTRY + 6 * size.dim / _LOOP_FLOPS) + 100 * n / _LOOP_FLOPS
    blocks = (4 * entries * size.dim**2 + size.n_words * block**3 + size.n_contexts * size.dim**3) / _MATRIX_FLOPS
    memory, seconds = 90.0 * entries + 250 * n, _GRADIENTS_FOR_MAP * gradient
    if isinstance(options, HmcOptions):
        seconds += plan.chains * plan.steps * _GRADIENTS_PER_NUTS_STEP * gradient
    elif isinstance(options, GibbsOptions):
        memory += plan.chains * (40 * entries + 24 * block**2)
        seconds += -(-plan.chains // 2) * plan.steps * (blocks + 2 * gradient)  # two chains at a time
    elif isinstance(options, MeanFieldOptions):
        seconds += options.epochs * 2 * gradient
    elif isinstance(options, LaplaceOptions) and uses_full_hessian(options, size):
        memory, seconds = memory + 16 * n**2 + 24 * n * plan.kept, seconds + n**3 / 3 / _MATRIX_FLOPS
    elif isinstance(options, LaplaceOptions):
        memory, seconds = memory + 24 * block**2, seconds + blocks
    return memory, seconds
