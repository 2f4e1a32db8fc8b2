"""One word is one token, however it was typed."""

import sys
import unicodedata
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import binomial_margin, quick_fit
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot as plt

import socembed as se
from socembed._compute.progress import Progress
from socembed.text.corpus import TextOptions, build_corpus
from socembed.text.folding import fold
from socembed.text.originals import Originals
from socembed.text.places import locate
from socembed.text.tokenizer import tokenize

# A language's syllables, and how a second source types some letters.
SPACED = {
    "Arabic": ("حر ية كت اب سل ام عم ري دك", {"ر": "رِّ", "ت": "تـ", "م": "مُ"}),
    "Persian": ("کت ای ری زن دگ سی ما نک پر", {"ی": "ي", "ک": "ك"}),
    "Hebrew": ("של ומ בי תר חד גל מש פט קו", {"ש": "שָׁ", "ב": "בַּ", "ל": "לְ"}),
    "Romanian": ("na ți șa ră țu le și co mâ", {"ț": "ţ", "ș": "ş"}),
    "Turkish": ("ış ık ka rı bi li gö ze su", {"ı": "I", "i": "İ", "k": "K", "ş": "Ş"}),
    "German": ("für wä ler hö re kün ge sta ben", {"ü": "uͤ", "ä": "aͤ", "ö": "oͤ"}),
    "Russian": ("сво бо да ми ра за ко ны лю", {"о": "о́", "а": "а́"}),
    "Greek": ("ελ ευ θε ρί νό μο πό λη δή", {"ί": "ί", "ό": "ό", "ή": "ή"}),
    "Hindi": ("क़ा नू सर ज़मी रा ष्ट्र भा षा दे", {"क़": "\u0958", "ज़": "\u095b", "्ट": "्\u200dट"}),
    "Vietnamese": ("chính_ phủ quốc_ hội dân tộc đất nước việt", {"ủ": "u\u0309", "ộ": "o\u0323\u0302"}),
    "Korean": ("자 유 민 주 국 가 법 률 평", {"민": unicodedata.normalize("NFD", "민")}),
}
UNSPACED = {
    "Chinese": "自由 政府 法律 法院 法官 律师 权利 宪法 农民 土地 粮食 水稻 村庄 耕地 海洋 港口 渔船 海军 岛屿",
    "Japanese": "自由 政府 法律 裁判 判決 弁護士 権利 憲法 農家 野菜 りんご 果物 トマト 牧場 漁船 海岸 ボート 灯台",
    "Thai": "เสรีภาพ รัฐบาล กฎหมาย ศาล ทนาย สิทธิ ตำรวจ คดี ข้าว ดิน ปุ๋ย ควาย ผัก สวน ทะเล เรือ ปลา เกาะ คลื่น กุ้ง ธนาคาร",
}


def words_of(language, n=61):
    if language in UNSPACED:
        return UNSPACED[language].split()
    syllables = SPACED[language][0].split()
    rng = np.random.default_rng(0)
    words = ("".join(rng.choice(syllables, 4)).strip("_") for _ in range(3 * n))
    return list(dict.fromkeys(words))[:n]


