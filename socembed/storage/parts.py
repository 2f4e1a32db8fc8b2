"""Each part of a model as a tree of plain values and arrays, and back. docs/files.md describes the format."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.cells import Design, build_design
from socembed.design.evaluation import State
from socembed.design.factors import Numeric
from socembed.design.formula import parse_formula
from socembed.design.versions import design_as_fitted
from socembed.errors import FormatError, SocembedError
from socembed.models.embedding import Deviations, GaussianPosterior, LinearPosterior, Posterior
from socembed.storage.values import pack_frame, pack_label, pack_values, unpack_column, unpack_frame, unpack_label
from socembed.text.stream import TokenStream
from socembed.text.tokenizer import DEFAULT, EARLIER_RULES, FIRST_RELEASE, SOCIAL
from socembed.text.vocabulary import Vocabulary

_LINEAR = ("words", "contexts", "rotations")
_GAUSSIAN = ("word_input", "covariate_input", "word_sd", "context_mean", "context_sd")


def pack_vocabulary(vocabulary: Vocabulary, rare_words: bool) -> dict[str, Any]:
    """The vocabulary as plain values. Without `rare_words`, only the modelled words are kept."""
    kept = slice(None if rare_words else vocabulary.size)
    parts = {part for word in vocabulary.types[kept] for part in str(word).split(" ")}
    return {
        "types": [pack_label(word) for word in vocabulary.types[kept]],
        "counts": vocabulary.type_counts[kept],
        "size": vocabulary.size,
        "stopwords": sorted(vocabulary.stopwords),
        "min_count": vocabulary.min_count,
        "normalized": vocabulary.normalized,
        "names": sorted(vocabulary.names & parts),
        "complete": vocabulary.complete and rare_words,
        "rules": vocabulary.rules,
    }


def unpack_vocabulary(packed: dict[str, Any]) -> Vocabulary:
    """The vocabulary that `pack_vocabulary` saved."""
    if (rules := packed.get("rules", FIRST_RELEASE)) not in (DEFAULT, SOCIAL, *EARLIER_RULES):
        raise ValueError("its tokeniser is unknown")
    return Vocabulary(
        types=[unpack_label(word) for word in packed["types"]],
        type_counts=packed["counts"],
        size=packed["size"],
        stopwords=frozenset(packed["stopwords"]),
        min_count=packed["min_count"],
        normalized=packed["normalized"],
        names=frozenset(packed["names"]),
        complete=packed["complete"],
        rules=rules,
    )


def unpack_tokens(packed: dict[str, Any], vocabulary: Vocabulary, n_documents: int) -> TokenStream:
    """The saved token stream, checked against the vocabulary, since compiled loops trust its numbers."""
    tokens = TokenStream(packed["ids"], packed["starts"], len(vocabulary.types))
    if (pads := packed.get("pads")) is not None:
        if pads.shape != tokens.ids.shape or pads.dtype != np.int64 or pads[0] < 0 or (pads[1:] < pads[:-1]).any():
            raise ValueError("its padding does not match its tokens")
        tokens = replace(tokens, pads=pads)
    starts = tokens.starts
    if len(starts) != n_documents + 1 or starts[0] != 0 or starts[-1] != len(tokens.ids) or (np.diff(starts) < 0).any():
        raise ValueError("its documents do not match its tokens")
    if tokens.ids.max() >= tokens.n_words or not np.array_equal(tokens.counts, vocabulary.type_counts):
        raise ValueError("its tokens do not match its vocabulary")
    return tokens


def pack_design(design: Design) -> dict[str, Any]:
    """The formula's text, the covariates, what its calls learnt, and each numeric atom's centre and whitening."""
    numeric = {atom.label: factor for atom, factor in design.factors.items() if isinstance(factor, Numeric)}
    return {
        "formula": design.formula.source,
        "data_columns": list(design.formula.data_columns),
        "covariates": pack_frame(design.frame),
        "scalings": {label: {"center": f.center, "whitening": f.whitening} for label, f in numeric.items()},
        "learnt": {atom.label: _pack_state(factor.state) for atom, factor in design.factors.items()},
        "earlier": design.formula.earlier,
    }


def unpack_design(packed: dict[str, Any], clusters: list[Any]) -> Design:
    """The design, rebuilt from the saved formula and covariates.

    The file holds the formula's text and no code, and the parser lets only the known transforms through. A file that
    does not list its `earlier` atoms was written by an earlier version, and so all may be.
    """
    source, columns = packed["formula"], pd.DataFrame(columns=packed["data_columns"])
    covariates, trends = unpack_frame(packed["covariates"]), bool(packed["scalings"])
    try:
        if "earlier" in packed:
            formula = parse_formula(source, columns, clusters, packed["earlier"])
            states = {atom.meaning: _unpack_state(packed["learnt"][atom.label]) for atom in formula.atoms}
            design = build_design(formula, covariates, trends, states)
        else:
            design = design_as_fitted(source, columns, clusters, covariates, trends)
    except SocembedError as error:
        raise FormatError(f"The saved formula is refused. {error}") from error
    # A decomposition may pick other signs on another machine, and the posterior depends on the saved ones.
    factors = {
        atom: replace(factor, **packed["scalings"][atom.label]) if isinstance(factor, Numeric) else factor
        for atom, factor in design.factors.items()
    }
    return replace(design, factors=factors)


def _pack_state(state: State) -> dict[str, Any]:
    """Knots, breaks, means and the like. A vector becomes its dtype and values."""
    packed: dict[str, Any] = {}
    for call, memory in state.items():
        values = memory.get("learnt")
        packed[call] = {"vector": [str(values.dtype), pack_values(values)]} if isinstance(values, pd.Series) else memory
    return packed


def _unpack_state(packed: dict[str, Any]) -> State:
    state: State = {}
    for call, memory in packed.items():
        dtype, values = memory.get("vector", (None, None))
        state[call] = memory if dtype is None else {"learnt": unpack_column(values, dtype)}
    return state


def pack_posterior(posterior: Posterior) -> dict[str, Any]:
    """The posterior's arrays by name, and its `kind`: "linear" or "gaussian"."""
    if isinstance(posterior, LinearPosterior):
        return {"kind": "linear", **{name: getattr(posterior, name) for name in _LINEAR}}
    own = posterior.deviations
    deviations = None if own is None else {"mean": own.mean, "sd": own.sd}
    return {"kind": "gaussian", **{name: getattr(posterior, name) for name in _GAUSSIAN}, "deviations": deviations}


def unpack_posterior(packed: dict[str, Any]) -> Posterior:
    """The posterior that `pack_posterior` saved."""
    if packed["kind"] == "linear":
        return LinearPosterior(*(packed[name] for name in _LINEAR))
    deviations = packed["deviations"] and Deviations(packed["deviations"]["mean"], packed["deviations"]["sd"])
    return GaussianPosterior(**{name: packed[name] for name in _GAUSSIAN}, deviations=deviations)
