"""Match the user's stop words to the tokens of a corpus."""

from collections.abc import Sequence

import numpy as np

from socembed.errors import listing, noted
from socembed.runtime.large import tally
from socembed.text.numbering import NumberedTexts, Tokenizer
from socembed.text.tokenizer import normalize


def stop_tokens(
    texts: NumberedTexts, entries: Sequence[str], tokenizer: Tokenizer | None
) -> tuple[set[str], list[str]]:
    """The tokens to remove, and notes. An entry that is no token of the corpus goes through the tokeniser."""
    if not entries:
        return set(), []
    present = {texts.types[i] for i in np.flatnonzero(tally(texts.ids, len(texts.types)))}
    stops, split, unmatched = set(entries), [], []
    for entry in dict.fromkeys(entries):
        if entry in present or (texts.normalized and normalize(entry, texts.rules).strip() in present):
            continue
        parts = texts.split(entry, tokenizer) if texts.normalized or tokenizer else [entry.strip()]
        if " ".join(parts) in present:  # one token, or one of the phrases
            stops.add(" ".join(parts))
        elif parts and present.issuperset(parts):
            stops.update(parts)
            split.append(entry)
        else:
            unmatched.append(entry)
    notes = []
    if split:
        notes.append(
            f"The tokeniser splits the stop words {listing(split, 6)}, so each of their parts is one. To remove only "
            "the whole, name it in phrases= too."
        )
    if unmatched:
        notes += noted(
            f"Of the stop words, {len(unmatched):,} never occur: {listing(unmatched, 6)}. If they should, check their "
            "spelling and language."
        )
    return stops, notes
