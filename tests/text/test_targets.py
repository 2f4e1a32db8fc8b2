"""Patterns against regular expressions on the joined tokens, and quotations against the texts."""

import re
import unicodedata

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import socembed as se
from socembed._compute.progress import Progress
from socembed.text.corpus import TextOptions, build_corpus
from socembed.text.originals import Originals
from socembed.text.places import find_places, passages
from socembed.text.targets import TargetFinder


def read(texts, **options):
    corpus = build_corpus(Originals(pd.Series(texts)), TextOptions(**options), Progress())[0]
    return corpus, TargetFinder(corpus.vocabulary, corpus.tokens)


def quotes(texts, word, width=2, **options):
    corpus, finder = read(texts, **options)
    return [passage.marked() for passage in passages(corpus, find_places(corpus, finder.one(word)), width)]


def test_a_concept_pools_words_globs_phrases_and_rare_words():
    texts = ["An illegal alien. Illegal-Aliens, an alien immigrant!", "Immigration is not illegal", "alien is an alien"]
    _, finder = read(texts, min_count=2)
    table = finder.match_table({"them": ["IMMIGRA*", "illegal alien*", "alien"]})
    assert dict(zip(table["form"], table["n"], strict=True)) == {
        "alien": 3,  # not the one in the phrase; and no phrase runs from one document into the next
        "illegal alien": 1,
        "illegal aliens": 1,
        "immigrant": 1,
        "immigration": 1,
    }
    assert set(table["target"]) == {"them"}


def test_a_phrase_that_the_fit_joined_is_found_by_a_glob():
    _, finder = read(["social security and social work and social securities"], phrases=["social security"])
    assert sorted(finder.match_table("social secur*")["form"]) == ["social securities", "social security"]


WORDS = st.sampled_from(["a", "ab", "b", "ba", "c"])
PATTERNS = st.lists(st.sampled_from(["a", "b", "a*", "?b", "c", "*"]), min_size=1, max_size=3).map(" ".join)


@pytest.mark.filterwarnings("ignore:Of the patterns")
@given(st.lists(st.lists(WORDS, min_size=1, max_size=12), max_size=4), st.lists(PATTERNS, min_size=1, max_size=3))
def test_matches_are_those_of_a_regular_expression(documents, patterns):
    texts = [" ".join(words) for words in [*documents, ["a", "b"]]]
    longest_first = sorted(patterns, key=lambda pattern: -pattern.count(" "))
    either = "|".join(p.replace("*", r"\w*").replace("?", r"\w") for p in longest_first)
    expected = [found for text in texts for found in re.findall(rf"(?<!\S)(?:{either})(?!\S)", text)]
    table = read(texts)[1].match_table({"x": patterns})
    assert dict(zip(table["form"], table["n"], strict=True)) == pd.Series(expected).value_counts().to_dict()


def test_what_matches_nothing_is_named():
    _, finder = read(["tax and taxes and more"])
    with pytest.warns(se.SocembedWarning, match=r"'fiscal'.*'levy\*', 'more tax'"):
        assert finder.one({"fiscal": ["tax*", "levy*", "more tax"]}).n == 2
    with pytest.raises(se.SocembedError, match=r"Nothing in the texts matches 'levy\*'"):
        finder.several(["tax", "levy*"], "words=")
    for asked, message in [
        ({"a": []}, "needs a list"),
        ({"a": [3]}, "needs a list"),
        ({"a": ["tax"], "b": ["more"]}, "one word or concept"),
        (["tax", "taxes"], "To pool several"),
    ]:
        with pytest.raises(se.SocembedError, match=message):
            finder.one(asked)


@pytest.mark.parametrize(
    ("text", "word", "options", "expected"),
    [
        ('He said: "No new\n TAXES!" And left, then.', "taxes", {}, '"No new [[TAXES]]!" And left,'),
        ("Tax first, as ever and always.", "tax", {}, "[[Tax]] first, as"),
        ("So, the Human  Rights Act (1998) came", "human rights", {}, "So, the [[Human Rights]] Act (1998)"),
        ("x Social Security is a tax.", "tax", {"phrases": ["social security"]}, "is a [[tax]]."),
        ("x y Social Security is.", "social security", {"phrases": ["social security"]}, "x y [[Social Security]] is."),
        ("ﬁne ½ Straße, l’État paie", "état", {}, "Straße, l’[[État]] paie"),
        (unicodedata.normalize("NFD", "é è à Café noir"), "café", {}, "è à [[Café]] noir"),
        (
            "We kept taxing, all day long",
            "taxi",
            {"tokenizer": lambda s: [w[:4] for w in s.split()]},
            "We kept [[taxing]], all day",
        ),
        (
            "A big part of art is it",
            "art",
            {"tokenizer": lambda s: [w for w in s.split() if len(w) == 3]},
            "big part of [[art]]",
        ),
        (
            "我们要求自由和平等。",
            "自由",
            {"tokenizer": lambda _: ["我们", "要求", "自由", "和", "平等"]},
            "我们要求[[自由]]和平等。",
        ),
        (["Already", "Split", "here"], "Split", {}, "Already [[Split]] here"),
    ],
)
def test_a_quotation_is_the_text_as_written(text, word, options, expected):
    (found,) = quotes([text], word, **options)
    assert unicodedata.normalize("NFC", found) == expected


