"""A corpus ready for counting: its vocabulary, and its tokens as ids."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from socembed.corpus.encoding import EncodedTexts
from socembed.corpus.stream import TokenStream
from socembed.corpus.vocabulary import Vocabulary, build_vocabulary
from socembed.errors import InputError
from socembed.runtime.large import looked_up


@dataclass(frozen=True)
class Corpus:
    """Without `held` tokens, `why_absent` tells the user where they are and what to do."""

    vocabulary: Vocabulary
    held: TokenStream | None
    why_absent: str = ""
    keep_places: bool = False

    @property
    def tokens(self) -> TokenStream:
        """Every token of the documents used, with ids into `vocabulary.types`."""
        if self.held is None:
            raise InputError(f"This needs the texts, and {self.why_absent}")
        return self.held

    @cached_property
    def stream(self) -> TokenStream:
        """The tokens that windows are formed on. As in word2vec they close over rare words, unless `keep_places`."""
        if self.keep_places:
            stopwords = np.array([word in self.vocabulary.stopwords for word in self.vocabulary.types])
            return self.tokens.select(looked_up(~stopwords, self.tokens.ids))
        return self.tokens.select(self.tokens.ids < self.vocabulary.size, self.vocabulary.size)

    def count_copies(self, clusters: np.ndarray) -> tuple[int, int]:
        """Documents that repeat an earlier one token for token, and how many of those are in another cluster."""
        holders: dict[int, int] = {}
        copies, across, ids, starts = 0, 0, self.tokens.ids, self.tokens.starts
        for document in range(self.tokens.n_documents):
            key = hash(ids[starts[document] : starts[document + 1]].tobytes())
            copies += key in holders
            across += int(holders.setdefault(key, clusters[document]) != clusters[document])
        return copies, across


def build_corpus(texts: EncodedTexts, *, min_count: int, max_vocab: int | None, stopwords: Iterable[str]) -> Corpus:
    vocabulary, new_ids = build_vocabulary(texts, min_count=min_count, max_vocab=max_vocab, stopwords=stopwords)
    return Corpus(vocabulary, TokenStream(looked_up(new_ids, texts.ids), texts.starts, len(vocabulary.types)))
