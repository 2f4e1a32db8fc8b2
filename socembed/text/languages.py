"""What libraries know of a language's stop words and number words."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

from socembed.text.tokenizer import tokenize

_LEAST_COVERAGE = 0.1  # of the tokens, for a language's stop words
# The short English list lacks the modal verbs, and two more function words that a corpus's period makes uneven.
_ALSO_ENGLISH = {"can", "may", "might", "must", "shall", "will", "upon", "us"}
_SPELLED = [*range(21), *range(30, 100, 10), 100, 1000, 10**6, 10**9, 10**12]


@dataclass(frozen=True)
class Language:
    """`grammar` are function words for certain. `stop_words` is a long list, which has ordinary words too.

    `capitalised_months` are the months that the language writes with a capital, and `numbers` has the others.
    English stands in for a language that is not `recognised`.
    """

    grammar: frozenset[str]
    stop_words: frozenset[str]
    numbers: frozenset[str]
    capitalised_months: frozenset[str]
    recognised: bool = True


def language_of(shares: Mapping[str, float]) -> Language:
    """The language whose stop words make most of the tokens, given the frequent words' shares of those."""
    import stopwordsiso

    coverage = {
        code: sum(shares[word] for word in stopwordsiso.stopwords(code) & shares.keys())
        for code in sorted(stopwordsiso.langs())
    }
    code = max(coverage, key=coverage.__getitem__)
    return _language(code) if coverage[code] >= _LEAST_COVERAGE else replace(_language("en"), recognised=False)


@cache
def _language(code: str) -> Language:
    import babel
    import stopwords
    import stopwordsiso

    grammar = frozenset(stopwords.safe_get_stopwords(code)) | (_ALSO_ENGLISH if code == "en" else set())
    months = {name for use in babel.Locale(code).months.values() for name in use["wide"].values()}
    numbers = _number_words(code) | {month for month in months if month.islower()}
    capitalised = {month.lower() for month in months if not month.islower()}
    return Language(grammar, frozenset(stopwordsiso.stopwords(code)), frozenset(numbers), frozenset(capitalised))


def _number_words(code: str) -> set[str]:
    """Cardinals and ordinals, with the plurals that end in s ("millions")."""
    from num2words import num2words

    words: set[str] = set()
    for number in _SPELLED:
        for form in ("cardinal", "ordinal"):
            with contextlib.suppress(NotImplementedError):  # the library lacks some languages, and some ordinals
                words.update(tokenize(num2words(number, lang=code, to=form)))
    return words | {f"{word}s" for word in words if len(word) > 2}