@given(st.text("aAbé İß.,'’-1\n", max_size=40))
def test_every_use_is_marked_where_it_stands(noise):
    found = quotes([f"{noise} Tax {noise} tAX, z {noise}"], "tax", 3)
    assert [re.search(r"\[\[(.*)\]\]", passage)[1] for passage in found] == ["Tax", "tAX"]


@given(
    st.lists(st.lists(WORDS, min_size=1, max_size=12), max_size=4),
    PATTERNS,
    st.lists(st.lists(WORDS, min_size=2, max_size=3).map(" ".join), max_size=3),
)
@pytest.mark.filterwarnings("ignore:Of the patterns", "ignore:These phrases never occur")
def test_a_concept_finds_the_same_documents_whatever_phrases_were_joined(documents, pattern, phrases):
    texts, found = [" ".join(words) for words in [*documents, ["a", "b"], ["y"], ["z"]]], []
    for corpus, finder in (read(texts), read(texts, phrases=phrases)):
        is_matched = len(finder.match_table({"x": [pattern]})) > 0
        found.append(set(find_places(corpus, finder.one({"x": [pattern]})).documents) if is_matched else set())
    assert found[0] == found[1]


def test_patterns_reach_into_and_across_joined_phrases():
    texts = ["Social security is secure security", "The United States of America", "united states"]
    _, finder = read(texts, phrases=["social security", "united states"])
    counts = {"secur*": 3, "united states of america": 1, "states of americ*": 1, "the united": 1, "security": 1}
    assert {pattern: finder.one(pattern).n for pattern in counts} == counts
    assert finder.match_table("security")["n"].tolist() == [1]
    assert finder.one({"any": ["security"]}).n == 2
    with pytest.raises(se.SocembedError, match="Nothing in the texts"):
        finder.one("so*ty")
    with pytest.raises(se.SocembedError, match="part of 'united states'"):
        finder.one("states")


@pytest.mark.parametrize(
    ("pattern", "globs"),
    [
        ("tax.*", "'tax*'"),
        (r"\btax\w+", "'tax*'"),
        ("^tax$", "'tax'"),
        ("tax|levy", "'tax', 'levy'"),
        ("tax(es)?", "'tax', 'taxes'"),
        ("organi[sz]e", "'organi?e'"),
    ],
)
def test_a_regular_expression_is_named_with_its_glob(pattern, globs):
    _, finder = read(["tax cuts and taxes organise a levy"])
    for asked in (pattern, {"x": [pattern]}):
        with pytest.raises(se.SocembedError, match=f"regular expression.*Write {re.escape(globs)}, and"):
            finder.one(asked)


@pytest.mark.parametrize("pattern", ["C++", "C#", "$100", "100%", "£100 million", ".NET", "#c", "-100", "c++ code*"])
@pytest.mark.filterwarnings("ignore:Found hashtags")
def test_a_pattern_that_the_tokeniser_would_change_is_refused(pattern):
    texts = ["c code net 100 million", "C++ code C# $100 100% £100 million .NET #c -100 c++ codes"]
    with pytest.raises(se.SocembedError, match=r"The tokeniser drops.*reads.*tokenizer="):
        read(texts)[1].one({"x": [pattern]})
    assert read(texts, tokenizer=str.split)[1].one({"x": [pattern]}).n == 1


@pytest.mark.parametrize("pattern", ["anti-war", "U.S.", "l'état", "don’t", "don`t", "R&D", "9/11", "anti-*", "3.5"])
def test_ordinary_punctuation_is_no_fault(pattern):
    assert read(["The anti-war U.S. don't, l'état; R&D 9/11 3.5"])[1].one({"x": [pattern]}).n == 1


def test_a_glob_may_have_a_dot_where_the_users_own_tokens_do():
    _, finder = read([["tax.noun", "tax.verb", "taxes"]])
    assert finder.one("tax.*").n == 2
    with pytest.raises(se.SocembedError, match="regular expression"):
        finder.one("taxe.*")
