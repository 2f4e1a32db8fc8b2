"""Text that stands in a corpus more than once, which a test would take for independent evidence.

Copies are found by MinHash. Two documents are linked if they share at least 15 five-word runs, and at least 40% of
their mean number of runs. Both figures are estimated from signatures. A set of copies is a connected component of the
links. benchmarks/copies.py has the measurements behind the thresholds.

Repeated passages, such as footers, oaths and quoted motions, are runs of eight words that many documents share.
"""

import array

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from socembed._compute import large
from socembed._compute.kernels import offsets
from socembed.text.stream import TokenStream

RUN = 8  # tokens of a repeated passage
MIN_DOCUMENTS = 10
NO_PASSAGES = np.empty(0, bool)
_UNSHARED_SHARE, _UNSHARED_TOKENS = 0.25, 40  # either is more than the greeting and the slips in a form letter

_COPY_RUN = 5  # tokens
MIN_TOKENS = 20  # a shorter document is never a copy
MIN_SHARE = 0.4  # two versions of a letter, each with 5% of its words changed, share about 0.6
MIN_SHARED_RUNS = 15  # a passage of 20 tokens has 16; the one to spare is for the estimate's error

_SLOTS = 64  # numbers in a signature
_BASE = np.uint64(0x9E3779B97F4A7C15)  # any large odd number
_PAIRS_AT_ONCE = _HASHES_AT_ONCE = 2**16
# Given 256 documents or 2**16 runs in one call, rensa starts a thread pool, which hangs a process forked later.
_DOCUMENTS_AT_ONCE, _RUNS_AT_ONCE = 128, 2**15


