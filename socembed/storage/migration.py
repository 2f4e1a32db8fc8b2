"""All that is known of older files: the content of a model of versions 1 to 6 is turned into that of version 7.

Keys were added while a version stayed the same, and the first release wrote the lowest version that would do. So it is
a file's keys that tell its age. What a model needs to keep its numbers becomes plain data: the `rules` of its
tokeniser, the `seed` of its order, and its design's rows.
"""

import ast
import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.archive import manifest_at, unpack_column, unpack_frame, unpack_label, unpack_values
from socembed._compute.checkpoint import CHECKPOINT
from socembed.design.checks import recoding_note
from socembed.design.factors import Factor, learn_factor
from socembed.errors import InputError, Note, SocembedError, SocembedWarning, warn
from socembed.formula.terms import LEXEME, Atom, names_in, parse_atom, quoted
from socembed.formula.vectors import is_factor, kind_of
from socembed.text.tokenizer import DEFAULT, SOCIAL, Rules

Packed = dict[str, Any]
_UNFOLDED, _UNFOLDED_SOCIAL = Rules("default 2", folds=False), Rules("social 2", social=True, folds=False)
_EARLIER_SOCIAL = _UNFOLDED_SOCIAL._replace(name="social", thorough=False, tidies_cells=False)
_EARLIER = _EARLIER_SOCIAL._replace(name="default", social=False, drops_links=False)
_FIRST = _EARLIER._replace(name="0.1.0", inner_marks=False, reads_lists=False)
RULES = {
    rules.name: rules for rules in (DEFAULT, SOCIAL, _UNFOLDED, _UNFOLDED_SOCIAL, _EARLIER, _EARLIER_SOCIAL, _FIRST)
}
_READ_AS_EARLIER = (
    "The checkpoint was begun by an earlier socembed, so the data were read as it read them: with fewer repairs, and "
    "with fewer spellings of a word or a level taken as one. For today's reading, name a new checkpoint."
)
# The first files have their notes in one list, and only the wording tells the stage.
_READING_NOTE = re.compile(r"(Read|Took|Skipped|Column|No metadata|No file) |.* where Excel cuts texts off\.$")
_DOCUMENT_NOTE = re.compile(r"Levels of |No cluster |Duplicates: |Only \d|Poor overlap|Too short |.* has the level ")
_NEWER_NUMBERS = dict.fromkeys(["change", "change_low", "change_high", "percentile", "kind", "length"], np.nan)
_NEWER_WORDS = dict.fromkeys(["phrase", "where", "rose", "fell"], "")
_RENAMED_FUNCTIONS = {"ns": "cr", "factor": "C", "as_factor": "C", "contr_treatment": "Treatment"}


def migrated(content: Packed) -> Packed:
    """The content of a saved model of any version, as version 7 has it."""
    content = content if content["format_version"] >= 5 else _as_version_5(content)
    if isinstance(encoder := content["facts"]["settings"].get("encoder"), dict):
        encoder.setdefault("space", "plain")
    return content | {
        "senses": content.get("senses", {}),
        **{name: content[name] and {"adapted": {}} | content[name] for name in ("vocabulary", "contexts")},
        "texts": content["texts"] and {"weights": None, "spellings": []} | content["texts"],
        "kept": content["kept"] and {"whole_texts": None, "spellings": []} | content["kept"],
    }


def _as_version_5(content: Packed) -> Packed:
    facts = content["facts"]
    design = _design(content["design"], list(facts["text"]["codings"]) if facts["text"] else [])
    columns = content.get("columns", {"values": [], "doubts": [], "from_file": False})
    values = {unpack_label(name): unpack_column(dtype, packed) for name, dtype, packed in columns["values"]}
    vocabulary = _vocabulary(content["vocabulary"])
    return content | {
        "facts": _facts(content, design),
        "order": content.get("order", {"documents": np.arange(facts["nobs"]), "seed": facts["sizes"]["seed"]}),
        "vocabulary": vocabulary,
        "contexts": content["contexts"] and _vocabulary(content["contexts"]),
        "design": design,
        "columns": columns | {"values": values},
        "diagnostics": content["diagnostics"] | {"table": unpack_frame(content["diagnostics"]["table"])},
        "texts": content["texts"] and _texts(content["texts"], facts),
        "kept": content["kept"] and _kept(content["kept"], facts, vocabulary["types"]),
    }


