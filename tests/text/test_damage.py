"""Damaged texts give the tokens of the clean ones, or are named."""

import html
import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import socembed as se
from socembed.runtime.progress import Progress
from socembed.text import numbering
from socembed.text.chunks import split_texts
from socembed.text.corpus import TextOptions, build_corpus
from socembed.text.originals import Originals
from socembed.text.repairs import repair
from socembed.text.signs import Survey, signs_in
from socembed.text.tokenizer import tokenize

CLEAN = 'Jobs & wages don’t rise.\nThe café in Zürich said "no" — it\'s £5 for Ann’s crème.\r\nThat is all.'


def read(texts, **options):
    return build_corpus(Originals(pd.Series(list(texts), dtype=object)), TextOptions(**options), Progress())[0]


def tokens(corpus):
    return [
        [corpus.vocabulary.types[i] for i in ids] for ids in np.split(corpus.tokens.ids, corpus.tokens.starts[1:-1])
    ]


def misread(text, encoding="sloppy-windows-1252"):
    return text.encode().decode(encoding)


DAMAGE = {
    "entities": html.escape,
    "entities twice": lambda text: html.escape(html.escape(text)),
    "numeric entities": lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
    "cp1252": misread,
    "cp1252 twice": lambda text: misread(misread(text)),
    "latin-1": lambda text: misread(text, "latin-1"),
    "macroman": lambda text: misread(text, "macroman"),
    "half of it": lambda text: misread(text[:40]) + text[40:],
    "control codes": lambda text: text.encode("cp1252").decode("latin-1"),
    "line breaks": lambda text: text.replace("\n", "\\n").replace("\r", "\\r"),
    "line breaks twice": lambda text: text.replace("\n", "\\\\n"),
    "json": json.dumps,
    "excel": lambda text: text.replace("\r", "_x000D_"),
    "bytes": lambda text: str(text.encode()),
    "bytes cut off": lambda text: str(text.encode())[:-1],
    "bytes of cp1252": lambda text: str(text.encode("cp1252")),
    "all at once": lambda text: str(misread(html.escape(text)).encode()),
    "R's code points": lambda text: "".join(c if c.isascii() else f"<U+{ord(c):04X}>" for c in text),
    "R's bytes": lambda text: "".join(chr(b) if b < 128 else f"<{b:x}>" for b in text.encode()),
    "colours": lambda text: text.replace("wages", "\x1b[31mwages\x1b[0m"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_gives_the_clean_tokens_and_is_counted(kind):
    damaged = DAMAGE[kind](CLEAN)
    assert tokenize(damaged) != tokenize(CLEAN)
    corpus = read([CLEAN, damaged, damaged])
    assert tokens(corpus) == [tokenize(CLEAN)] * 3
    assert corpus.vocabulary.names == read([CLEAN] * 3).vocabulary.names
    (note,) = corpus.notes
    assert re.match("Repaired .* in 2 documents", note)
    assert tokenize(corpus.originals[1]) == tokenize(CLEAN)
    assert corpus.originals.checksums().tolist() == Originals(pd.Series([CLEAN, damaged, damaged])).checksums().tolist()


@pytest.mark.parametrize(
    "text", ["Правительство решило", "η κυβέρνηση", "الحكومة قررت", "voilà déjà à Paris", "ok 😀 go"]
)
def test_other_scripts_are_repaired(text):
    for damaged in (misread(text), json.dumps(text)[1:-1], str(text.encode())):
        assert repair(damaged)[0] == text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "AT&T; R&D; x < y & y > z; he was # 1 at 5 @ $3",
        "A IRMÃ NÃO vê a maçã. « Été » à côté. Großer Spaß… „süß“ Å være på Ås. ВІКІ і СІМ’Я",
        r"Open C:\temp\reports or D:\users\tom",
        r"Let $\theta$ be \textbf{small}, 3 \times 4",
        "b'day cake for all",
        "pre- and post-war well-being",
        "[Applause] Well ... I never [Laughter]",
        "['a', 'whole', 'list', 'of', 'tokens']",
    ],
)
def test_a_clean_text_is_left_alone(text):
    corpus = read([text])
    assert (tokens(corpus), corpus.notes, corpus.originals[0]) == ([tokenize(text)], [], text)


PIECES = [*"ab \n\\;'\"Ã©\xa0\x92é<>", "&amp;", "&#39;", "\\n", "b'", "_x000D_", "â€™", "\\xc3", "\\ud83d", "\ude00"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=6))
def test_a_text_is_tokenised_as_its_original_is_given_back(texts):
    texts = [text + ending for text in texts for ending in ("", " word")] + ["two words"]
    with warnings.catch_warnings(action="ignore", category=se.SocembedWarning):
        corpus = read(texts)
    assert tokens(corpus) == [tokenize(text) for text in corpus.originals]


