"""The methods paragraph. Each sentence is written only where the fit's facts make it true."""

import re
import textwrap
from pathlib import Path
from typing import Any

from socembed.errors import as_list, check_choice, counted
from socembed.report.cells import printable
from socembed.report.facts import FitFacts, TermClusters, TextFacts

_REFERENCES = Path(__file__).parent / "templates/references.txt"  # a line each: as it is cited | in full
_POSTERIOR = "skip-gram embeddings with Gaussian priors (Yrj\u00e4n\u00e4inen et al.), by "
_MODELS = {
    "bbp": "conditional embeddings by Bayes-by-Backprop (Han et al. 2018), with a deviation for each word",
    "bbp-paper": "conditional embeddings by Bayes-by-Backprop (Han et al. 2018)",
    "dbe": "dynamic Bernoulli embeddings (Rudolph and Blei 2018)",
    "alc": "an embedding regression (Rodriguez, Spirling and Stewart 2023)",
    "gibbs": _POSTERIOR + "Gibbs sampling",
    "hmc": _POSTERIOR + "Hamiltonian Monte Carlo",
    "laplace": _POSTERIOR + "the Laplace approximation",
    "mfvi": _POSTERIOR + "mean-field variational inference",
    "map": _POSTERIOR + "the posterior's mode",
}
_CORRECTIONS = {
    "fdr_bh": "false discovery rate (Benjamini and Hochberg 1995)",
    "fdr_by": "false discovery rate under any dependence (Benjamini and Yekutieli 2001)",
}
_POSITIONS = (
    "For paths, gaps and dates, each use was scored along a direction that was estimated on other clusters, in "
    "standard deviations of single uses. Regressions of those scores have CR2 errors (Bell and McCaffrey 2002)."
)
_RATES = "Rates are uses per 10,000 words, and were compared by a test between clusters."
_ANALYSES = {
    "curve": [_POSITIONS, "A curve is a natural spline of the scores, with a pointwise band."],
    "lead": [_POSITIONS, "A lead is the area between two groups' curves over their mean rise."],
    "gap": [_POSITIONS, "A gap is the difference between two groups' scores, and its trend is linear."],
    "change_point": [_POSITIONS, "A date is that of the step that explains most of the scores' variance."],
    "rate": [_RATES],
    "keywords": [_RATES, "A keyword's effect is the log2 ratio of its rates."],
    "typical": ["Typical texts lie at the ends of a direction that was estimated on other texts."],
}


class Paragraph(str):
    """Text that a notebook shows without quote marks, and broken into lines."""

    def __repr__(self) -> str:
        return "\n".join(textwrap.fill(printable(line), 100, break_on_hyphens=False) for line in self.split("\n"))


def methods_paragraph(
    facts: FitFacts,
    family: str,
    correction: tuple[str, str],
    alpha: float,
    min_change: float,
    has_anova: bool,
    is_seeded: bool,
    analyses: list[str],
) -> Paragraph:
    """`correction` has its name and its label. A model that `is_seeded` has the test of the first release."""
    for name in analyses:
        check_choice("analyses", name, list(_ANALYSES))
    software = f"socembed {facts.versions['socembed']}"
    model = f"{_MODELS.get(facts.method, facts.method_label)}, in {facts.sizes['dim']} dimensions"
    if facts.text is None:
        sentences = [f"With {software}, we fitted {model}, to {facts.nobs:,} pairs of words, taken as independent."]
    else:
        sentences = [*_data(facts, facts.text, software)]
        if facts.text.codings:
            sentences += [_contexts(facts), *_test(facts, facts.text, is_seeded)]
            sentences += [_decision(family, correction, alpha, min_change)]
        if has_anova and facts.text.codings:
            sentences.append(_whole_texts(facts))
        sentences += dict.fromkeys(sentence for name in analyses for sentence in _ANALYSES[name])
        unused = " The tests do not depend on them." if facts.text.codings else ""
        sentences.append(f"Word vectors, for neighbours and similarities, are from {model}.{unused}")
    text = " ".join(sentences)
    references = (line.split(" | ") for line in _REFERENCES.read_text("utf-8").splitlines())
    return Paragraph("\n".join([text, "", "References", *(full for short, full in references if short in text)]))


