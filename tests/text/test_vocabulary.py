import pandas as pd
import pytest

import socembed as se
from socembed._compute.progress import Progress
from socembed.text.corpus import TextOptions, build_corpus
from socembed.text.originals import Originals


@pytest.fixture(scope="module")
def corpus():
    texts = pd.Series(["the the the the the war war war war peace peace", "peace rare trade trade"])
    return build_corpus(Originals(texts), TextOptions(min_count=2, max_vocab=2, stopwords=["The"]), Progress())[0]


def test_most_frequent_first_and_windows_close_over_the_rest(corpus):
    assert corpus.vocabulary.words == ["war", "peace"]
    assert corpus.stream.ids.tolist() == [0, 0, 0, 0, 1, 1, 1]
    assert corpus.stream.starts.tolist() == [0, 6, 7]
    assert corpus.vocabulary.index("Peace") == 1


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("the", "stop word"),
        ("rare", "occurs 1 time, fewer than min_count=2"),
        ("trade", "occurs 2 times, but max_vocab=2"),
        ("peaec", "never occurs.*Did you mean 'peace'"),
        ("cold war", "splits it into 'cold', 'war'"),
    ],
)
def test_an_unknown_word_says_why(corpus, word, message):
    with pytest.raises(se.SocembedError, match=message) as caught:
        corpus.vocabulary.index(word)
    assert isinstance(caught.value, KeyError)
