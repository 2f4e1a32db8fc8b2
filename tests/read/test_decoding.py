import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import socembed as se
from socembed.read import opening
from socembed.read.word_vectors import read_vectors

FILLER = "plain words on a line of their own,1\n" * 5000  # several blocks


def read(folder, content, **options):
    (folder / "a.csv").write_bytes(content)
    return se.read_corpus(folder / "a.csv", **options)["text"].tolist()


@given(st.text(st.characters(categories=["L", "P", "S"], exclude_characters='"'), min_size=1), st.sampled_from([4, 64]))
def test_marked_unicode_and_utf_8_are_never_guessed_at_wherever_a_block_ends(tmp_path_factory, text, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(opening, "_BLOCK", block)
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):
            content = f'text,x\n"a{text}",1\n'.encode(encoding)
            assert read(tmp_path_factory.getbasetemp(), content, sep=",", header=1) == [f"a{text}"]


@pytest.mark.parametrize("text", ["naïve", "Größe der Übung", "ação em São João", "£5 or €7", "“so” – they said…"])
@pytest.mark.parametrize("before", ["", FILLER], ids=["first", "late"])
def test_windows_1252_is_guessed_with_a_warning_and_can_be_overridden(tmp_path, text, before):
    content = f"text,x\n{before}{text},1\n".encode("cp1252")
    with pytest.warns(se.SocembedWarning, match="Windows-1252.*encoding="):
        assert read(tmp_path, content)[-1] == text
    assert read(tmp_path, content, encoding="cp1252")[-1] == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"text,x\ncafé,1\n{FILLER}".encode() + b"caf\xe9,1\n", "line 5,003.*mix encodings"),
        (("text,x\n" + "Η οικονομία της χώρας μας,1\n" * 20).encode("cp1253"), "line 2.*another script"),
        (("text,x\n" + "the senator’s café is open again,1\n" * 50).encode() + b"caf\xe9,1\n", "line 52.*mix"),
        (f"text,x\n{FILLER}".encode("utf-16")[:-1], "cut short"),
        (b"text,x\nsome\0 words,1\nand some more,2\n", "line 2.*zero byte"),
    ],
    ids=range(5),
)
def test_what_cannot_be_decoded_is_refused(tmp_path, content, message):
    with pytest.raises(se.SocembedError, match=message):
        read(tmp_path, content)


def test_an_encoding_that_a_text_mentions_is_just_text(tmp_path):
    assert read(tmp_path, f"text,x\nmail with charset=windows-1252,1\n{FILLER[:7400]}José,1".encode())[-1] == "José"


@pytest.mark.parametrize("binary", [False, True])
def test_vector_files_are_decoded_in_the_same_way(tmp_path, binary):
    def words(*names):
        values = np.ones(2, "<f4").tobytes() if binary else b"1.0 1.0"
        (tmp_path / "v").write_bytes(b"%d 2\n" % len(names) + b"".join(name + b" " + values + b"\n" for name in names))
        return read_vectors(tmp_path / "v", lambda word: True).index.tolist()

    assert words("caché".encode()[:-1], b"tea", "été".encode())[1:] == ["tea", "été"]
    with pytest.warns(se.SocembedWarning, match="Windows-1252"):
        assert words(b"tea", "été".encode("cp1252")) == ["tea", "été"]
