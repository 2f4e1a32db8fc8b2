import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit

import socembed as se
from socembed.contexts.encoded import chosen_encoder
from socembed.contexts.encoder import PROJECTIONS
from socembed.text.places import Passage

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "<", ">", "/", "t", ",", ".", "w", "bank", "river", "side"]
PIECES += ["River", "Side", *(f"##{digit}" for digit in range(10))]


@pytest.fixture(scope="module")
def transformers():
    return pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def tiny(transformers, tmp_path_factory):
    """The folder of a BERT with random weights."""
    folder = tmp_path_factory.mktemp("tiny")
    transformers.set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "max_position_embeddings": 48}
    config = transformers.BertConfig(vocab_size=len(PIECES), num_hidden_layers=4, initializer_range=0.3, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    vocabulary = {piece: number for number, piece in enumerate(PIECES)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def minilm(transformers):
    try:
        for name in ("config.json", "tokenizer.json", "model.safetensors"):
            transformers.utils.cached_file(MINILM, name)
    except OSError as error:
        pytest.skip(f"{MINILM} cannot be had: {str(error).splitlines()[0]}")
    return MINILM


def model_of(encoder):
    from socembed.contexts.transformer import Transformer

    return Transformer(chosen_encoder(encoder))


def vectors_of(encoder, passages):
    uses, vectors = map(np.concatenate, zip(*model_of(encoder).batches(passages), strict=True))
    return vectors[np.argsort(uses)]


def plain_states(transformers, name, text):
    """(layers + 1, pieces, dim), from the whole model."""
    inputs = transformers.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(name)(**inputs, output_hidden_states=True).hidden_states
    return np.array([state[0].detach().numpy() for state in states])


def test_a_vector_is_the_mean_of_the_pieces_over_the_layers(transformers, tiny):
    text = "w12 River bank, w3."
    passages = [Passage(text, 0, 3), Passage("bank", 0, 4), Passage(text, 4, 14)]
    states, short = (plain_states(transformers, tiny, own)[[1, 3]].mean(axis=0) for own in (text, "bank"))
    expected = [states[1:4].mean(axis=0), short[1], states[4:6].mean(axis=0)]
    np.testing.assert_allclose(vectors_of(se.Encoder(tiny, layers=[1, -2]), passages), expected, atol=1e-5)


def test_a_passage_is_read_once_and_no_higher_layer_is_computed(tiny):
    model, shapes = model_of(se.Encoder(tiny, layers=2)), []
    assert len(model._model.encoder.layer) == 2
    model._model.register_forward_hook(lambda module, inputs, out: shapes.append(out.last_hidden_state.shape))
    list(model.batches([Passage("river bank", 0, 5), Passage("river bank", 6, 10)]))
    assert shapes == [(1, 4, 16)]


def test_a_sentence_model_gets_marks_and_is_averaged(transformers, tiny, tmp_path):
    expected = plain_states(transformers, tiny, "river <t> bank </t> , w3")[-1].mean(axis=0)
    for encoder in (se.Encoder(tiny, marks=("<t>", "</t>")), shutil.copytree(tiny, tmp_path / "xl-lexeme")):
        np.testing.assert_allclose(vectors_of(encoder, [Passage("river bank, w3", 6, 10)])[0], expected, atol=1e-5)


def test_only_the_models_own_name_makes_it_xl_lexeme(tiny, tmp_path):
    assert chosen_encoder(shutil.copytree(tiny, tmp_path / "xl-lexeme-replication" / "bert")).marks is None


def other_model(transformers, tiny, folder, kind, **options):
    """A folder with the tokeniser of `tiny`, and another architecture."""
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 4, "pad_token_id": 0}
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(PIECES), **sizes, **options)
    shutil.copytree(tiny, folder, ignore=shutil.ignore_patterns("config.json", "model.*"))
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("modernbert", {"intermediate_size": 16}),
        ("qwen3", {"intermediate_size": 16, "num_key_value_heads": 2, "head_dim": 8}),
        ("t5", {"d_ff": 16, "d_kv": 8}),
        ("longformer", {"intermediate_size": 16, "attention_window": [4] * 4}),
    ],
)
def test_other_architectures_give_the_whole_models_layers(transformers, tiny, tmp_path, kind, options):
    folder, text = other_model(transformers, tiny, tmp_path / kind, kind, **options), "w12 River bank, w3."
    ids = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")["input_ids"]
    whole = transformers.AutoModel.from_pretrained(folder)
    states = (whole.encoder if kind == "t5" else whole)(ids, output_hidden_states=True).hidden_states
    expected = ((states[1] + states[2]) / 2)[0, 4:6].mean(axis=0).detach()
    found = vectors_of(se.Encoder(folder, layers=[1, 2]), [Passage(text, 4, 14), Passage("bank " * 30, 0, 4)])
    np.testing.assert_allclose(found[0], expected, atol=1e-4)


