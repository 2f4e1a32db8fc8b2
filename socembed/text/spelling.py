"""Find the misspellings of a damaged source, such as those of text recognition, without looking at any covariate.

A suspect is one letter away from a word that is ten times as frequent, and stands beside the same words. Clean text
has some, such as "towards", spread evenly. Only where some documents have far more than others is anything respelled.
"""

from collections import defaultdict

import numpy as np
from scipy import sparse, special

from socembed._compute import large
from socembed.text.stream import TokenStream
from socembed.text.tokenizer import is_unspaced
from socembed.text.vocabulary import Vocabulary

_TIMES_RARER = 10
_MOST_CANDIDATES = 5  # for one word
_LONGEST = 30  # letters
_NEIGHBOURS = 200  # the most frequent words, which are told apart as neighbours; all others count as one
_PRIOR_NEIGHBOURS = 40  # the weight of the Dirichlet prior, which is centred on the corpus's own shares
_LEAST_SD = 0.01  # of the documents' shares of suspects
_LOG_PRIOR_ODDS = 3  # in a damaged corpus, that a rare word near a frequent one is that word


def find_misspellings(tokens: TokenStream, vocabulary: Vocabulary) -> np.ndarray:
    """(2, misspellings): the id of each, and that of the word that it stands for."""
    pairs = _one_letter_apart(vocabulary)
    if pairs.size == 0:
        return pairs
    evidence = _log_bayes_factors(tokens, pairs)
    likeliest_first = np.argsort(-evidence - np.log(vocabulary.type_counts[pairs[1]]), kind="stable")
    best = likeliest_first[np.unique(pairs[0, likeliest_first], return_index=True)[1]]
    pairs, evidence = pairs[:, best], evidence[best]
    if not _is_uneven(tokens, pairs[0, evidence > 0]):
        return pairs[:, :0]
    pairs = pairs[:, evidence + _LOG_PRIOR_ODDS > 0]
    reads_as = np.arange(tokens.n_words)
    reads_as[pairs[0]] = pairs[1]
    return np.array([pairs[0], reads_as[pairs[1]]])  # a misspelling of a misspelling has two wrong letters


def _one_letter_apart(vocabulary: Vocabulary) -> np.ndarray:
    """(2, pairs): the ids of a word and of a much more frequent one that has a letter more, less or changed."""
    counts, by_pattern = vocabulary.type_counts.tolist(), defaultdict(list)
    for word, spelling in enumerate(vocabulary.types):
        if counts[word] >= _TIMES_RARER and spelling.isalpha() and not is_unspaced(spelling):
            for pattern in _patterns(spelling):
                by_pattern[pattern].append(word)
    pairs = []
    for word, spelling in enumerate(vocabulary.types):
        if spelling.isdigit() or spelling in vocabulary.stopwords:
            continue
        near = {other for pattern in _patterns(spelling) for other in by_pattern.get(pattern, ())}
        frequent = [other for other in near if counts[other] >= _TIMES_RARER * counts[word]]
        pairs += [(word, other) for other in sorted(frequent, key=lambda i: (-counts[i], i))[:_MOST_CANDIDATES]]
    return np.array(pairs, np.int64).reshape(-1, 2).T


def _patterns(word: str) -> list[str]:
    """The word with a blank in place of each letter, and with one put in at each place."""
    if len(word) > _LONGEST:
        return []
    return [f"{word[:i]}\0{word[i + replaced :]}" for i in range(len(word) + 1) for replaced in (0, 1)]


def _log_bayes_factors(tokens: TokenStream, pairs: np.ndarray) -> np.ndarray:
    """(pairs,): the evidence that the two words' neighbours come from one multinomial distribution, and not two."""
    beside = _neighbour_counts(tokens)
    prior = _PRIOR_NEIGHBOURS * (beside.sum(axis=0) + 1) / (beside.sum() + beside.shape[1])
    totals, rare = beside.sum(axis=1)[pairs], beside[pairs[0]].tocoo()
    frequent, row = np.unique(pairs[1], return_inverse=True)
    seen_before = beside[frequent].toarray()[row[rare.row], rare.col]

    def log_probability(by_kind: np.ndarray, in_all: np.ndarray) -> np.ndarray:
        """Of the rare word's neighbours, under a Dirichlet distribution with these parameters and their sum."""
        gains = special.gammaln(by_kind + rare.data) - special.gammaln(by_kind)
        return np.bincount(rare.row, gains, len(row)) - special.gammaln(in_all + totals[0]) + special.gammaln(in_all)

    as_one = log_probability(prior[rare.col] + seen_before, _PRIOR_NEIGHBOURS + totals[1])
    return np.asarray(as_one - log_probability(prior[rare.col], np.array(_PRIOR_NEIGHBOURS)))


def _neighbour_counts(tokens: TokenStream) -> sparse.csr_array:
    """(words, twice the kinds of neighbour): how often each kind stands just before each word, and just after it."""
    n_kinds = _NEIGHBOURS + 1
    kind = np.full(tokens.n_words, _NEIGHBOURS, np.int32)
    commonest = np.argsort(-tokens.counts, kind="stable")[:_NEIGHBOURS]
    kind[commonest] = np.arange(len(commonest))
    counts = sparse.csr_array((tokens.n_words, 2 * n_kinds))
    for piece in large.pieces(len(tokens.ids) - 1):
        following = slice(piece.start + 1, piece.stop + 1)
        together = tokens.documents[piece] == tokens.documents[following]
        first, second = tokens.ids[piece][together], tokens.ids[following][together]
        for words, columns in ((second, kind[first]), (first, n_kinds + kind[second])):
            keys, n = np.unique(words.astype(np.int64) * counts.shape[1] + columns, return_counts=True)
            counts += sparse.csr_array((n, np.divmod(keys, counts.shape[1])), counts.shape)
    return counts


def _is_uneven(tokens: TokenStream, suspects: np.ndarray) -> bool:
    """Whether the documents' shares of suspects vary by `_LEAST_SD`, and by five standard errors more than chance.

    That variance is the mean product of two different words' deviations within a document, so a topic that repeats
    one rare word adds nothing to it.
    """
    is_suspect, lengths = np.zeros(tokens.n_words), np.diff(tokens.starts)
    is_suspect[suspects] = 1
    share = tokens.counts @ is_suspect / len(tokens.ids)
    deviations, products = is_suspect - share, np.zeros(tokens.n_documents)
    for documents, bag in tokens.bags():
        same_word = sparse.csr_array(bag[:, suspects].tocoo()).power(2).sum(axis=1)  # the conversion adds up repeats
        products[documents] = (bag @ deviations) ** 2 - bag @ (deviations**2 - is_suspect) - same_word
    variance = (products / (lengths - 1).clip(min=1)).sum() / len(tokens.ids)
    error = share * np.sqrt(2 * tokens.n_documents) / len(tokens.ids)
    return bool(variance > max(_LEAST_SD**2, 5 * error))