def checkpoint_rules(path: Any, current: Rules) -> tuple[Rules, list[str]]:
    """The rules by which the fit with this checkpoint reads its data, and a note if they are not the `current` ones."""
    manifest = {} if path is None else manifest_at(path)
    earlier = _EARLIER_SOCIAL if current.social else _EARLIER
    begun = RULES.get(manifest.get("rules", earlier.name), current) if manifest.get("format") == CHECKPOINT else current
    if begun.social == current.social and begun != current:
        return begun, [Note(_READ_AS_EARLIER, quotes_user=False)]
    return current, []


def _facts(content: Packed, design: Packed) -> Packed:
    facts = content["facts"]
    # A file without texts has had its notes filtered ever since the design has had the key "earlier".
    are_filtered = bool(content["kept"]) and "earlier" in content["design"]
    notes = [Note(note, quotes_user=not are_filtered) for note in facts["notes"]]
    n_reading = sum(_READING_NOTE.match(note) is not None for note in notes)
    n_documents = sum(_DOCUMENT_NOTE.match(note) is not None for note in notes[n_reading:])
    n_reading, n_documents = content.get("note_counts", (n_reading, n_documents))
    atoms = [factor["atom"] for factor in design["factors"]]
    documents = [recoding_note(atom["label"], atom["coded_as"]) for atom in atoms if atom["coded_as"]]
    documents += [note for note in notes[n_reading:][:n_documents] if "keeps the coding of the earlier" not in note]
    facts = facts | {"notes": [notes[:n_reading], documents, notes[n_reading + n_documents :]]}
    if not (text := facts["text"]):
        return facts

    missing = {}
    for reason in text["dropped"]:
        if (name := reason.removeprefix("missing ")) != reason:
            is_call = name not in content["design"]["data_columns"] and re.fullmatch(r"[\w.:]+\(.*\)", name, re.DOTALL)
            missing[reason] = [name, bool(is_call)]
    two = isinstance(text["cluster"], dict)
    cluster = list(map(unpack_label, text["cluster"]["columns"])) if two else unpack_label(text["cluster"])
    chosen = {}
    for term, (named, few) in (content.get("chosen") or {}).items():
        chosen[term] = [(unpack_label(name), size) for name, size in named], few and (unpack_label(few[0]), few[1])
    settings = {"duplicates": "keep", "repair": False} | facts["settings"]
    text = text | {"cluster": cluster, "chosen": chosen or None}
    return facts | {"text": text, "missing": missing, "settings": settings}


def _vocabulary(packed: Packed) -> Packed:
    counts = packed.pop("counts")
    return {"rules": _FIRST.name} | packed | {"types": list(map(unpack_label, packed["types"])), "type_counts": counts}


def _texts(packed: Packed, facts: Packed) -> Packed:
    """Padding and copies were left out where there were none, and one cluster column was no row of a matrix."""
    absent = {"checksums": None, "repeated": np.empty(0, np.uint8), "misspellings": np.empty((2, 0), np.int64)}
    if packed.get("pads") is None:
        packed["pads"] = np.empty(0, np.int64)
    if packed.setdefault("copies") is None and facts["settings"].get("duplicates") == "once":
        packed["copies"] = np.arange(facts["nobs"])
    packed["groupings"] = [[unpack_label(name), *rest] for name, *rest in packed.get("groupings", {}).values()]
    packed["row_labels"] = unpack_values(packed["row_labels"])
    packed["clusters"] = np.atleast_2d(packed["clusters"])
    return absent | packed