def simulated(words, planted, space=" ", seed=0, n=120):
    """Sentences on three topics. The first word goes with the first, or if `planted` in group b with the second."""
    rng, topics = np.random.default_rng(seed), np.array_split(words[1:], 3)
    texts = []
    for row in range(n):
        sentences = [(topic, rng.choice(topics[topic], 12).tolist()) for topic in rng.integers(0, 3, 12)]
        for topic, sentence in sentences:
            if topic == planted * (row % 2):
                sentence[5] = words[0]
        texts.append(". ".join(space.join(sentence) for _, sentence in sentences))
    return pd.DataFrame({"text": texts, "group": ["a", "b"] * (n // 2)})


def retyped(text, changes):
    for old, new in changes.items():
        text = text.replace(old, new)
    return text


def with_b_retyped(data, changes):
    return data.assign(text=data["text"].where(data["group"] == "a", data["text"].map(lambda t: retyped(t, changes))))


@pytest.mark.parametrize("language", [*SPACED, *UNSPACED])
def test_a_planted_change_is_found_and_quoted_as_typed(language, tmp_path):
    words, changes = words_of(language), SPACED.get(language, ("", {}))[1]
    data = with_b_retyped(simulated(words, True, " " * (language in SPACED)), changes)
    data.to_csv(tmp_path / "texts.csv", index=False)
    res, typed = quick_fit("text ~ group", tmp_path / "texts.csv"), retyped(words[0], changes)
    assert len(res.vocab) == len(words)
    first = res.drift().iloc[0]
    assert first["significant"]
    assert first["n"] == res.drift(words=[typed])["n"].item() == sum(data["text"].str.count(f"{words[0]}|{typed}"))
    assert first["word"] in str(res.summary())
    for passage in res.examples(words[0], at={"group": "b"})["passage"]:
        assert f"[[{typed}]]" in passage
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        res.report(words[:1], progress=False).save(tmp_path / "report.html")
        res.plot_drift("group").figure.savefig(tmp_path / "plot.png")
        plt.close("all")
    assert f">{typed}</" in (tmp_path / "report.html").read_text("utf-8")
    assert not caught or "Install one, such as Noto Sans" in str(caught[0].message)


@pytest.mark.parametrize("language", SPACED)
def test_another_way_of_typing_changes_no_p_value(language):
    data = simulated(words_of(language), False, n=60)
    clean, other = (
        quick_fit("text ~ group", one, epochs=1) for one in (data, with_b_retyped(data, SPACED[language][1]))
    )
    assert sorted(other.drift()["p_value"]) == pytest.approx(sorted(clean.drift()["p_value"]), rel=1e-2)


@pytest.mark.parametrize(
    ("syllables", "changes"),
    [
        ("daß mu ße ge ri la ßen wo be", {"ß": "ss"}),
        ("thu ra the mi lo se tha ku ni", {"th": "t"}),
        ("lé ga mè re to çu vi na bo", {"é": "e", "è": "e", "ç": "c"}),
        ("всё лё ма ры ко ни да ту бе", {"ё": "е"}),
        ("fü ra hö me tä ki lo su na", {"ü": "ue", "ö": "oe", "ä": "ae"}),
        ("på rø de ki så mu lø te na", {"å": "aa", "ø": "oe"}),
        ("sœ ur cœ mi ta lo re vu na", {"œ": "oe"}),
        ("hòa thủy ba ni ku le mo ri ta", {"òa": "oà", "ủy": "uỷ"}),
        ("to da mor ro ni ge wa ku le", {"toda": "to-da", "rale": "ra-le", "niku": "ni-ku", "gewa": "ge-wa"}),
    ],
)
def test_spellings_that_split_by_group_make_no_neighbour_significant(syllables, changes):
    rng = np.random.default_rng(1)
    words = list(dict.fromkeys("".join(rng.choice(syllables.split(), 3)) for _ in range(200)))[:150]
    data = with_b_retyped(simulated(words, False, n=200), changes)
    res = quick_fit("text ~ group", data, epochs=1)
    p = res.drift()["p_value"].dropna()
    assert (p < 0.05).mean() < 0.05 + binomial_margin(0.05, len(p))
    assert "two spellings split by" in " ".join(str(res.summary()).split())
    unguarded = quick_fit("text ~ group", data, epochs=1, repair=False).drift()["p_value"].dropna()
    assert (unguarded < 0.05).mean() > (p < 0.05).mean()


def test_spellings_that_both_groups_use_stay_two_words():
    words = ["cell", "daß", "dass", "to", "day", "today", "colour", "color", *words_of("German")]
    assert "Spellings" not in str(quick_fit("text ~ group", simulated(words, True), epochs=1).summary())


@pytest.mark.parametrize(
    ("spellings", "tokens"),
    [
        ("حرية حُرِّيَّة حريـة", "حرية"),
        ("שלום שָׁלוֹם", "שלום"),
        ("ܫܠܡܐ ܫܠܳܡܳܐ", "ܫܠܡܐ"),
        ("замок за́мок", "замок"),
        ("für fuͤr fu\u0308r", "für"),
        ("Wähler:innen Wähler*innen Wähler_innen Wähler/-innen Wähler(innen) Wähler·innen", "wähler·innen"),
        ("étudiant·es étudiant·e·s étudiant.e.s étudiant-e-s étudiant(e)s étudiant•es", "étudiant·es"),
        ("chính_phủ", "chính_phủ"),
        ("harbor_nn _harbor_nn_", "harbor_nn"),
        ("liberté¹ liberté²³ liberté", "liberté"),
        ("١٩٩٠ ۱۹۹۰ १९९० 1990", "1990"),
        ("oʻzbek o'zbek o‘zbek", "o'zbek"),
        ("Grund:innere", "grund innere"),
        ("and/or", "and or"),
    ],
)
def test_spellings_give_the_same_tokens(spellings, tokens):
    assert {" ".join(tokenize(spelling)) for spelling in spellings.split()} == {tokens}


@pytest.mark.parametrize("pair", ["أمل امل", "мой мои", "schön schon", "कल काल", "ไม้ ไม่", "má mà", "かき かぎ", "m² m"])
def test_marks_that_tell_words_apart_stay(pair):
    first, second = tokenize(pair)
    assert first != second


def corpus_of(texts, **options):
    return build_corpus(Originals(pd.Series(texts, dtype=object)), TextOptions(min_count=1, **options), Progress())[0]


def test_a_word_that_fraktur_broke_at_the_end_of_a_line_is_whole():
    assert set(corpus_of(["die Frey⸗\nheit", "die Freyheit"]).vocabulary.types) == {"die", "freyheit"}


def test_an_english_capital_i_stays_dotted_beside_a_turkish_name():
    assert "india" in corpus_of(["INDIA and many other places " * 20 + "Yıldız"]).vocabulary.types


TYPED = "aIİıeͤ\u0301\u0308ţțşéßΣς·:*_()/-.'’ ¹²™ \n\u200d\u200c\u00adحِّـيیכָ\"״о1٢ﬁǆ한ᄒ\u1161ำ自由はｶﾞ#@💪"


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.text() | st.text(TYPED), st.sampled_from(["", "Iı", "ţțيی"]))
def test_folding_twice_is_folding_once(text, letters):
    assert fold(fold(text, letters), letters) == fold(text, letters)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.text(TYPED, max_size=6) | st.sampled_from(["innen", "Wort", "es"])), st.sampled_from([None, "icu"]))
