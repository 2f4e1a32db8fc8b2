"""What the released version gave, and how it was called, still holds."""

import json
import math
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from released import questions

from socembed import api
from socembed.fitting.restoring import _seeded_vectors
from socembed.fitting.training import build_tests
from socembed.text.corpus import Order

FIXTURES = Path(__file__).parents[1] / "fixtures"
# Single-precision sums differ in their last digits between processors. Other random draws would differ in the first.
ROUNDING = {"rel": 2e-3, "abs": 2e-4, "nan_ok": True}
# The results that CHANGELOG.md lists as corrected.
CORRECTED = {
    "drift": ["estimate", "conf_low", "conf_high"],
    "drift between": ["estimate", "conf_low", "conf_high"],
    "compare": ["conf_low", "conf_high"],
    "similarity": ["conf_low", "conf_high", "note"],
    "similarity by": ["conf_low", "conf_high", "note"],
}
# On texts, HMC starts from single-precision vectors, and its paths magnify their last digits until the draws differ.
FREE_OF_DRAWS = ["settings", "vocab", "drift", "drift between", "placebo", "explain"]
ADVICE = re.compile("No cluster was given|Not clustered")
# The defaults that CHANGELOG.md lists as changed.
NEW_DEFAULTS = {"socembed.fit": "cluster", "socembed.Results.save": "corpus"}


@cache
def recorded(name):
    return json.loads((FIXTURES / f"released-{name}.json").read_text())


def assert_holds(found, expected, where):
    """A table may have gained columns, and `settings` keys."""
    if isinstance(expected, dict):
        assert [key for key in found if key in expected] == list(expected), where
        for key in expected:
            assert_holds(found[key], expected[key], f"{where}, {key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for one, other in zip(found, expected, strict=True):
            assert_holds(one, other, where)
    elif isinstance(expected, float) and ", p_" in where and expected > 0:  # rounding acts on its exponent
        assert found == pytest.approx(expected, rel=ROUNDING["rel"] * max(1, -math.log10(expected)), abs=0), where
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, **ROUNDING), where
    elif isinstance(expected, str):
        assert without_rounding_noise(found) == without_rounding_noise(expected), where
    else:
        assert found == expected, where


def without_rounding_noise(text):
    return re.sub(r"\d+ rounds? of L-BFGS, scaled gradient [-\de.]+", "", text)


def by_word(table):
    order = sorted(range(len(table["word"])), key=lambda row: (table["term"][row], table["word"][row]))
    return {column: [values[row] for row in order] for column, values in table.items() if column != "index"}


@pytest.fixture
def seeded_test(monkeypatch):
    """Give new fits the test that a saved model of that release keeps: with its vectors, and in the rows' order."""

    def with_seed(documents, given, settings, encoded):
        corpus = replace(documents.corpus, order=Order(np.arange(len(documents.table.frame)), settings["seed"]))
        vectors = _seeded_vectors(corpus, settings) if given is None else given
        return build_tests(replace(documents, corpus=corpus), vectors, settings, encoded)

    monkeypatch.setattr(api, "build_tests", with_seed)


@pytest.mark.parametrize("name", questions.FITS)
def test_a_fit_gives_the_released_answers(name, seeded_test):
    for question, answer in questions.answers(name).items():
        expected = recorded("results")[f"{name}: {question}"]
        if name == "hmc" and question not in FREE_OF_DRAWS:
            assert not isinstance(expected, dict) or expected.keys() <= answer.keys(), question
            continue
        if question == "notes":  # the advice on clusters is new
            answer, expected = (sorted(n for n in own if not ADVICE.match(n)) for own in (answer, expected))
        if question == "examples" and "passage" in answer:  # the word is now marked
            answer["passage"] = [passage.replace("[[cell]]", "cell") for passage in answer["passage"]]
        if question in CORRECTED and "word" in expected:  # the order of the rows follows the estimate
            answer, expected = by_word(answer), by_word(expected)
        from_draws = question.startswith("similarity") and name.endswith(tuple(questions.FOR_PAIRS))
        if question in CORRECTED and not from_draws:
            expected = {column: values for column, values in expected.items() if column not in CORRECTED[question]}
        assert_holds(answer, expected, question)


def test_every_released_call_is_still_valid():
    current = questions.signatures()
    for name, released in recorded("signatures").items():
        released = [
            next(now for now in current[name] if now[:2] == own[:2]) if own[0] == NEW_DEFAULTS.get(name) else own
            for own in released
        ]
        assert [parameter for parameter in released if parameter not in current[name]] == [], name
        positional = [parameter for parameter in released if parameter[1] == "POSITIONAL_OR_KEYWORD"]
        assert current[name][: len(positional)] == positional, name
        added = [parameter for parameter in current[name] if parameter not in released]
        assert all(default != "required" for _, _, default in added), name
