"""The same test under the other choices that a referee may ask about."""

from typing import Any

import pandas as pd

from socembed._compute.progress import Progress
from socembed.drift.table import Decision, drift_table
from socembed.drift.word_tests import DriftTests, Question
from socembed.errors import InputError, as_list, check_count
from socembed.fitting.training import LIMITS, Parts, build_tests, check_limit
from socembed.models.registry import METHODS
from socembed.text.count_vectors import LEAST_TEST_DIM
from socembed.text.targets import Target

_SETTINGS = {"seed": 0, "window": 1, "dim": 2}  # with their least values
_COLUMNS = ["word", "term", "varied", "encoder", *_SETTINGS, "n", "change", "change_low", "change_high"]
_COLUMNS += ["p_value", "p_adjusted", "significant", "note"]


def robustness_table(
    parts: Parts, targets: list[Target], question: Question, asked: dict[str, Any], progress: Progress
) -> pd.DataFrame:
    """A row per target and variant. `asked` has for each setting its other values, or None for the usual ones.

    Nothing is trained, since the test uses only the count vectors.
    """
    tests, settings = parts.tests.with_texts(), parts.facts.settings | parts.facts.sizes
    given_vectors = METHODS[parts.facts.method].takes_vectors
    if given_vectors and asked["dim"] is not None:
        raise InputError("dims= cannot vary, since the fit was given its vectors. Fit again with others.")
    window, dim = settings["window"], max(settings["dim"], LEAST_TEST_DIM)
    usual = {
        "seed": [],
        "window": [max(window // 2, 1), min(2 * window, LIMITS["window"][0])],
        "dim": []
        if given_vectors
        else [own for own in (dim // 2, 2 * dim) if LEAST_TEST_DIM <= own <= LIMITS["dim"][0]],
    }
    variants: list[tuple[str, dict[str, Any]]] = [("nothing", settings)]
    if tests.contexts is not tests.windows:  # windows and dimensions belong to the built-in contexts
        variants.append(("encoder", settings | {"encoder": None}))
    for name, least in _SETTINGS.items():
        for value in usual[name] if asked[name] is None else as_list(asked[name]):
            check_count(f"{name}s", value, least)
            check_limit(name, value)
            if value != settings[name]:
                variants.append((name, settings | {name: value} | ({} if name == "seed" else {"encoder": None})))

    tables = []
    for number, (varied, own) in enumerate(variants):
        progress.stage("Testing variants", 100 * (number + 1) / len(variants))
        variant = tests if varied in ("nothing", "seed") else _tests_with(tests, own, varied, given_vectors)
        table = drift_table(variant, parts.embedding, targets, question, Decision(brief=True), Progress())
        encoder = "windows" if variant.contexts is variant.windows else "as fitted"
        tables.append(table.assign(varied=varied, encoder=encoder, **{name: own[name] for name in _SETTINGS}))
    order = {target.name: place for place, target in enumerate(targets)}
    table = pd.concat(tables)[_COLUMNS]
    return table.sort_values("word", key=lambda words: words.map(order), kind="stable", ignore_index=True)


def _tests_with(tests: DriftTests, settings: dict[str, Any], varied: str, given_vectors: bool) -> DriftTests:
    same_vectors = given_vectors or varied == "encoder"
    return build_tests(tests.documents, tests.windows.context_vectors if same_vectors else None, settings)