def test_every_token_leads_back_to_its_place(parts, tokenizer):
    text = "one two " + "".join(parts)
    corpus = corpus_of([text], repair=False, tokenizer=tokenizer)
    shown, spans = locate(corpus, 0)
    words = [corpus.vocabulary.types[word] for word in corpus.tokens.ids]
    assert shown == text
    assert (np.diff(spans, axis=0) >= 0).all()
    for word, (start, end) in zip(words, spans, strict=True):
        letters, typed = (
            "".join(filter(str.isalnum, unicodedata.normalize("NFD", one))).replace("ς", "σ")
            for one in (word, fold(text[start:end], corpus.vocabulary.rules.letters))
        )
        assert letters in typed
        assert len(text[start:end].split()) == 1


def test_without_the_segmenter_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "icu4py.breakers", None)
    with pytest.raises(se.SocembedError, match=r"\[segmenter\]"):
        quick_fit("text ~ group", simulated(words_of("Chinese"), True, "", n=10))


@pytest.mark.parametrize("language", ["Persian", "Turkish", "Thai"])
@pytest.mark.parametrize("corpus", [False, True])
def test_a_saved_model_folds_as_it_did(language, corpus, tmp_path):
    words, changes = words_of(language), SPACED.get(language, ("", {}))[1]
    data = with_b_retyped(simulated(words, True, " " * (language in SPACED), n=40), changes)
    res, typed = quick_fit("text ~ group", data, epochs=1), retyped(words[0], changes)
    res.save(tmp_path / "model", corpus=corpus)
    assert se.load(tmp_path / "model").neighbors(typed).equals(res.neighbors(words[0]))
    assert se.load(tmp_path / "model", data=data).examples(typed).equals(res.examples(words[0]))
