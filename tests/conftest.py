import pytest
from helpers import quick_fit, topical_corpus


@pytest.fixture(scope="session")
def topical():
    return topical_corpus()


@pytest.fixture(scope="session")
def few_words():
    """`topical` with 26 words in place of 74, for comparing whole results: each word's test takes its time."""
    return topical_corpus(words_per_topic=4)


@pytest.fixture(scope="session")
def fitted(topical):
    return quick_fit("text ~ group + era", topical, cluster="author", epochs=10)
