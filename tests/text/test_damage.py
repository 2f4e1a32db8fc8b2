"""Damaged texts give the tokens of the clean ones, or are refused."""

import html
import json
import quopri
import re
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import socembed as se
from socembed._compute.progress import Progress
from socembed.text import numbering
from socembed.text.corpus import TextOptions, build_corpus
from socembed.text.damage import signs_in, signs_of
from socembed.text.originals import Originals
from socembed.text.repairs import repair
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
    "tags": lambda text: "<p>" + text.replace("\n", "<br />").replace("wages", '<a href="/x?a=b">wa<b>ges</b></a>'),
    "a page": lambda text: (
        "<!DOCTYPE html><html><head><style>p {color: red}</style><script>if (a<b) go()</script></head><!-- menu -->"
        f"<BODY class=x><section hidden id='a'>{html.escape(text)}<o:p></o:p><img src='a.png' alt=\"a > b\"></section>"
    ),
    "escaped tags": lambda text: html.escape(f"<div>{text}</div>"),
    "a tag cut off": lambda text: f'{text} <a href="http://exa',
    "entities cut": lambda text: text.replace("&", "&amp"),
    "e-mail": lambda text: quopri.encodestring(text.replace("\n", " ").encode()).decode(),
    "e-mail in cp1252": lambda text: quopri.encodestring(text.encode("cp1252")).decode(),
    "lost apostrophes": lambda text: text.replace("’", "\ufffd").replace("'", "â??"),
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
        r"With $\alpha$ fixed, \nu is \not small \newline here",
        "n=20, country=DE, x = 3, if a<b and c>d <laughter> I <3 it, ann <ann@mail.org> x <p then",
        "b'day cake for all",
        "pre- and post-war well-being",
        "[Applause] Well ... I never [Laughter]",
        "['a', 'whole', 'list', 'of', 'tokens']",
    ],
)
def test_a_clean_text_is_left_alone(text):
    corpus = read([text])
    assert (tokens(corpus), corpus.notes, corpus.originals[0]) == ([tokenize(text)], [], text)


PIECES = [*"ab \n\\;'\"Ã©\xa0\x92é<>=", "&amp;", "&#39;", "\\n", "b'", "_x000D_", "â€™", "\\xc3", "\\ud83d", "\ude00"]
PIECES += ["<p", "</b>", "<!--", "-->", "=C3", "=A9", "&amp", "\ufffd", "t", "C:\\Us", "http://"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=6))
def test_a_text_is_tokenised_as_its_original_is_given_back(texts):
    texts = [text + ending for text in texts for ending in ("", " word")] + ["two words"]
    with (
        warnings.catch_warnings(action="ignore", category=se.SocembedWarning),
        mock.patch("socembed.text.damage._MOST_BROKEN", np.inf),  # so that lost letters are not refused
    ):
        corpus = read(texts)
    assert tokens(corpus) == [tokenize(text) for text in corpus.originals]


def test_the_quick_search_misses_no_sign():
    codes = [*range(0x21, 0x250), *range(0x2000, 0x2200), *range(0x2300, 0x3400, 3), 0xFFFD, 0x1F600]
    chunks = [form.format(chr(code)) for code in codes for form in ("a{}", "{}b", "a{}??")]
    chunks += ["bit.ly/a", "http://a", "www.a", "\ud83d\ude00", "вЂ™", "_x000D_", "b'a", "WWW.A", "A.COM/b"]
    assert signs_of(chunks).tolist() == list(map(signs_in, chunks))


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
    ("text", "expected"),
    [
        ("<p>one</p><p>two<br>three</p>", "one two three"),
        ("if x<y then stop <laughter> now<br />go", "if x y then stop laughter now go"),
        (r"a secret\nin C:\Users\new", "a secret in c users new"),
        ("a long line " * 6 + "govern=\nment", "a long line " * 6 + "government"),
        ("f=FCr ein caf=E9", "für ein café"),
        ("the consti-\ntution", "the constitution"),
        ("a govern- ment, pre- and post-war, and a government", "a government pre and post war and a government"),
        ("see https://t.co/x, WWW.BBC.CO.UK or Http:// now", "see or now"),
    ],
)
def test_what_is_no_word_goes_and_is_counted(text, expected):
    corpus = read([text])
    assert tokens(corpus) == [expected.split()]
    (note,) = corpus.notes
    assert re.match(r"(Repaired|Found links).* 1 (document|word)", note)


