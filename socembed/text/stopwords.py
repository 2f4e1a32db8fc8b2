"""Match the user's stop words to the tokens of a corpus."""

from collections.abc import Sequence

import numpy as np

from socembed._compute.large import tally
from socembed.errors import listing, noted
from socembed.text.numbering import NumberedTexts, Tokenizer
from socembed.text.tokenizer import normalize


def stop_tokens(
    texts: NumberedTexts, entries: Sequence[str], tokenizer: Tokenizer | None
) -> tuple[set[str], list[str]]:
    """The tokens to remove, and notes. An entry that is no token of the corpus goes through the tokeniser."""
    if not entries:
        return set(), []
    present = {texts.types[i] for i in np.flatnonzero(tally(texts.ids, len(texts.types)))}
    stops, split, unmatched, misread = set(entries), [], [], []
    for entry in dict.fromkeys(entries):
        if entry in present or (texts.normalized and normalize(entry, texts.rules).strip() in present):
            continue
        parts = texts.split(entry, tokenizer) if texts.normalized or tokenizer else [entry.strip()]
        tokens = [" ".join(parts)] if " ".join(parts) in present else parts  # one of the phrases, or its words
        if not tokens or not present.issuperset(tokens):
            unmatched.append(entry)
        elif texts.misreading(entry):  # not refused, since published lists have such entries
            misread.append((entry, tokens))
        else:
            stops.update(tokens)
            split += [entry] if len(tokens) > 1 else []
    notes = []
    removed = {normalize(word, texts.rules).strip() for word in stops}
    if unused := [entry for entry, tokens in misread if not removed.issuperset(tokens)]:
        notes += noted(f"Nothing was removed for the stop words {listing(unused, 6)}. {texts.misreading(unused[0])}")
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