def _kept(packed: Packed, facts: Packed, words: list[Any]) -> Packed:
    """The drift table was one for all terms, in two parts, of which the first files lack the second."""
    newer = unpack_frame(packed["drift_reading"]) if "drift_reading" in packed else _NEWER_NUMBERS | _NEWER_WORDS
    table = unpack_frame(packed["drift"]).assign(**newer, null_error=np.nan, noise=np.nan)
    drift = {}
    for term in facts["text"]["codings"]:
        rows = table[table["term"] == term]
        if "encoding" not in packed:
            rows = rows.set_index("word").loc[words[: len(rows)]].reset_index()
        drift[term] = rows.reset_index(drop=True)
    return {"pools": None, "digest": None, "encoding": None} | packed | {"drift": drift}


def _design(packed: Packed, term_labels: list[str]) -> Packed:
    """These files hold no rows, so each atom is evaluated once more. The terms are those that the summary lists."""
    frame = unpack_frame(packed["covariates"])
    terms = [_atom_labels(label, frame) for label in term_labels]
    factors = []
    for label in dict.fromkeys(label for term in terms for label in term):
        with warnings.catch_warnings(action="ignore", category=SocembedWarning):  # they were given when it was fitted
            fields = vars(_factor(label, frame, packed))
        # A decomposition may pick other signs on another machine, and the posterior depends on the saved ones.
        scaling = packed["scalings"].get(label, {})
        lengths = [np.linalg.norm(one["whitening"], axis=1) for one in (fields, scaling) if scaling]
        if lengths and not np.allclose(lengths[0], lengths[1], atol=0):
            warn(f"The term {label} cannot be coded quite as it was fitted, so its results may differ. Fit again.")
        atom = {name: getattr(fields["atom"], name) for name in ("label", "coded_as", "columns", "is_column")}
        factors.append(fields | scaling | {"atom": atom})
    formula = {"source": packed["formula"], "text_column": names_in(packed["formula"])[0], "terms": terms}
    return {"formula": formula, "covariates": frame, "factors": factors}


def _atom_labels(term: str, frame: pd.DataFrame) -> list[str]:
    """A term's label, split at the colons that stand between atoms."""
    for end in [colon.start() for colon in re.finditer(":", term) if term not in frame]:
        words = [lexeme[0] for lexeme in LEXEME.finditer(term[:end])]
        is_call = words[-1:] == [")"] and words.count("(") == words.count(")") and "'" not in words and '"' not in words
        if is_call or term[:end].strip("`") in map(str, frame):
            return [term[:end], *_atom_labels(term[end + 1 :], frame)]
    return [term]


def _factor(label: str, frame: pd.DataFrame, design: Packed) -> Factor:
    """The atom's coding as it was fitted. It is `coded_as` another expression only if its label now means another."""
    trends = bool(design["scalings"])
    if columns := [name for name in frame if str(name) in (label, label.strip("`"))]:
        return learn_factor(Atom.of_column(label, columns[0]), frame, trends)
    code, columns = _as_python(label, frame)
    if "earlier" in design and (code, tuple(columns)) not in design["earlier"]:
        state = {}
        for call, memory in design["learnt"][label].items():
            learnt = {name: value for name, value in memory.items() if value is not None}
            state[call] = {"learnt": unpack_column(*memory["vector"])} if "vector" in memory else learnt
        return learn_factor(parse_atom(label, frame), frame, trends, state)

    fitted = learn_factor(parse_atom(label, frame, _Translation(frame[columns]).of(code)), frame, trends)
    with suppress(SocembedError):
        today = learn_factor(parse_atom(label, frame), frame, trends)
        same_levels = all(repr(vars(today).get(key)) == repr(vars(fitted).get(key)) for key in ("levels", "reference"))
        if same_levels and today.coded.shape == fitted.coded.shape:
            return today if (abs(today.coded - fitted.coded) <= 1e-11 * np.ptp(fitted.coded, axis=0)).all() else fitted
    return fitted


