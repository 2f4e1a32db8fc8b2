"""What the released version gave, and how it was called, still holds."""

import json
import math
import re
from functools import cache
from pathlib import Path

import pytest
from released import questions

FIXTURES = Path(__file__).parents[1] / "fixtures"
# Single-precision sums differ in their last digits between processors. Other random draws would differ in the first.
ROUNDING = {"rel": 2e-3, "abs": 2e-4, "nan_ok": True}
# The results that docs/upgrading.md lists as corrected.
CORRECTED = {
    "drift": ["estimate", "conf_low", "conf_high"],
    "drift between": ["estimate", "conf_low", "conf_high"],
    "compare": ["conf_low", "conf_high"],
    "similarity": ["conf_low", "conf_high", "note"],
    "similarity by": ["conf_low", "conf_high", "note"],
}
# On texts, HMC starts from single-precision vectors, and its paths magnify their last digits until the draws differ.
FREE_OF_DRAWS = ["settings", "vocab", "drift", "drift between", "placebo", "explain"]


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


@pytest.mark.parametrize("name", questions.FITS)
def test_a_fit_gives_the_released_answers(name):
    for question, answer in questions.answers(name).items():
        expected = recorded("results")[f"{name}: {question}"]
        if name == "hmc" and question not in FREE_OF_DRAWS:
            assert not isinstance(expected, dict) or expected.keys() <= answer.keys(), question
            continue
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
        assert [parameter for parameter in released if parameter not in current[name]] == [], name
        positional = [parameter for parameter in released if parameter[1] == "POSITIONAL_OR_KEYWORD"]
        assert current[name][: len(positional)] == positional, name
        added = [parameter for parameter in current[name] if parameter not in released]
        assert all(default != "required" for _, _, default in added), name
