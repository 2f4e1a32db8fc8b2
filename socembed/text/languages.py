"""What libraries know of a language's stop words and number words."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

from socembed.text.tokenizer import tokenize

_LEAST_COVERAGE = 0.1  # of the tokens, for a language's stop words
_SPELLED = [*range(21), *range(30, 100, 10), 100, 1000, 10**6, 10**9, 10**12]

# Published stop lists have nouns, such as "man", "work" and "Zeit". For two languages, the pronouns, determiners,
# prepositions, conjunctions, auxiliaries and particles that the short list lacks take the place of the long list.
_CLOSED_CLASSES = {
    "en": """
        us thou thee thy ye others none whose whatever whichever whoever anybody anyone anything everybody everyone
        everything nobody nothing somebody someone something another either neither every many much several less least
        enough across along amid among amongst around behind beside besides beyond despite except onto per throughout
        till toward towards unto upon via within without although though since unless whereas whether whilst lest yet
        whenever wherever whereby wherein hereby herein thereby therein thereof thereto can may might must shall will
        also however therefore thus hence moreover furthermore nevertheless otherwise indeed instead else almost already
        always ever never often now still even just perhaps quite rather
    """,
    "de": """
        mich mir dich dir ihn ihm ihnen uns euch man selbst einander etwas nichts jemand niemand denen deren wem wen
        alle allem allen aller alles andere anderem anderen anderer anderes beide beiden einige einigen manche viel
        viele vielen mehr welche welchem welchen welcher welches ab außer gegen gegenüber neben ohne seit um während
        wegen zwischen bevor denn indem ob obwohl sondern weder weil habe haben hast hat hätte hätten sei war waren wäre
        gewesen wurde wurden worden würde würden darf dürfen konnte könnte mag möchte muss musste sollte will wollen
        wollte also dabei dafür damit dann daran darauf darin darüber davon dazu eben immer jedoch nie noch nur schon
        sehr so wohl zwar
    """,
}
_GERMAN_STEMS = ["ein", "kein", "mein", "dein", "sein", "ihr", "unser", "eur", "dies", "jen", "jed", "solch"]
# Articles, also where they merge with a preposition, and possessives: words that announce a noun.
_ARTICLES = {
    "ca": "el la l' els les un una uns unes al als del dels pel pels",
    "da": "en et min mit din sin sit vor vort vore",
    "de": "der die das dem den des am ans beim im ins vom zum zur ein kein mein dein sein unser "
    + " ".join(stem + ending for stem in _GERMAN_STEMS for ending in ("e", "em", "en", "er", "es")),
    "en": "the a an my your his its our their",
    "es": "el la los las un una unos unas al del mi mis tu tus su sus",
    "fr": "le la l' les un une des du au aux mon ma mes son sa ses notre nos votre vos",
    "gl": "o a os as un unha do da dos das no na nas ao",
    "it": "il lo la l' i gli le un un' uno una al alla del dell' della dei delle nel nella",
    "nl": "de het een mijn onze hun",
    "pt": "o a os as um uma do da dos das no na nas ao à",
}


@dataclass(frozen=True)
class Language:
    """`grammar` are function words for certain. The `short_list` of stop words has some nouns, the `long_list` many.

    `articles` is empty where the language has none, or they are not known. `capitalised_months` are the months that
    the language writes with a capital, and `numbers` has the others. English stands in for a language that is not
    `recognised`.
    """

    grammar: frozenset[str]
    short_list: frozenset[str]
    long_list: frozenset[str]
    articles: frozenset[str]
    numbers: frozenset[str]
    capitalised_months: frozenset[str]
    capitalises_nouns: bool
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

    articles = frozenset(_ARTICLES.get(code, "").split())
    short, long = frozenset(stopwords.safe_get_stopwords(code)), frozenset(stopwordsiso.stopwords(code))
    grammar = articles
    if code in _CLOSED_CLASSES:
        grammar = short = long = articles | short | frozenset(_CLOSED_CLASSES[code].split())
    locale = babel.Locale.parse(code)  # which knows that Tagalog is filed under Filipino
    months = {name for use in locale.months.values() for name in use["wide"].values()}
    numbers = frozenset(_number_words(code) | {month for month in months if month.islower()})
    capitalised = frozenset(month.lower() for month in months if not month.islower())
    return Language(grammar, short | grammar, long, articles, numbers, capitalised, capitalises_nouns=code == "de")


def _number_words(code: str) -> set[str]:
    """Cardinals and ordinals, with the plurals that end in s ("millions")."""
    from num2words import num2words

    words: set[str] = set()
    for number in _SPELLED:
        for form in ("cardinal", "ordinal"):
            # The library lacks some languages, and in others fails on an ordinal such as "zeroth".
            with contextlib.suppress(NotImplementedError, LookupError):
                words.update(tokenize(num2words(number, lang=code, to=form)))
    return words | {f"{word}s" for word in words if len(word) > 2}