def test_models_that_cannot_be_used_are_named_before_the_fit(transformers, tiny, tmp_path):
    xlnet = other_model(transformers, tiny, tmp_path / "xlnet", "xlnet", d_inner=16, d_head=8, d_model=16, n_head=2)
    slow = shutil.copytree(tiny, tmp_path / "slow", ignore=shutil.ignore_patterns("tokenizer*", "vocab*"))
    transformers.ByT5Tokenizer().save_pretrained(slow)
    for folder, message in ((xlnet, "XLNet"), (slow, "no fast tokeniser")):
        with pytest.raises(se.SocembedError, match=message):
            se.fit("text ~ group", "never-read.csv", encoder=folder)


def test_a_text_of_unknown_pieces_is_named(tiny):
    with pytest.raises(se.SocembedError, match=r"reads 100% of the text as \[UNK\]"):
        vectors_of(tiny, [Passage("свобода слова " * 20, 0, 7)])


def test_an_encoder_runs_on_the_fits_device_unless_it_names_one(tiny, texts):
    for encoder, device in ((tiny, "cpu"), (se.Encoder(tiny, device="cpu:0"), "cpu:0")):
        res = se.fit("text ~ group", texts, encoder=encoder, device="cpu", dim=4, progress=False)
        assert res._tests.contexts.encoder.device == device


@pytest.mark.parametrize(("before", "after", "kept"), [(90, 90, 21), (90, 0, 43), (2, 90, 2)])
def test_a_passage_that_is_too_long_is_cut_around_its_use(tiny, before, after, kept):
    passages = [Passage(f"{'.' * a}bank{',' * b}", a, a + 4) for a, b in [(before, after), (kept, 43 - kept)]]
    np.testing.assert_allclose(*vectors_of(tiny, passages), atol=1e-5)


def test_characters_that_the_tokeniser_drops(tiny):
    assert np.isfinite(vectors_of(tiny, [Passage("bank \0 \ud800", 5, 6), Passage("\0", 0, 1)])).all()


def test_a_saved_model_opens_without_transformers_and_goes_on_with_it(plain, texts, tiny, tmp_path, monkeypatch):
    res = plain.update(encoder=se.Encoder(tiny, corpus_sample=50))
    table = res.drift(words=["river"])
    assert table["p_value"].item() < 0.001
    res.save(tmp_path / "model")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "transformers", None)
        patch.delitem(sys.modules, "socembed.contexts.transformer")
        assert se.load(tmp_path / "model").drift(words=["river"]).equals(table)
        with pytest.raises(se.SocembedError, match="data="):
            se.load(tmp_path / "model").drift(words=["w5"])
    later = se.load(tmp_path / "model", data=texts).drift(words=["w5"])
    fresh = plain.update(encoder=se.Encoder(**res.settings["encoder"])).drift(words=["w5"])
    pd.testing.assert_frame_equal(later, fresh, atol=1e-5)


