import pytest
from contexts.toy_encoder import short_texts
from helpers import quick_fit


@pytest.fixture(scope="session")
def texts():
    return short_texts()


@pytest.fixture(scope="session")
def plain(texts):
    """A fit with the windows, to be updated with an encoder."""
    return quick_fit("text ~ group", texts, cluster="author", epochs=1)
