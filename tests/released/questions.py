"""The corpus of the fixtures `version-1-unclustered*`, short options for each method, and the public signatures.

`tests/fixtures/released-signatures.json` has those of commit 82af8b5. It is never written again.
"""

import argparse
import dataclasses
import inspect
from pathlib import Path

import numpy as np
import pandas as pd

import socembed as se
from socembed import cli

TOPICS = ["sea", "farm", "law", "war"]
CHAINS = {"draws": 6, "warmup": 4}
OPTIONS = {
    "bbp": {"epochs": 3},
    "bbp-paper": {"epochs": 3},
    "dbe": {"epochs": 3},
    "alc": {},
    "map": {"holdout": 0.1},
    "laplace": {"draws": 6},
    "mfvi": {"draws": 6, "epochs": 8},
    "gibbs": CHAINS,
    "hmc": {"draws": 4, "warmup": 5},
}


def corpus(n_documents, n_sentences):
    """'cell' goes with law in group a and with farms in b. Two rows are unusable, and one is a copy."""
    rng, rows = np.random.default_rng(0), []
    for document in range(n_documents):
        group, words = "ab"[document % 2], [f"rare{document}"]
        for topic in rng.choice(TOPICS, n_sentences):
            sentence = [f"{topic}{i}" for i in rng.choice(5, 7, p=[0.3, 0.25, 0.2, 0.15, 0.1])]
            if topic == {"a": "law", "b": "farm"}[group]:
                sentence[3] = "cell"
            words += sentence
        rows.append((" ".join(words), group, int(rng.integers(1900, 2000)), f"author {document % 20}"))
    rows += [(None, "a", 1950, "author 0"), ("?", "b", 1950, "author 1"), rows[0]]
    return pd.DataFrame(rows, columns=["text", "group", "year", "author"]).rename("row {}".format)


def signatures():
    """The parameters of every public function, method and command, as [name, kind, default]."""
    summary = se.load(Path(__file__).parents[1] / "fixtures" / "version-1.socembed").summary(top=2)
    public = {"Summary": type(summary)}
    for module in (se, se.datasets, se.studies):
        public |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}

    found = {}
    for name, value in public.items():
        found[name] = _parameters(value) if inspect.isfunction(value) or dataclasses.is_dataclass(value) else []
        if inspect.isclass(value) and not issubclass(value, Exception):
            for member in (member for member in dir(value) if not member.startswith("_")):
                attribute = getattr(value, member)
                found[f"{name}.{member}"] = _parameters(attribute) if inspect.isfunction(attribute) else []
    (commands,) = (action for action in cli._parser()._actions if isinstance(action, argparse._SubParsersAction))
    for command, parser in commands.choices.items():
        found[f"socembed {command}"] = [
            [flag, "flag", repr(action.default)]
            for action in parser._actions
            for flag in action.option_strings or [action.dest]
        ]
    return found


def _parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, "required" if p.default is p.empty else repr(p.default)] for p in parameters]
