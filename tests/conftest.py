import pytest
from helpers import quick_fit, topical_corpus


@pytest.fixture(scope="session")
def topical():
    return topical_corpus()


@pytest.fixture(scope="session")
def fitted(topical):
    return quick_fit("text ~ group + era", topical, cluster="author", epochs=10)
