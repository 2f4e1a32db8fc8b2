"""Which words are tested, and so corrected over."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from socembed.drift.word_tests import DriftTests, StoredTests
from socembed.errors import InputError, as_list, check_choice, check_count, counted, warn
from socembed.text.targets import Target, word_targets

_SKIPPED_KINDS = {"names": "name", "numbers": "number", "stopwords": "function"}


@dataclass(frozen=True)
class Family:
    """The targets, and how they were chosen in words."""

    targets: list[Target]
    description: str


def choose_family(
    tests: DriftTests | StoredTests,
    words: Any,
    top: int | None,
    skip: Iterable[str] = (),
    exclude: Any = (),
) -> Family:
    """`words`, or else the `top` most frequent, less the kinds in `skip` and what `exclude` matches."""
    vocabulary = tests.finder.vocabulary
    if words is not None:
        targets = sorted(tests.finder.several(words, "words="), key=lambda target: (-target.n, target.forms))
        description = counted(len(targets), "named word")
    else:
        if top is not None:
            check_count("top", top)
        targets = word_targets(vocabulary, range(vocabulary.size)[:top])
        description = f"the {counted(len(targets), 'most frequent word')}"

    removed = []
    for name in dict.fromkeys(as_list(skip)):
        check_choice("skip", name, _SKIPPED_KINDS)
        if name == "names" and not any(map(vocabulary.is_name, vocabulary.words)):
            warn("skip='names' goes by capital letters, and found none. List the names in exclude= instead.")
        kept = [target for target in targets if tests.kind(target) != _SKIPPED_KINDS[name]]
        removed.append(f"{len(targets) - len(kept):,} {name}")
        targets = kept
    if unwanted := [exclude] if isinstance(exclude, Mapping) else as_list(exclude):
        kept = tests.finder.without(targets, unwanted)
        removed.append(f"{len(targets) - len(kept):,} excluded")
        targets = kept
    if not targets:
        raise InputError("skip= and exclude= leave no word to test. Raise top, or leave fewer words out.")
    return Family(targets, f"{description}, less {', '.join(removed)}" if removed else description)
