import shutil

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


@pytest.fixture
def page():
    """A page in the machine's Chromium or Chrome. What goes wrong in it is collected in `page.errors`."""
    playwright = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("Neither chromium nor google-chrome is on the PATH")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=program) as browser:
        page = browser.new_page()
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        yield page
