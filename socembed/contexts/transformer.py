"""Hugging Face models as encoders. Only this module imports transformers, and it runs no code from a model."""

import hashlib
import json
import logging
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from socembed._compute.devices import choose_device
from socembed.contexts.encoder import Encoder
from socembed.errors import InputError, as_list, from_extra, listing
from socembed.text.places import Passage

transformers = from_extra("transformers", "encoders", "Encoding with a Hugging Face model")

_BATCH_PIECES = {"cpu": 1024, "gpu": 16_384}
_MODEL_FILES = (".json", ".safetensors", ".bin", ".model", ".txt")
_UNUSED_PARTS = ("pooler", "decoder", "lm_head")
_LONGEST = 512  # pieces
# Most others norm their last layer, or have settings for each, so that fewer layers would give other vectors.
_CAN_BE_CUT = ("bert", "camembert", "distilbert", "electra", "mpnet", "roberta", "xlm-roberta")
_MARKS = ("<t>", "</t>")  # XL-LEXEME's
_MOST_UNKNOWN, _JUDGED_FROM = 0.4, 200  # a share of the letters; a number of them


def resolved(encoder: Encoder) -> Encoder:
    """The encoder with every default filled in. That reads the model's description, and no weights."""
    name = str(encoder.model)
    if encoder.device != "auto":
        _device(encoder.device)
    with _loading(name):
        if os.path.isdir(_source(name)):
            revision = _folder_revision(encoder)
        else:
            description = transformers.utils.cached_file(name, "config.json", revision=encoder.revision)
            revision = Path(str(description)).parent.name  # the cache has a folder for each commit
        config = transformers.AutoConfig.from_pretrained(_source(name), revision=revision, trust_remote_code=False)
        tokenizer = _tokenizer(name, revision) if hasattr(config, "vocab_size") else None
    depth = getattr(config, "num_hidden_layers", None)
    if not isinstance(depth, int) or tokenizer is None:
        raise InputError(f"{name!r} is no model of text alone. Use one such as 'google-bert/bert-base-uncased'.")
    if config.model_type == "xlnet":
        raise InputError(
            f"{name!r} is an XLNet, which needs inputs of its own. Wrap it in a function(passages, spans)."
        )
    is_marking = "xl-lexeme" in Path(name).name.lower() or set(_MARKS) <= set(tokenizer.get_added_vocab())
    marks = encoder.marks or (_MARKS if is_marking else None)
    layers = as_list(encoder.layers) or ([depth] if marks else _default_layers(depth))
    if outside := [layer for layer in layers if not -depth - 1 <= layer <= depth]:
        raise InputError(f"{name!r} has the layers 0 to {depth}, so layers= cannot have {listing(outside)}.")
    layers = [layer % (depth + 1) for layer in layers]
    return replace(encoder, revision=revision, marks=marks, layers=layers, space=encoder.space or "plain")


@lru_cache(maxsize=1)
def _tokenizer(name: str, revision: str | None) -> Any:
    """transformers would go on with one that knows no word."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(_source(name), revision=revision, trust_remote_code=False)
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(
            f"{name!r} has no fast tokeniser, which says where each piece stands in the text. Save one with the model, "
            "or wrap the model in a function(passages, spans)."
        )
    return tokenizer


def _default_layers(depth: int) -> list[int]:
    """7 to 9 of 12."""
    top = max(round(0.75 * depth), 1)
    return list(range(min(depth // 2 + 1, top), top + 1))


class _Sequence(NamedTuple):
    """The model's input `ids`, and for each use in it: its number, and the range of pieces to average."""

    ids: list[int]
    uses: list[tuple[int, int, int]]


