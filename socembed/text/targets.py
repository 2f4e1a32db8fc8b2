"""What a user asks about: a word, or a concept that pools words, globs and phrases."""

import fnmatch
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from socembed.errors import InputError, UnknownNameError, as_list, listing, suggestion, warn
from socembed.text.stream import TokenStream
from socembed.text.tokenizer import misreading
from socembed.text.vocabulary import Vocabulary

Form: TypeAlias = tuple[int, ...]  # a run of tokens, as ids into `Vocabulary.types`

# While a pattern goes through the tokeniser, letters stand in for its wildcards.
_WILDCARDS = {"*": "zzstarzz", "?": "zzmarkzz"}
_REGEX_SYNTAX = re.compile(r"\.[*+?]|\\[bdswBDSW.]|^\^|[^\W\d]\$$|\||\[.+\]|\w\(.+\)|\)[*+?]|\{\d")


@dataclass(frozen=True)
class Target:
    """`forms` are what its patterns matched, most frequent first, and `counts` their uses in all documents.

    It is not `whole` if its patterns may match rare words too, which a file without texts does not know.
    """

    name: Any
    forms: tuple[Form, ...]
    counts: tuple[int, ...]
    whole: bool = True

    @property
    def n(self) -> int:
        return sum(self.counts)

    def word(self, n_words: int) -> int | None:
        """Its id, if it is a single one of the first `n_words` types."""
        single = len(self.forms) == 1 and len(self.forms[0]) == 1 and self.forms[0][0] < n_words
        return self.forms[0][0] if single else None


Word: TypeAlias = str | Mapping[Any, Iterable[str]] | Target  # what an argument for one word takes
Targets: TypeAlias = Word | Iterable[Word]