def _as_python(label: str, frame: pd.DataFrame) -> tuple[str, list[str]]:
    """A call as the Python code that the first builds took it for, and its columns: column i is called `_i`."""
    lexemes = list(LEXEME.finditer(label))
    columns: dict[str, str] = {}
    code = []
    for lexeme, following in zip(lexemes, [*(after[0] for after in lexemes[1:]), ""], strict=True):
        if lexeme.lastgroup != "name":
            code.append("**" if lexeme[0] == "^" else lexeme[0])
        elif following in ("(", "=") or lexeme[0].strip("`") not in frame:
            code.append(lexeme[0].removeprefix("np.").replace(".", "_"))
        else:
            code.append(columns.setdefault(lexeme[0].strip("`"), f"_{len(columns)}"))
    return " ".join(code), list(columns)


class _Translation(ast.NodeTransformer):
    """Writes in today's language what Python's grammar and pandas' operators made of a call. Python runs none of it."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.columns = {f"_{number}": quoted(name) for number, name in enumerate(frame)}

    def of(self, code: str) -> str:
        if not re.match(r"((C|factor|as_factor|relevel) \( )+_0 [,)]", code):  # which left its column as it was
            for key, (_, values) in zip(self.columns, self.frame.items(), strict=True):
                if kind_of(values) in ("date", "duration"):  # they counted in years of equal length, or in days
                    self.columns[key] = f"scale({self.columns[key]}, FALSE, FALSE)"
                elif is_factor(values) and kind_of(values) == "text":
                    self.columns[key] = f"as.character({self.columns[key]})"
        try:
            return ast.unparse(self.visit(ast.parse(code, mode="eval")))
        except SyntaxError as error:
            raise InputError(f"It cannot be read ({error.msg}).") from error

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(self.columns.get(node.id) or _RENAMED_FUNCTIONS.get(node.id, node.id).replace("_", "."))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        """& and | bound more tightly than ==, and & went bit by bit. Between truths, + was "or" and * was "and"."""
        self.generic_visit(node)
        if isinstance(node.op, ast.Add | ast.Mult):
            either = f"ifelse(is.na({self.columns['_0']}), {ast.unparse(node.left)}, {ast.unparse(node.right)})"
            if kind_of(parse_atom(either, self.frame).evaluate(self.frame, {})) == "logical":
                node.op = ast.BitOr() if isinstance(node.op, ast.Add) else ast.BitAnd()
        if isinstance(node.op, ast.BitAnd) and isinstance(node.left, ast.Constant):
            node.left = ast.parse(f"{node.left.value!r} % 2", mode="eval").body
        return ast.Name(f"({ast.unparse(node)})") if isinstance(node.op, ast.BitAnd | ast.BitOr) else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """A reference was a level and never its place. A knot of bs() that fell on the boundary stayed there."""
        self.generic_visit(node)
        named = {keyword.arg: keyword.value for keyword in node.keywords}
        if ast.unparse(node.func) == "relevel":
            return ast.Name(
                f"C({ast.unparse(node.args[0])}, Treatment({ast.unparse(named.get('ref', node.args[-1]))}))"
            )
        if (
            ast.unparse(node.func) == "bs"
            and len(node.args) < 3
            and set(named) <= {"df", "degree", "include_intercept"}
        ):
            atom = parse_atom(ast.unparse(node), self.frame)
            state: Packed = {}
            atom.evaluate(self.frame, state)
            if n_inner := len(state[atom.tree.code]["learnt"]) - 2:
                knots = f"quantile({ast.unparse(node.args[0])}, 1:{n_inner} / {n_inner + 1})"
                node.keywords.append(ast.keyword("knots", ast.Name(knots)))
        return node