class Transformer:
    """A `resolved` encoder's model; of BERT's kin, without the layers above those that it uses.

    `for_texts`, a sentence model is used as it was trained: with its last layer, its pooling and its greatest length.
    """

    def __init__(self, encoder: Encoder, for_texts: bool = False) -> None:
        name, self._layers, self._marks = str(encoder.model), as_list(encoder.layers), encoder.marks
        self._device = _device(encoder.device)
        options: dict[str, Any] = {"revision": encoder.revision, "trust_remote_code": False}
        with _loading(name):
            if os.path.isdir(_source(name)):
                _folder_revision(encoder)
            config = transformers.AutoConfig.from_pretrained(_source(name), **options)
            self._pooling, trained_length = _sentence_settings(encoder) if for_texts else ("", _LONGEST)
            self._layers = [config.num_hidden_layers] if self._pooling else self._layers
            if config.model_type in _CAN_BE_CUT:
                config.num_hidden_layers = max(*self._layers, 1)
            self._tokenizer, config.use_cache = _tokenizer(name, encoder.revision), False
            dtype = torch.float32 if self._device.type == "cpu" else torch.float16
            model, report = transformers.AutoModel.from_pretrained(
                _source(name), config=config, dtype=dtype, output_loading_info=True, **options
            )
        # transformers would go on with random weights.
        if absent := sorted(key for key in report["missing_keys"] if not key.startswith(_UNUSED_PARTS)):
            raise InputError(f"{name!r} lacks the weights {listing(absent, 3)}. Check that the model is whole.")
        self._model = (model.get_encoder() if config.is_encoder_decoder else model).to(self._device).eval()
        positions = getattr(config, "max_position_embeddings", None) or _LONGEST
        self._longest = min(self._tokenizer.model_max_length, positions - 2, trained_length)  # RoBERTa reserves two

    def batches(self, passages: list[Passage]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some of the uses' numbers with their vectors (those, dim), until all are done. Like lengths go together."""
        return self._run(self._sequences(passages))

    def text_batches(self, passages: list[Passage]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The same for whole texts. One that is too long has the mean of its parts' vectors, each of unit length."""
        parts = list(self._parts(passages))
        n_parts = np.bincount([part.uses[0][0] for part in parts])
        left, sums = n_parts.copy(), np.zeros((len(passages), self._model.config.hidden_size), np.float32)
        for texts, vectors in self._run(parts):
            np.add.at(sums, texts, vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12))
            np.subtract.at(left, texts, 1)
            if len(done := np.unique(texts[left[texts] == 0])):
                yield done, sums[done] / n_parts[done, None]

    def _parts(self, passages: list[Passage]) -> Iterator[_Sequence]:
        """Each text in as few equal parts as the model takes, with the range of pieces that its pooling averages."""
        pieces = self._tokenized([passage.text for passage in passages])
        for text, (ids, special) in enumerate(zip(pieces["input_ids"], pieces["special_tokens_mask"], strict=True)):
            ordinary = np.flatnonzero(np.array(special) == 0)
            begin, end = (ordinary[0], ordinary[-1] + 1) if len(ordinary) else (0, 0)
            n_parts = math.ceil((end - begin) / (self._longest - (len(ids) - (end - begin))))
            for part in np.array_split(np.array(ids[begin:end], int), max(n_parts, 1)):
                kept = ids[:begin] + part.tolist() + ids[end:] or [0]
                first = len(kept) - 1 if "lasttoken" in self._pooling else 0
                yield _Sequence(kept, [(text, first, 1 if "cls" in self._pooling else len(kept))])

    def _tokenized(self, texts: Iterable[str]) -> Any:
        texts = [text.encode(errors="replace").decode() for text in texts]  # half a surrogate pair becomes "?"
        pieces = self._tokenizer(texts, return_offsets_mapping=True, return_special_tokens_mask=True, verbose=False)
        ids = np.concatenate([[], *pieces["input_ids"]])
        letters = np.array([end - start for offsets in pieces["offset_mapping"] for start, end in offsets])
        unknown = letters @ (ids == self._tokenizer.unk_token_id)
        if letters.sum() >= _JUDGED_FROM and unknown > _MOST_UNKNOWN * letters.sum():
            raise InputError(
                f"The model reads {unknown / letters.sum():.0%} of the text as {self._tokenizer.unk_token}, its "
                "unknown word. Use one for the texts' language, such as 'google-bert/bert-base-multilingual-cased'."
            )
        return pieces

    def _run(self, unsorted: Iterable[_Sequence]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        sequences = sorted(unsorted, key=lambda sequence: -len(sequence.ids))
        budget = _BATCH_PIECES["cpu" if self._device.type == "cpu" else "gpu"]
        while sequences:
            size = max(budget // len(sequences[0].ids), 1)
            batch, sequences = sequences[:size], sequences[size:]
            yield np.array([use for sequence in batch for use, _, _ in sequence.uses]), self._vectors(batch)

    def _sequences(self, passages: list[Passage]) -> Iterator[_Sequence]:
        """One for each distinct passage, unless that is too long for the model."""
        if self._marks:
            passages = [_marked(passage, *self._marks) for passage in passages]
        by_text: dict[str, list[int]] = {}
        for use, passage in enumerate(passages):
            by_text.setdefault(passage.text, []).append(use)
        pieces = self._tokenized(by_text)
        for row, uses in enumerate(by_text.values()):
            ids, offsets = pieces["input_ids"][row], np.array(pieces["offset_mapping"][row]).reshape(-1, 2)
            ordinary = np.flatnonzero(np.array(pieces["special_tokens_mask"][row]) == 0)
            ranges = [(use, *_pieces_of(passages[use], offsets, ordinary)) for use in uses]
            whole = _Sequence(ids or [0], ranges)
            fitting = [whole] if len(ids) <= self._longest else [self._cut(ids, ordinary, *use) for use in ranges]
            for part in fitting:
                yield _Sequence(part.ids, [(use, 0, len(part.ids)) for use, _, _ in part.uses]) if self._marks else part

    def _cut(self, ids: list[int], ordinary: np.ndarray, use: int, first: int, stop: int) -> _Sequence:
        """As much around one use as the model takes, between its special pieces."""
        begin, end = int(ordinary[0]), int(ordinary[-1]) + 1
        room = self._longest - (len(ids) - (end - begin))
        start = min(max(first - max(room - (stop - first), 0) // 2, begin), end - room)
        kept = ids[:begin] + ids[start : start + room] + ids[end:]
        return _Sequence(kept, [(use, begin + first - start, begin + min(stop - start, room))])

    @torch.inference_mode()
    def _vectors(self, batch: list[_Sequence]) -> np.ndarray:
        ids = torch.full((len(batch), len(batch[0].ids)), self._tokenizer.pad_token_id or 0)
        mask = torch.zeros_like(ids)
        for row, sequence in enumerate(batch):
            ids[row, : len(sequence.ids)] = torch.tensor(sequence.ids)
            mask[row, : len(sequence.ids)] = 1
        inputs = {"input_ids": ids.to(self._device), "attention_mask": mask.to(self._device)}
        states = self._model(**inputs, output_hidden_states=True).hidden_states
        mean = torch.stack([states[layer].float() for layer in self._layers]).mean(dim=0).cpu().numpy()
        return np.array([mean[row, a:b].mean(axis=0) for row, one in enumerate(batch) for _, a, b in one.uses])


@lru_cache(maxsize=1)
def loaded(encoder: Encoder, for_texts: bool) -> Transformer:
    """The latest model stays in memory, and no result holds one."""
    return Transformer(encoder, for_texts)


def word_vectors(encoder: Encoder, words: list[str]) -> np.ndarray:
    """(words, dim): what a `resolved` encoder makes of each word, as a text of its own."""
    batches = loaded(replace(encoder, max_uses=None, space=None), True).text_batches(
        [Passage(w, 0, len(w)) for w in words]
    )
    numbers, vectors = map(np.concatenate, zip(*batches, strict=True))
    return np.asarray(vectors[np.argsort(numbers)])


def _sentence_settings(encoder: Encoder) -> tuple[str, int]:
    """The name of a sentence model's pooling, and the pieces that it reads at once. Other models have no pooling."""

    def settings(file: str) -> dict[str, Any]:
        path = transformers.utils.cached_file(
            _source(str(encoder.model)), file, revision=encoder.revision, _raise_exceptions_for_missing_entries=False
        )
        return {} if path is None else dict(json.loads(Path(path).read_bytes()))

    if not (pooling := settings("1_Pooling/config.json")):
        return "", _LONGEST
    modes = [name for name, is_on in pooling.items() if name.startswith("pooling_mode_") and is_on]
    length = settings("sentence_bert_config.json").get("max_seq_length") or _LONGEST
    return str(pooling.get("pooling_mode", modes)), min(length, _LONGEST)


def _marked(passage: Passage, opening: str, closing: str) -> Passage:
    text, start, end = passage
    before, use = f"{text[:start].rstrip()} ".lstrip(), f"{opening} {text[start:end]} {closing}"
    return Passage(f"{before}{use} {text[end:].lstrip()}".rstrip(), len(before), len(before) + len(use))


def _pieces_of(passage: Passage, offsets: np.ndarray, ordinary: np.ndarray) -> tuple[int, int]:
    """The range of the pieces that overlap a use. If the tokeniser dropped its characters, the nearest piece."""
    if len(ordinary) == 0:
        return 0, 1
    starts, ends = offsets[ordinary].T
    pieces = ordinary[(starts < passage.end) & (ends > passage.start)]
    if len(pieces) == 0:
        pieces = ordinary[[np.abs(starts - passage.start).argmin()]]
    return int(pieces[0]), int(pieces[-1]) + 1


def _source(name: str) -> str:
    return os.path.expanduser(name)


def _folder_revision(encoder: Encoder) -> str:
    """A digest of the model's files, which must agree with any that the encoder has."""
    digest = hashlib.sha256()
    for path in sorted(Path(_source(str(encoder.model))).iterdir()):
        if path.suffix in _MODEL_FILES and path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    revision = digest.hexdigest()[:40]
    if encoder.revision not in (None, revision):
        raise InputError(
            f"The files in {encoder.model!r} are not those of revision {encoder.revision!r}. To start again with them "
            f"as they are, use update(encoder={encoder.model!r})."
        )
    return revision


def _device(name: str) -> torch.device:
    if name == "auto":
        return choose_device(name)
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The encoder's device={name!r} is not available. Use 'auto' or 'cpu'.") from error


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Explain a failure, and keep transformers from listing the layers that were left out on purpose."""
    log = transformers.utils.logging
    level = log.get_verbosity()
    log.set_verbosity(logging.ERROR)
    hook = log.set_tqdm_hook(lambda make, args, options: make(*args, **options | {"disable": True}))
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the hub, the tokenisers and the weight formats each have errors of their own
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot load the model {name!r}, from a folder or from Hugging Face. Check the spelling and the "
            f"connection. A model that needs its own code is not run. The cause: {reason}"
        ) from error
    finally:
        log.set_verbosity(level)
        log.set_tqdm_hook(hook)