def _data(facts: FitFacts, text: TextFacts, software: str) -> list[str]:
    settings = facts.settings
    sentences = [f"We analysed {counted(facts.nobs, 'document')} of {text.n_tokens:,} words in all, with {software}."]
    if text.dropped:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in text.dropped.items())
        sentences.append(f"We dropped {counted(sum(text.dropped.values()), 'further row')} ({reasons}).")
    if settings.get("tokenizer") not in (None, "social", "icu"):
        sentences.append("The texts were split into words by our own tokeniser.")
    if stopwords := as_list(settings.get("stopwords")):
        sentences.append(f"We removed the words of a list of {counted(len(stopwords), 'stop word')}.")
    if phrases := as_list(settings.get("phrases")):
        sentences.append(f"We listed {counted(len(phrases), 'phrase')} to count as single words.")
    most = "most frequent " if facts.n_vocab == settings.get("max_vocab") else ""
    sentences.append(
        f"The vocabulary has the {facts.n_vocab:,} {most}words that occur at least {counted(text.min_count, 'time')}."
    )
    return sentences


def _contexts(facts: FitFacts) -> str:
    if isinstance(encoder := facts.settings.get("encoder"), dict):
        if not encoder["revision"]:
            source = "our own encoder"
        else:
            layers = ", ".join(map(str, encoder["layers"]))
            source = f"{encoder['model']} (revision {encoder['revision'][:7]}; layers {layers})"
        source += (
            ", projected on directions that tell SemCor's senses apart" if encoder.get("space") == "senses" else ""
        )
        limit = f", for at most {encoder['max_uses']:,} randomly drawn uses of a word" if encoder["max_uses"] else ""
        return f"Each use of a word was described by its vector in its passage from {source}{limit}."
    source = "were counted from the pooled corpus, by a factorisation of positive pointwise mutual information"
    source = "were pretrained" if facts.method == "alc" else source
    window = counted(facts.sizes["window"], "word")
    return (
        f"Each use of a word was described by the mean vectors of up to {window} on each side. Those vectors {source}."
    )


def _whole_texts(facts: FitFacts) -> str:
    vector = "the mean of its words' vectors, in which common words weigh less; a text without any was left out"
    vector = "one vector from that model" if isinstance(facts.settings.get("encoder"), dict) else vector
    return (
        f"Whole texts were compared by the same test. Each was described by {vector}. There, a term's effect is the "
        "share of the variance between texts that it explains, less what chance would give."
    )


def _test(facts: FitFacts, text: TextFacts, is_seeded: bool) -> list[str]:
    terms = [f"{term} ({re.sub(', reference .*', '', coding)})" for term, coding in text.codings.items()]
    given = ", each given the terms that do not contain it" if len(terms) > 1 else ""
    sentences = [
        f"We tested whether a word's contexts depend on {_and(terms)}{given}, beyond following the shift of the whole "
        "corpus. The test sums the products of residuals between different clusters, in the manner of leave-out "
        "estimators (Chen and Qin 2010; Kline, Saggio and S\u00f8lvsten 2020)."
    ]
    by_clusters: dict[str, list[str]] = {}
    for term, clusters in text.clusters.items():
        by_clusters.setdefault(_clusters(clusters), []).append(term)
    sentences += [f"For {_and(own)}, {clusters}." for clusters, own in by_clusters.items()]
    if text.chosen is not None:
        sentences.append("That was decided by the package's fixed rule, which looks for clusters in all columns.")
    if text.weights:
        sentences.append(
            "The tests used the sampling weights {!r}, for an effective {:,} documents.".format(*text.weights)
        )
    if facts.settings.get("duplicates") == "once":
        passages = "" if is_seeded else ", and left out any run of 8 words that 10 or more documents share"
        sentences.append(f"The tests counted any copies of a document once for each level{passages}.")
    return sentences


def _clusters(clusters: TermClusters) -> str:
    if clusters.too_few:
        return "there are estimates but no tests, since it varies only between {1:,} groups of {0}".format(
            *clusters.too_few
        )
    if not clusters.columns:
        return "documents were taken as independent"
    columns = _and([f"{name} ({size:,} clusters)" for name, size in clusters.columns])
    return f"we clustered by {columns}" + (
        ", following Cameron, Gelbach and Miller 2011" if len(clusters.columns) > 1 else ""
    )


def _decision(family: str, correction: tuple[str, str], alpha: float, min_change: float) -> str:
    name, label = correction
    judged = f"we controlled the {_CORRECTIONS.get(name, label)} at {alpha:g}"
    judged = f"we took p-values up to {alpha:g} as significant, without correction" if name == "none" else judged
    null = f" The null hypothesis was a change of at most {min_change:g}." if min_change else ""
    return (
        f"For each term, over the testable among {family}, {judged}. The size of a change runs from 0, for none, to 1, "
        f"for contexts with nothing in common.{null}"
    )


def _and(items: list[Any]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