@dataclass(frozen=True)
class TargetFinder:
    """Turns the words and concepts of an argument into targets. Without `tokens`, a phrase cannot be searched for."""

    vocabulary: Vocabulary
    tokens: TokenStream | None

    def one(self, asked: Any, argument: str = "word") -> Target:
        targets = self.several(asked if isinstance(asked, Mapping | list) else [asked], argument)
        if len(targets) > 1 or isinstance(asked, list):
            raise InputError(
                f"{argument} takes one word or concept, not {asked!r}. To pool several, name them: "
                "{'immigration': ['immigra*', 'illegal alien']}."
            )
        return targets[0]

    def several(self, asked: Any, argument: str) -> list[Target]:
        """From a word, glob or phrase; a dict of concepts; or a list of either. Repeats count once."""
        targets: dict[Any, Target] = {}
        for target in self._each(asked, argument):
            if not target.forms:
                raise UnknownNameError(f"Nothing in the texts matches {target.name!r}. See matches() for what does.")
            if targets.setdefault(target.name, target) != target:
                raise InputError(f"{argument} has two different targets named {target.name!r}. Rename one.")
        return list(targets.values())

    def named_or_all(self, asked: Any, argument: str) -> list[Target]:
        """None stands for the whole vocabulary."""
        everything = range(self.vocabulary.size)
        return word_targets(self.vocabulary, everything) if asked is None else self.several(asked, argument)

    def match_table(self, asked: Any) -> pd.DataFrame:
        rows = [
            (target.name, spelled(form, self.vocabulary), n)
            for target in self._each(asked, "targets", strict=False)
            for form, n in zip(target.forms, target.counts, strict=True)
        ]
        return pd.DataFrame(rows, columns=["target", "form", "n"])

    def without(self, targets: list[Target], unwanted: list[Any]) -> list[Target]:
        """The targets less those that are named in `unwanted`, and less the forms that its patterns match."""
        search = any(len(form) > 1 for target in targets for form in target.forms)
        names = {target.name for target in targets}
        forms = {form for target in targets for form in target.forms}
        entries: list[Any] = []
        for item in unwanted:
            is_concept = isinstance(item, Mapping)
            entries += [one for name in item for one in _patterns(name, item[name])] if is_concept else [item]
        found = {entry: self._token(entry) or self._forms(str(entry), search) for entry in entries}
        if unmatched := [entry for entry in found if entry not in names and not found[entry] & forms]:
            warn(f"In exclude=, nothing among the words to test matches {listing(unmatched, 30)}.")
        gone = set().union(*found.values())
        kept = []
        for target in targets:
            if target.name not in found and (left := set(target.forms) - gone):
                kept.append(target if len(left) == len(target.forms) else self._counted(target.name, left))
        return kept

    def _each(self, asked: Any, argument: str, strict: bool = True) -> list[Target]:
        targets = []
        for item in [asked] if isinstance(asked, Mapping) else as_list(asked):
            if isinstance(item, Mapping):
                targets += [self._concept(name, _patterns(name, patterns)) for name, patterns in item.items()]
            elif isinstance(item, Target):
                targets.append(item)
            else:
                targets.append(self._bare(item) if strict else self._any(item))
        if not targets:
            raise InputError(f"{argument} is empty. Name at least one word.")
        return targets

    def _token(self, word: Any) -> set[Form]:
        """The one token that is spelled so, if any. Outside a concept, that is all that a word stands for."""
        position = self.vocabulary.position(self.vocabulary.spelling(word))
        return set() if position is None else {(position,)}

    def _bare(self, word: Any) -> Target:
        """A plain word must be in the vocabulary, whose error says why it is not. A glob or phrase names itself."""
        if isinstance(word, str) and not self._token(word):
            parts = self._parts(word)
            if any(map(_is_glob, parts)) or (len(parts) > 1 and self.tokens is not None):
                if forms := self._forms(word):
                    return replace(self._counted(word, forms), whole=self.vocabulary.complete)
                if any(map(_is_glob, parts)):
                    return Target(word, (), ())
        return word_targets(self.vocabulary, [self.vocabulary.index(word)])[0]

    def _any(self, word: Any) -> Target:
        """As `_bare`, but the word may be rare or absent."""
        patterns = _patterns(word, word)
        return self._counted(word, token) if (token := self._token(word)) else self._concept(word, patterns)

    def _concept(self, name: Any, patterns: list[str]) -> Target:
        found = {pattern: self._forms(pattern) for pattern in patterns}
        if unmatched := [pattern for pattern, forms in found.items() if not forms]:
            where = "the texts" if self.vocabulary.complete else "the vocabulary"
            hint = suggestion(unmatched[0], self.vocabulary.words) if len(unmatched) == 1 else ""
            warn(f"Of the patterns for {name!r}, nothing in {where} matches {listing(unmatched, 30)}.{hint}")
        whole = self.vocabulary.complete or not (unmatched or any(map(_is_glob, patterns)))
        return replace(self._counted(name, set().union(*found.values())), whole=whole)

    def _counted(self, name: Any, forms: set[Form]) -> Target:
        ordered = sorted(forms)
        if self.tokens is None or all(len(form) == 1 for form in forms):
            counts = [int(self.vocabulary.type_counts[form[0]]) for form in ordered]
        else:
            counts = np.bincount(find_forms(self.tokens, ordered)[1], minlength=len(ordered)).tolist()
        by_count = Counter({form: n for form, n in zip(ordered, counts, strict=True) if n}).most_common()
        return Target(name, tuple(form for form, _ in by_count), tuple(n for _, n in by_count))

    def _parts(self, pattern: str) -> list[str]:
        """The pattern's words as the tokeniser writes them, with their wildcards. A misread one is refused."""
        text = pattern
        for wildcard, letters in _WILDCARDS.items():
            text = text.replace(wildcard, letters)
        parts = self.vocabulary.split(text)
        for wildcard, letters in _WILDCARDS.items():
            parts = [part.replace(letters, wildcard) for part in parts]
        # The user's own tokens may have any sign, so that "tax.*" can be a glob for "tax.noun".
        if parts and _REGEX_SYNTAX.search(pattern) and (self.vocabulary.normalized or not all(map(self._types, parts))):
            raise InputError(
                f"{pattern!r} looks like a regular expression. Patterns are globs, in which * stands for any letters "
                f"and ? for one. Write {listing(_as_globs(pattern))}, and see matches() for what that finds."
            )
        if self.vocabulary.normalized and (problem := misreading(pattern, parts, self.vocabulary.rules)):
            raise InputError(problem)
        return parts

    def _forms(self, pattern: str, search: bool = True) -> set[Form]:
        """The tokens, and with `search` the runs of tokens, that hold the pattern's words."""
        token = self._token(pattern)
        if token and _is_glob(pattern):  # one of the user's own tokens, such as "what?"
            return token
        parts = self.vocabulary.spelling(pattern).split(" ") if token else self._parts(pattern)
        if search and len(parts) > 1 and self.tokens is None and not token:
            raise InputError(
                f"The phrase {pattern!r} can be found only in the texts, which this model lacks. "
                "If it was saved with corpus=False, give them back with load(path, data=...)."
            )
        forms: set[Form] = set()
        for choices in self._coverings(parts) if parts else ():
            if len(choices) == 1:
                forms |= {(word,) for word in choices[0]}
            elif search and self.tokens is not None:
                runs = _runs_of(self.tokens, choices)
                forms |= set(map(tuple, np.unique(self.tokens.ids[runs], axis=0).tolist()))
        return forms

    def _coverings(self, parts: list[str], opens: bool = True) -> Iterator[list[list[int]]]:
        """Each way to divide the words among tokens, as the ids that may stand in each place.

        A phrase that the fit joined is one token for several words. It may begin before the pattern, if the `parts`
        are those that the pattern `opens` with, and it may end after the pattern.
        """
        globs = [_compiled(part) for part in parts]
        for n in range(1, len(parts) + 1):
            first = self._types(parts[0]) if n == 1 else []
            closes = n == len(parts)
            for phrase, words in self.vocabulary.phrases.items():
                spare = len(words) - n
                starts = [i for i in range(spare + 1) if (opens or i == 0) and (closes or i == spare)]
                if any(all(map(re.match, globs[:n], words[i:])) for i in starts):
                    first.append(phrase)
            if first:
                yield from ([first, *rest] for rest in ([[]] if closes else self._coverings(parts[n:], opens=False)))

    def _types(self, part: str) -> list[int]:
        """The tokens of one word that match."""
        if not _is_glob(part):
            return [] if (exact := self.vocabulary.position(part)) is None else [exact]
        glob, phrases = _compiled(part), self.vocabulary.phrases
        return [i for i, word in enumerate(self.vocabulary.types) if glob.match(str(word)) and i not in phrases]


