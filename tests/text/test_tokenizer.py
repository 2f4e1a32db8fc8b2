import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import socembed as se
from socembed._compute.progress import Progress
from socembed.text.numbering import number_texts, split_texts
from socembed.text.tokenizer import tokenize


def decode(encoded):
    return [[encoded.types[i] for i in ids] for ids in np.split(encoded.ids, encoded.starts[1:-1])]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("The Nation's debt: $1,200.50!", ["the", "nation's", "debt", "1,200.50"]),
        ("‘Don’t’ — ﬁne co\u00adoperation", ["don't", "fine", "cooperation"]),
        ("well-being well–being", ["well", "being", "well", "being"]),
        ("Größe naïve Москва ΕΛΛΆΔΑ", ["größe", "naïve", "москва", "ελλάδα"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("l’État dell'anno o'clock", ["l'", "état", "dell'", "anno", "o'clock"]),
        ("... _ !", []),
    ],
)
def test_tokens(text, tokens):
    assert tokenize(text) == tokens


@given(st.text(st.characters(max_codepoint=0x1EFF)))
def test_unicode_form_does_not_matter(text):
    assert tokenize(unicodedata.normalize("NFD", text)) == tokenize(unicodedata.normalize("NFC", text))


@given(st.lists(st.text() | st.text("abL' .,1\n\u00a0É-_`’“—"), min_size=1, max_size=5))
def test_tokenising_by_distinct_chunks_equals_tokenising_whole_texts(texts):
    assert decode(number_texts(texts, None, Progress())) == [tokenize(text) for text in texts]


def test_token_lists_and_own_tokenizer_are_taken_as_they_are():
    encoded = number_texts([["New York", "A"], "A|b c", np.array(["A"])], lambda t: t.split("|"), Progress())
    assert decode(encoded) == [["New York", "A"], ["A", "b c"], ["A"]]


@pytest.mark.parametrize(
    ("texts", "tokenizer", "message"),
    [(["a b"], str.lower, "list of strings"), ([[1, 2]], None, "must be strings"), ([[["a"]]], None, "flat list")],
)
def test_bad_tokens(texts, tokenizer, message):
    with pytest.raises(se.SocembedError, match=message):
        number_texts(texts, tokenizer, Progress())


@given(st.lists(st.lists(st.sampled_from("ab é\n\t\ud800"), max_size=30).map("".join), max_size=8))
def test_chunks_equal_a_plain_split(texts):
    distinct, stream = split_texts(texts)
    chunks = [chunk.decode(errors="surrogatepass") for chunk in distinct]
    found = [[chunks[i] for i in ids] for ids in np.split(stream.ids, stream.starts[1:])[:-1]]
    assert found == [text.split() for text in texts]