def test_the_quick_search_misses_no_sign():
    codes = [*range(0x21, 0x250), *range(0x2000, 0x2200), *range(0x2300, 0x3400, 3), 0xFFFD, 0x1F600]
    chunks = [form.format(chr(code)) for code in codes for form in ("a{}", "{}b", "a{}??")]
    chunks += ["bit.ly/a", "http://a", "www.a", "\ud83d\ude00", "вЂ™", "_x000D_", "b'a"]
    assert Survey().look(split_texts(chunks)).tolist() == list(map(signs_in, chunks))


def test_a_sharp_s_before_a_quote_is_not_taken_for_another_script():
    assert repair("ein \x84Gruß\x93")[0] == "ein „Gruß“"


def test_the_addresses_keep_their_tokens(sotu):
    texts = sotu["text"].iloc[[156, 193, 236]]  # the first two have a stray hyphen at the end of a line
    corpus = read([*texts, *sotu["text"].head(20)])
    assert (tokens(corpus)[:3], corpus.notes) == (list(map(tokenize, texts)), [])


def test_repair_can_be_turned_off():
    corpus = read(["jobs &amp; govern-\nment government"], repair=False)
    assert tokens(corpus) == [["jobs", "amp", "govern", "ment", "government"]]
    assert corpus.originals[0].startswith("jobs &amp;")
    assert corpus.notes[0].startswith("Not repaired, since repair=False: HTML entities such as &amp; in 1 document.")


@pytest.mark.parametrize(
    ("text", "tokenizer"), [("jobs &amp; donâ€™t", str.split), (["jobs", "&amp;", "donâ€™t"], None)]
)
def test_own_tokens_are_kept_and_their_damage_is_named(text, tokenizer):
    with pytest.warns(se.SocembedWarning, match="entities such as &amp; in 1 document; .*wrong encoding in 1 doc"):
        corpus = read([text], tokenizer=tokenizer)
    assert (tokens(corpus), corpus.originals[0]) == ([["jobs", "&amp;", "donâ€™t"]], text)


@pytest.mark.parametrize("hyphen", ["-\n", "-\r\n", "- \n  ", "\u00ad\n", "¬\n", "-\\n"])
def test_a_word_split_at_a_line_end_is_rejoined(hyphen, monkeypatch):
    monkeypatch.setattr(numbering, "_BATCH_CHARACTERS", 20)
    texts = [["a", "list"], f"The Govern{hyphen}ment went a long way a{hyphen}long.", "", "government along"]
    corpus = read(texts)
    assert tokens(corpus)[1:] == [["the", "government", "went", "a", "long", "way", "along"], ["government", "along"]]
    assert corpus.notes[-1] == "Repaired 2 words that a hyphen split at the end of a line."


def test_a_compound_at_a_line_end_stays_two_words():
    corpus = read(["our well-\nbeing", "well-being, Well-being or wellbeing"])
    assert (tokens(corpus)[0], corpus.notes) == (["our", "well", "being"], [])


LONG = [f"secret{i}" for i in range(1001)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a secret govern-\nment", "Left in two: 1 word"),
        ("a secret govern- ment or government", "1 word split by a hyphen and a space"),
        ("a secret<br />story", "HTML tags"),
        ("<p>a secret</p>", "HTML tags"),
        ("a secret caf\ufffd", "wrong encoding destroyed"),
        ("a secret donâ??t", "wrong encoding destroyed"),
        (r"a secret\nin C:\Users", r"\\n or \\x written out"),
        ("secret don=E2=80=99t", "e-mail's codes"),
        *((f"a secret {item}", "tokenizer='social'") for item in ["#metoo", "@name", "https://t.co/x", "😀"]),
        (str(np.array(LONG)), "only the ends of a list"),
        (repr(np.array(LONG)), "only the ends of a list"),
        (str(pd.Series(LONG)), "only the ends of a list"),
        ("[secret, tokens, in, a, cell, that, was, cu...", "only the ends of a list"),
        (["secret", "b", "c", "...", "x", "y", "z"], "only the ends of a list"),
        (["This is a secret.", "Here is one more."], "whole sentences"),
        (list("a secret text in letters"), "single letters"),
        (" ".join("a secret text in letters"), "single letters"),
    ],
)
def test_the_rest_is_named_without_quoting_the_text(text, message):
    with pytest.warns(se.SocembedWarning, match=message):
        (note,) = read(["clean words", text]).notes
    assert re.search(message, note)
    assert "secret" not in note


def test_an_empty_vocabulary_names_its_likely_cause():
    with pytest.warns(se.SocembedWarning), pytest.raises(se.SocembedError, match=r"is empty.*whole sentences"):
        read([["This is one sentence.", "Here is one more."]], min_count=2)


def test_rare_links_and_single_characters_that_are_words_are_not_named():
    assert read(["see https://example.org", *["clean words"] * 30]).notes == []
    assert read([list("我们今天讨论经济政策这个问题"), ["new york city", "is", "big"]]).notes == []