def word_targets(vocabulary: Vocabulary, ids: Sequence[int] | np.ndarray) -> list[Target]:
    return [Target(vocabulary.types[i], ((int(i),),), (int(vocabulary.type_counts[i]),)) for i in ids]


def blend(targets: Sequence[Target], vocabulary: Vocabulary) -> tuple[np.ndarray, sparse.csr_array]:
    """The words whose vectors make the targets' vectors, and their weights: (targets, those words).

    Forms weigh by their uses. A phrase stands for the mean of its words, and a word without a vector is left out.
    """
    rows, words, weights = [], [], []
    for row, target in enumerate(targets):
        modelled = [[word for word in form if word < vocabulary.size] for form in target.forms]
        total = sum(max(n, 1) for n, ids in zip(target.counts, modelled, strict=True) if ids)
        if total == 0:
            raise UnknownNameError(
                f"No form of {target.name!r} is in the vocabulary, so it has no vector. Lower min_count or raise "
                "max_vocab, and fit again; drift(), explain() and examples() work without."
            )
        for n, ids in zip(target.counts, modelled, strict=True):
            rows += [row] * len(ids)
            words += ids
            weights += [max(n, 1) / total / len(ids) for _ in ids]
    columns, distinct = pd.factorize(np.array(words))
    return distinct, sparse.csr_array((weights, (rows, columns)))


def spelled(form: Form, vocabulary: Vocabulary) -> str:
    return " ".join(str(vocabulary.types[i]) for i in form)


def find_forms(tokens: TokenStream, forms: Sequence[Form]) -> tuple[np.ndarray, np.ndarray]:
    """Where the forms begin, in order, and which form each is: twice (uses,).

    No token is in two uses. Of two that overlap, the earlier counts, or else the longer.
    """
    found = [_runs_of(tokens, [[word] for word in form])[:, 0] for form in forms]
    starts = np.concatenate(found)
    which = np.repeat(np.arange(len(forms)), list(map(len, found)))
    lengths = np.array([len(form) for form in forms])[which]
    order = np.lexsort([-lengths, starts])
    if (lengths == 1).all():
        return starts[order], which[order]
    kept, free = [], 0
    for use, start, length in zip(order.tolist(), starts[order].tolist(), lengths[order].tolist(), strict=True):
        if start >= free:
            kept.append(use)
            free = start + length
    return starts[kept], which[kept]


def _runs_of(tokens: TokenStream, choices: list[list[int]]) -> np.ndarray:
    """(runs, len(choices)): the positions of the runs within one document that have one of `choices[i]` in place i."""
    rarest = int(np.argmin([tokens.counts[words].sum() for words in choices]))
    anchors = np.concatenate([np.empty(0, np.int64), *map(tokens.occurrences, choices[rarest])])
    runs = anchors[:, None] + np.arange(len(choices)) - rarest
    documents = tokens.documents[anchors]
    runs = runs[(runs[:, 0] >= tokens.starts[documents]) & (runs[:, -1] < tokens.starts[documents + 1])]
    for place, words in enumerate(choices):
        runs = runs[np.isin(tokens.ids[runs[:, place]], words)]
    return runs


def _is_glob(part: str) -> bool:
    return any(wildcard in part for wildcard in _WILDCARDS)


def _compiled(glob: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(glob.replace("[", "[[]")))


def _as_globs(expression: str) -> list[str]:
    """Globs that match at least what a simple regular expression does."""
    expression = re.sub(r"\\b|^\^|\$$", "", expression)
    if group := re.fullmatch(r"([^()]*)\((?:\?:)?([^()]*)\)(\??)([^()]*)", expression):
        before, inside, optional, after = group.groups()
        choices = ["", *inside.split("|")] if optional else inside.split("|")
        return [glob for choice in choices for glob in _as_globs(before + choice + after)]
    one = r"(?:\[[^]]*\]|\\[dwS]|\.)"
    expression = re.sub(rf"\(.*\)[*+?]?|{one}(?:[*+?]|\{{.*?\}})|\w(?:\?|\{{.*?\}})", "*", expression)
    return re.sub(one, "?", re.sub(r"\\s[*+]?|\\\.", " ", expression)).split("|")


def _patterns(name: Hashable, patterns: Any) -> list[str]:
    listed = as_list(patterns)
    if isinstance(patterns, Mapping) or not listed or not all(isinstance(pattern, str) for pattern in listed):
        raise InputError(
            f"The concept {name!r} needs a list of words, globs or phrases, such as ['immigra*', 'illegal alien'], "
            f"not {patterns!r}."
        )
    return listed