def test_a_rare_hyphen_before_a_space_is_a_dash():
    assert tokens(read(["to me- at last meat", "clean words " * 2000]))[0] == ["to", "me", "at", "last", "meat"]


def test_a_hyphen_before_a_word_of_the_corpus_is_a_compound():
    corpus = read(["the post-\nwar years", "a war"])
    assert tokens(corpus)[0] == ["the", "post", "war", "years"]
    assert corpus.notes[0].startswith("Took 1 word with a hyphen at the end of a line as two")


@pytest.mark.parametrize("item", ["#metoo", "@name", "😀"])
def test_posts_point_to_the_social_tokeniser(item):
    with pytest.warns(se.SocembedWarning, match="tokenizer='social'"):
        read(["clean words", f"a {item}"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a secret d\ufffdj\ufffd vu", "wrong encoding destroyed"),
        (str(np.array(LONG)), "only the ends of a list"),
        (repr(np.array(LONG)), "only the ends of a list"),
        (str(pd.Series(LONG)), "only the ends of a list"),
        ("[secret, tokens, in, a, cell, that, was, cu...", "only the ends of a list"),
        (["secret", "b", "c", "...", "x", "y", "z"], "only the ends of a list"),
        (["This is a secret.", "Here is one more."], "whole sentences"),
    ],
)
def test_what_cannot_be_repaired_is_refused_without_quoting_the_text(text, message):
    with pytest.raises(se.SocembedError, match=f"{message}.*repair=False") as caught:
        read(["clean words", text])
    (note,) = read(["clean words", text], repair=False).notes
    assert re.search(message, note)
    assert "secret" not in note + str(caught.value)


@pytest.mark.parametrize(
    "texts",
    [
        ["clean words " * 500 + "d\ufffdj\ufffd vu"],
        ["he said \ufffdno more\ufffd"],
        [str(np.array(LONG)), *["clean words"] * 1000],
    ],
)
def test_stray_or_harmless_damage_is_only_counted(texts):
    (note,) = read(texts).notes
    assert "in 1 document." in note


@pytest.mark.parametrize("text", [list("a secret text in letters"), " ".join("a secret text in letters")])
def test_letters_as_tokens_are_named(text):
    with pytest.warns(se.SocembedWarning, match="single letters"):
        (note,) = read(["clean words", text]).notes
    assert "secret" not in note


def test_an_empty_vocabulary_names_its_likely_cause():
    with pytest.raises(se.SocembedError, match=r"is empty.*whole sentences"):
        read([["This is one sentence.", "Here is one more."]], min_count=2, repair=False)


def test_single_characters_that_are_words_or_a_heading_are_not_named():
    assert read([list("我们今天讨论经济政策这个问题"), ["new york city", "is", "big"]]).notes == []
    assert read(["T H E  B U D G E T  S P E E C H " + "clean words " * 20]).notes == []


@pytest.mark.parametrize("tokenizer", ["default", "social"])
@pytest.mark.parametrize("kind", ["with-texts", "without-texts"])
def test_a_model_of_an_earlier_release_keeps_its_own_repairs(tokenizer, kind, tmp_path):
    folder = Path(__file__).parent / "earlier_repairs"
    data = pd.read_json(folder / "texts.json")
    se.load(folder / f"{tokenizer}-{kind}.socembed").save(tmp_path / "again", corpus=kind == "with-texts")
    damage = {"br", "e2", "ment", "tution", "nin", "amp", "don"} | ({"https"} if tokenizer == "default" else set())
    assert not damage & set(read(data["text"].str.replace("\ufffdj", ""), tokenizer="social").vocabulary.types)
    for path in (folder / f"{tokenizer}-{kind}.socembed", tmp_path / "again"):
        corpus = se.load(path, data=data)._tests.documents.corpus
        assert damage <= set(corpus.vocabulary.types)
        assert list(corpus.originals) == data["text"].str.replace("&lt;", "<").tolist()


def test_a_script_without_spaces_is_segmented():
    texts = ["我们今天在这里讨论经济发展的问题", "政府必须保护人民的权利和自由"]
    assert {"经济", "政府", "自由"} <= set(read(texts).vocabulary.words)
    assert "我" in read(texts, tokenizer=list).vocabulary.words