def test_bad_models(plain, tiny, tmp_path):
    def changed(name, **config):
        folder = shutil.copytree(tiny, tmp_path / name)
        (folder / "config.json").write_text(json.dumps(json.loads((tiny / "config.json").read_text()) | config))
        return folder

    own_code = changed("code", model_type="custom", auto_map={"AutoConfig": "custom.Config"})
    (own_code / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    no_tokeniser = shutil.copytree(tiny, tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*", "vocab*"))
    for encoder, message in [
        (tmp_path, "Cannot load the model"),
        (tmp_path / "no" / "such" / "folder", "Cannot load the model"),
        (own_code, "own code is not run"),
        (no_tokeniser, "tokeniser|Cannot load"),
        (changed("deeper", num_hidden_layers=12), "lacks the weights"),
        (se.Encoder(tiny, layers=5), "layers 0 to 4"),
        (se.Encoder(tiny, revision="other"), "not those of revision"),
        (se.Encoder(tiny, device="abacus"), "not available"),
    ]:
        with pytest.raises(se.SocembedError, match=message):
            plain.update(encoder=encoder).drift(words=["bank"])
    assert not (tmp_path / "ran").exists()


def test_a_real_model_tells_two_senses_apart(minilm):
    rng, rows = np.random.default_rng(0), []
    people = ["Ann", "The farmer", "Our teacher", "His uncle", "A stranger", "The mayor"]
    senses = [["fished from the river", "sat on the muddy", "rowed to the far"], ["got a loan from the", "robbed the"]]
    for row in range(80):
        walk = rng.choice(["walked the", "fed the", "called the"])
        rows.append((f"{rng.choice(people)} {rng.choice(senses[row % 2])} bank.", "ab"[row % 2]))
        rows.append((f"{rng.choice(people)} {walk} dog.", "ab"[row % 2]))
    data = pd.DataFrame(rows, columns=["text", "era"])
    res = quick_fit("text ~ era", data, encoder=se.Encoder(minilm, corpus_sample=50), min_count=5, epochs=1)
    table = res.drift(words=["bank", "dog"]).set_index("word")
    assert table["significant"].to_dict() == {"bank": True, "dog": False}
    assert table.loc["bank", "change_low"] > table.loc["dog", "change_high"]
    assert res.settings["encoder"]["model"] == minilm
    assert re.fullmatch("[0-9a-f]{40}", res.settings["encoder"]["revision"])


def text_vectors(res):
    return res._tests.contexts.text_vectors(show=False)[0]


@pytest.mark.parametrize("pooling", [None, "mean_tokens", "cls_token"])
def test_a_text_has_the_models_own_pooling_and_a_long_one_is_read_in_parts(
    transformers, tiny, tmp_path, texts, pooling
):
    folder = shutil.copytree(tiny, tmp_path / "model")
    if pooling:
        (folder / "1_Pooling").mkdir()
        modes = {f"pooling_mode_{mode}": mode == pooling for mode in ("cls_token", "mean_tokens")}
        (folder / "1_Pooling" / "config.json").write_text(json.dumps(modes))
    halves = ["River bank " * 15, "side, " * 15]  # 60 pieces, where the model takes 46
    data = texts.head(40).assign(text=["River bank, side.", "".join(halves), *texts["text"][2:40]])
    found = text_vectors(quick_fit("text ~ group", data, encoder=se.Encoder(folder, layers=[2]), min_count=2))

    def pooled(text):
        states = plain_states(transformers, folder, text)[-1 if pooling else 2]
        vector = np.asarray(states[0] if pooling == "cls_token" else states.mean(axis=0))
        return vector / np.linalg.norm(vector)

    np.testing.assert_allclose(found[0], pooled("River bank, side."), atol=1e-5)
    np.testing.assert_allclose(found[1], np.mean(list(map(pooled, halves)), axis=0), atol=1e-5)


def test_the_vectors_of_texts_are_saved_and_training_waits(tiny, texts, tmp_path):
    res = se.fit("text ~ group", texts, encoder=shutil.copytree(tiny, tmp_path / "model"), dim=4, progress=False)
    expected = res.anova(progress=False)
    assert "not trained yet" in res._facts.convergence
    res.save(tmp_path / "whole", corpus=True), res.save(tmp_path / "bare")
    shutil.rmtree(tmp_path / "model")
    for name in ("whole", "bare"):
        pd.testing.assert_frame_equal(se.load(tmp_path / name).anova(), expected)


def test_word_vectors_come_from_a_model(transformers, tiny, texts):
    res = se.fit("text ~ group", texts, method="alc", vectors=tiny, progress=False)
    expected = np.asarray(plain_states(transformers, tiny, "bank")[3].mean(axis=0))
    found = res._tests.windows.context_vectors[res.vocab.index("bank")]
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-5)
    assert f"Vectors from: {tiny.name}" in str(res.summary(top=5))


def test_a_model_that_cannot_be_fetched_gets_one_line(transformers, tmp_path):
    code = "import sys; from socembed.cli import main; sys.exit(main(sys.argv[1:]))"
    pd.DataFrame({"text": ["a b c"] * 20, "g": ["x", "y"] * 10}).to_csv(path := tmp_path / "texts.csv")
    arguments = ["fit", "text ~ g", path, "--method", "alc", "--vectors", "nobody/no-model", "--quiet"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code, *arguments], env=offline, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.fullmatch("socembed: Cannot load the model 'nobody/no-model'.*connection.*\n", done.stderr)


def test_the_immigration_experiment(minilm, reference_data):
    """A permutation test of the same vectors gives p = .0001."""
    path = reference_data / "immigration_answers.csv"
    res = se.fit("answer ~ treatment + republican", path, encoder=minilm, progress=False)
    row = res.anova(progress=False).iloc[0]
    assert row["p_value"] < 0.005
    assert 0.005 < row["estimate"] < 0.02
    control, anxious = res.typical("treatment").groupby("level")["words"].first()
    assert "think" in control
    assert {"jobs", "welfare", "crime"} <= set(anxious.split(", "))


def test_the_space_of_senses_projects_the_centred_vectors(tiny, few_words, tmp_path, monkeypatch):
    with pytest.raises(se.SocembedError, match="was learnt for"):
        se.Encoder(tiny, space="senses")
    assert np.load(PROJECTIONS["google-bert/bert-base-uncased"]).shape == (768, 64)
    np.save(tmp_path / "three.npy", matrix := np.random.default_rng(0).normal(size=(16, 3)))
    monkeypatch.setitem(PROJECTIONS, str(tiny), tmp_path / "three.npy")
    data = few_words.head(20).assign(text=few_words["text"].str.replace("law|farm|sea|war|art", "w", regex=True))
    res = quick_fit("text ~ group", data, encoder=se.Encoder(tiny, space="senses", corpus_sample=50), cluster=None)
    found, contexts = res.uses("cell", vectors=True).filter(like="dim_"), res._tests.contexts
    raw = contexts.store.get(contexts._keys(res._tests.documents.places(res._target("cell"))))
    expected = (raw - contexts.store.get(contexts._sample_keys.ravel()).mean(axis=0)) @ matrix
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-4)
    assert res.settings["encoder"]["space"] == "senses"
    assert res.update(encoder=tiny).settings["encoder"]["space"] == "plain"