def copies_and_passages(tokens: TokenStream, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What `find_copies` gives, and a mask (tokens,) of the repeated passages, which is empty if there is none.

    A long footer would make short documents into copies. So those with text of their own are compared without it.
    """
    runs = repeated_runs(tokens)
    if runs.empty:
        return find_copies(tokens, ranks), NO_PASSAGES
    shared = tokens_in(runs, tokens)
    n_unshared = tokens.lengths - tokens.select(shared).lengths
    has_more = n_unshared >= np.minimum(_UNSHARED_SHARE * tokens.lengths, _UNSHARED_TOKENS)
    copies = find_copies(tokens.select(~(shared & np.repeat(has_more, tokens.lengths))), ranks)
    # What only the copies of one document share is no repeated passage.
    runs = runs[runs.assign(copy_of=copies[runs["document"]]).groupby("hash")["copy_of"].transform("nunique") > 1]
    return copies, NO_PASSAGES if runs.empty else tokens_in(runs, tokens)


def repeated_runs(tokens: TokenStream) -> pd.DataFrame:
    """The `position`, `document` and `hash` of each run of `RUN` tokens that stands in enough documents."""
    pieces = list(large.pieces(len(tokens.ids) - RUN + 1, _HASHES_AT_ONCE))
    hashes = large.zeros(max(len(tokens.ids) - RUN + 1, 0), np.uint64)
    for piece in pieces:
        hashes[piece] = _run_hashes(tokens.ids, piece, RUN)
    hashes.sort()  # a frequent hash now equals the one that stands MIN_DOCUMENTS - 1 places later
    later = hashes[MIN_DOCUMENTS - 1 :]
    frequent = pd.Index(pd.unique(later[later == hashes[: len(later)]]))

    def find(piece: slice) -> np.ndarray:
        numbers = frequent.get_indexer(_run_hashes(tokens.ids, piece, RUN))
        places = np.flatnonzero(numbers >= 0)
        return np.array([piece.start + places, numbers[places]])

    positions, numbers = np.hstack([np.empty((2, 0), np.int64), *map(find, pieces)])
    runs = pd.DataFrame({"position": positions, "document": tokens.documents[positions], "hash": numbers})
    runs = runs[runs["document"] == tokens.documents[positions + RUN - 1]]
    return runs[runs.groupby("hash")["document"].transform("nunique") >= MIN_DOCUMENTS]


def tokens_in(runs: pd.DataFrame, tokens: TokenStream) -> np.ndarray:
    """(tokens,): marks those that belong to one of the runs."""
    marked = large.zeros(len(tokens.ids), bool)
    for step in range(RUN):
        marked[runs["position"].to_numpy() + step] = True
    return marked


def _run_hashes(ids: np.ndarray, starts: slice, length: int) -> np.ndarray:
    """A hash of the run of `length` ids that begins at each of the `starts`: a polynomial in them, modulo 2**64."""
    ids = ids[starts.start : starts.stop + length - 1].astype(np.uint64)
    hashes = np.zeros(starts.stop - starts.start, np.uint64)
    for step in range(length):
        hashes *= _BASE
        hashes += ids[step : step + len(hashes)]
    return hashes


def find_copies(tokens: TokenStream, ranks: np.ndarray) -> np.ndarray:
    """(documents,): the number of the first document, by `ranks`, in each one's set of copies; else its own."""
    firsts = np.arange(tokens.n_documents)
    documents = np.flatnonzero(tokens.lengths >= MIN_TOKENS)
    if len(documents) > 1:
        sets = _connected_sets(_signatures(tokens, documents), tokens.lengths[documents] - _COPY_RUN + 1)
        in_order = np.argsort(ranks[documents])
        first_of_set = in_order[np.unique(sets[in_order], return_index=True)[1]]
        firsts[documents] = documents[first_of_set[sets]]
    return firsts


def _signatures(tokens: TokenStream, documents: np.ndarray) -> np.ndarray:
    """(documents, slots): two rows agree in a slot with a chance equal to the Jaccard similarity of their runs."""
    signatures = large.zeros(len(documents) * _SLOTS, np.uint16).reshape(-1, _SLOTS)
    for piece in large.pieces(len(documents), _DOCUMENTS_AT_ONCE):
        batch = documents[piece]
        spans = np.column_stack([tokens.starts[batch], tokens.starts[batch + 1] - _COPY_RUN + 1])  # runs' starts
        minima = np.full((len(batch), _SLOTS), 2**32 - 1, np.uint32)
        for start in range(spans[0, 0], spans[-1, 1], _RUNS_AT_ONCE):  # a document may lie in several pieces
            inside = np.clip(spans - start, 0, _RUNS_AT_ONCE)
            here = inside[:, 0] < inside[:, 1]
            if here.any():
                minima[here] = np.minimum(minima[here], _minhash(tokens.ids[start:], inside[here]))
        signatures[piece] = minima.astype(np.uint16)  # the low bits tell minima apart
    return signatures


def _minhash(ids: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """(spans, slots): for each of the ordered `spans` (spans, 2), the MinHash of the runs of `ids` that begin in it."""
    from rensa import RMinHash

    hashes = _run_hashes(ids, slice(0, spans[-1, 1]), _COPY_RUN)
    runs = np.concatenate([hashes[start:stop] for start, stop in spans.tolist()])
    starts = offsets(spans[:, 1] - spans[:, 0]).tolist()
    rows = RMinHash.digest_matrix_from_flat_token_hashes(runs, starts, _SLOTS, seed=0).to_rows()
    return np.array([array.array("I", row) for row in rows])  # faster than from lists


def _connected_sets(signatures: np.ndarray, n_runs: np.ndarray) -> np.ndarray:
    """Each document's set, (documents,), numbered from 0, given its signature and its number of runs.

    Each band of two slots sorts the documents into buckets, and a document is compared only with its bucket's leader.
    """
    n = len(signatures)
    # The leader is the first in an order by content, so the order of the rows decides nothing.
    order = np.lexsort((signatures.view(np.uint64).sum(axis=1), n_runs))
    sets = np.arange(n)
    for band in signatures.view(np.uint32).T:
        bucket = pd.factorize(band[order])[0]
        first = np.full(n, n)
        np.minimum.at(first, bucket, np.arange(n))
        pairs = np.stack([order, order[first[bucket]]])
        pairs = pairs[:, sets[pairs[0]] != sets[pairs[1]]]
        ends = sets[pairs[:, _are_linked(pairs, signatures, n_runs)]]
        links = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (n, n))
        sets = connected_components(links, directed=False)[1][sets]
    return sets


def _are_linked(pairs: np.ndarray, signatures: np.ndarray, n_runs: np.ndarray) -> np.ndarray:
    """Which of the `pairs` of documents (2, pairs) share enough runs, (pairs,)."""
    jaccard = np.empty(pairs.shape[1])
    for piece in large.pieces(len(jaccard), _PAIRS_AT_ONCE):
        one, other = signatures[pairs[:, piece]]
        jaccard[piece] = (one == other).mean(axis=1)
    share = 2 * jaccard / (1 + jaccard)
    return (share >= MIN_SHARE) & (share * n_runs[pairs].mean(axis=0) >= MIN_SHARED_RUNS)
