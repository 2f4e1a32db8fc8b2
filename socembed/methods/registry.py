"""The methods by name."""

import dataclasses
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from socembed.engines.bbp.options import DeviationOptions, PaperOptions
from socembed.engines.bilinear.options import GibbsOptions, HmcOptions, LaplaceOptions, MapOptions, MeanFieldOptions
from socembed.engines.dbe.options import DbeOptions
from socembed.errors import InputError, listing, suggestion
from socembed.methods import alc, bbp, bilinear, dbe
from socembed.methods.task import Fitted, Task


@dataclass(frozen=True)
class Method:
    """Without `trends`, each value of a numeric covariate is a level."""

    label: str
    options: type
    fit_text: Callable[[Task, Any], Fitted]
    trends: bool = True


_POSTER = {
    "gibbs": ("Gibbs sampling with Polya-Gamma augmentation", GibbsOptions),
    "hmc": ("Hamiltonian Monte Carlo (NUTS)", HmcOptions),
    "laplace": ("Laplace approximation", LaplaceOptions),
    "mfvi": ("mean-field variational inference", MeanFieldOptions),
    "map": ("maximum a posteriori estimate", MapOptions),
}
FOR_PAIRS = list(_POSTER)
METHODS = {
    "bbp": Method("Bayes-by-Backprop with word deviations", DeviationOptions, bbp.fit_text),
    "bbp-paper": Method("Bayes-by-Backprop as published", PaperOptions, bbp.fit_text),
    **{name: Method(label, kind, partial(bilinear.fit_text, name)) for name, (label, kind) in _POSTER.items()},
    "dbe": Method("dynamic Bernoulli embeddings", DbeOptions, dbe.fit_text, trends=False),
    "alc": Method("embedding regression", alc.AlcOptions, alc.fit_text),
}


def method_options(method: str, given: dict[str, Any], arguments: Iterable[str], without: Collection[str] = ()) -> Any:
    """The method's options. `arguments` are the caller's own, in case one of those was misspelt."""
    kind = METHODS[method].options
    known = [field.name for field in dataclasses.fields(kind) if field.name not in without]
    for name in given:
        if name not in known:
            near = suggestion(name, [*known, *arguments])
            raise InputError(f"method={method!r} has no option {name!r}.{near} Its options are {listing(known, 20)}.")
    return kind(**given)
