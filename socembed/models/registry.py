"""The methods, by their name in `method=`."""

from collections.abc import Collection, Iterable
from dataclasses import fields
from typing import Any

from socembed.errors import InputError, listing, suggestion
from socembed.models.alc import Alc
from socembed.models.bbp import Bbp, BbpPaper
from socembed.models.dbe import Dbe
from socembed.models.gibbs import Gibbs
from socembed.models.hmc import Hmc
from socembed.models.laplace import Laplace
from socembed.models.method import Method
from socembed.models.mfvi import MeanField
from socembed.models.posterior_methods import Map

_ALL: list[type[Method]] = [Bbp, BbpPaper, Gibbs, Hmc, Laplace, MeanField, Map, Dbe, Alc]
METHODS = {method.name: method for method in _ALL}


def build_method(name: str, options: dict[str, Any], arguments: Iterable[str], without: Collection[str] = ()) -> Method:
    """Return the method with its options. A misspelt option is also compared with the caller's other `arguments`."""
    known = [option.name for option in fields(METHODS[name]) if option.name not in without]
    for option in options:
        if option not in known:
            near = suggestion(option, [*known, *arguments])
            if option in ("vectors", "transform") and not without:
                raise InputError(f"{option}= belongs to embedding regression. Add method='alc'.")
            raise InputError(f"method={name!r} has no option {option!r}.{near} Its options are {listing(known, 20)}.")
    return METHODS[name].with_options(options)
