"""Delimited text as people save it, and as it goes wrong."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pytest

from fairness.data.reading import files, options
from fairness.errors import InputError
from tests.fairness.data.reading.helpers import values

CLEAN = "name,age,y\nJosé,30,1\nAnn,41,0\nBo,52,1\n"
EXPECTED = {"name": ["José", "Ann", "Bo"], "age": [30, 41, 52], "y": [1, 0, 1]}
HEADER, BODY = CLEAN[:11], CLEAN[11:]


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def tarred(data):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        member = tarfile.TarInfo("data.csv")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


FORMS = {
    "spaces": CLEAN.replace(",", "   "),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "space before a quote": 'name, age, y\n"José" , "30", 1\n"Ann", "41", 0\n"Bo", "52", 1',
    "title": "Report, spring\n\n" + CLEAN,
    "padded title": "Report,,\n,,\n" + CLEAN,
    "export details": "Exported:,2024-01-01\nBy,Kim\n" + CLEAN,
    "comments": "# made with a, b, c\n" + CLEAN,
    "codes above the header": "X1,X2,Y\n" + CLEAN,
    "units": HEADER + ",years,-\n" + BODY,
    "margins": ",,,,\n" + "".join(f",{line},\n" for line in CLEAN.splitlines()) + ",,,,\n",
    "separator after data only": HEADER + BODY.replace("\n", ",\n"),
    "separator after header only": HEADER.replace("\n", ",\n") + BODY,
    "totals": CLEAN + "Total,123,2\n",
    "totals and averages": CLEAN + "Total,123,2\nAverage,41,0.67\n",
    "descriptions": HEADER + "Your name,Age in years,Was it approved\n" + BODY,
    "footnote": CLEAN + ",,\nSource: a survey,,\n",
    "repeated header": CLEAN.replace("Ann", HEADER + "Ann"),
    "line of spaces": CLEAN.replace("Ann", "  \nAnn"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(data=CLEAN),
    "tar": tarred(CLEAN.encode()),
}


@pytest.mark.parametrize("needed", [(), ("y", "age")])
@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms(read, form, needed):
    assert values(read(FORMS[form], needed=needed)) == EXPECTED


@pytest.mark.parametrize("form", ["title", "units", "margins", "totals", "footnote", "repeated header"])
def test_skipped_rows_are_reported(read, form):
    assert any("Skipped" in repair for repair in read(FORMS[form]).repairs)


def test_a_clean_file_needs_no_repair(read):
    table = read(CLEAN)
    assert (table.repairs, table.written_names) == ((), {})
    assert table.frame.dtypes.astype(str).tolist() == ["str", "int64", "int64"]


@pytest.mark.parametrize(
    "row",
    ["Cy,,", "Cy,NA,NA", "Cy,?,1", "Cy,unknown,1", "Cy,unknown,refused", "[0-10),-,", ",,1", "Cy Lee,,", "Total,,"],
)
def test_odd_rows_are_kept_at_either_end(read, row):
    for text in (f"{HEADER}{row}\n{BODY}", f"{CLEAN}{row}\n"):
        frame = read(text).frame
        assert (list(frame), len(frame)) == (["name", "age", "y"], 4)


def test_total_is_kept_where_it_is_a_value(read):
    assert len(read("firm,y\nTotal,1\nShell,0\nTotal,0\n").frame) == 3


def test_one_column_is_not_split(read):
    assert values(read("name\nAnn Lee\nBo\nCy, Jr\n".replace("Cy, Jr", '"Cy, Jr"'))) == {
        "name": ["Ann Lee", "Bo", "Cy, Jr"]
    }


def test_quotes_and_line_breaks_in_cells(read):
    text = 'a,b\r\n"x\r\ny",1\r\n5" disk,2\r\n"say ""hi"" , ok",3\r\n'
    assert values(read(text))["a"] == ["x\ny", '5" disk', 'say "hi" , ok']


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_short_file_keeps_its_one_accent(read, encoding):
    for word in ("Größe", "é", "Åse", "£x", "São Paulo", "½", "ÉÉ", "Šimon", "“a”", "plain"):
        assert values(read(f"g,y\n{word},1".encode(encoding))) == {"g": [word], "y": [1]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_an_accent_at_the_edge_of_the_sample(read, encoding, monkeypatch):
    monkeypatch.setattr(files, "DETECTED_BYTES", 1 << 16)
    head = "g,y\né,1\n" if encoding == "cp1252" else "g,y\na,1\n"
    for word in ("abcé", "abé"):  # in UTF-8, the first byte of é is the last of a block, or the last but one
        text = head + "a,1\n" * 16_381 + f"{word}x,0\n" + "a,1\n" * 20_000
        assert set(read(text.encode(encoding)).frame.g) == {"a", head[4], f"{word}x"}


def test_control_characters_need_the_encoding_named(read):
    padded = "g,y\nab\0\0\0\0,1\ncd\0\0\0\0,0\n"
    with pytest.raises(InputError, match=r"control characters.*`encoding`"):
        read(padded)
    assert values(read(padded, encoding="utf-8"))["g"] == ["ab", "cd"]


def test_the_only_accent_may_come_late(read):
    assert values(read(("g,y\n" + "a,1\n" * 30_000 + "é,0\n").encode("cp1252")))["g"][-1] == "é"


def test_another_encoding_beyond_the_detected_bytes_is_refused(read, monkeypatch):
    monkeypatch.setattr(files, "DETECTED_BYTES", 1000)
    text = "g,y\n" + "a,1\n" * 1000 + "é,0\n"
    assert values(read(text))["g"][-1] == "é"
    with pytest.raises(InputError, match=r"not valid utf-8.*`encoding`"):
        read(text.encode("cp1252"))


@pytest.mark.parametrize("text", [CLEAN, '{"name": "José"}'])
def test_windows_1252_is_reported(read, text):
    assert read(text.encode("cp1252")).repairs == ("Read the text as Windows-1252.",)


def test_columns_name_a_file_with_or_without_a_header(read):
    names = ("name", "age", "y")
    for text in (BODY, "|junk\n" + BODY, CLEAN):
        assert values(read(text, columns=names)) == EXPECTED
    assert values(read("a,b,c\n" + BODY, columns=names, header_row=1)) == EXPECTED


def test_settings_overrule_detection(read):
    assert list(read("X1,X2,Y\n" + CLEAN, header_row=2).frame) == ["name", "age", "y"]
    assert list(read("1,2\n3,4\n", header_row=1).frame) == ["1", "2"]
    assert values(read(CLEAN.replace(",", "~"), delimiter="~")) == EXPECTED
    assert values(read("g,y\nжизнь,1\n".encode("cp1251"), encoding="cp1251"))["g"] == ["жизнь"]


def test_needed_columns_carry_the_names_given(read):
    table = read(CLEAN.replace("age", " AGE "), needed=["Age", "y"], only_needed=True)
    assert values(table) == {"Age": [30, 41, 52], "y": [1, 0, 1]}
    assert table.written_names == {"Age": " AGE "}


def test_repeated_columns(read):
    assert list(read("y,g,y\n1,a,1.0\n0,b,0\n", needed=["y"]).frame) == ["y", "g"]
    assert list(read("x,g,x\n1,a,2\n0,b,3\n", needed=["g"]).frame) == ["x", "g", "x (2)"]


BAD = {
    "empty": (b"", {}, "is empty"),
    "blank": ("\n  \n", {}, "is empty"),
    "header only": (HEADER, {}, "no rows"),
    "no header": (BODY, {}, "`columns`"),
    "header and columns": ("a,b,c\n" + BODY, {"columns": ["name", "age", "y"]}, "`header_row`"),
    "too few columns": (BODY, {"columns": ["a", "b"]}, "has 3 columns"),
    "header again in another order": (CLEAN + "name,y,age\nCy,1,4\n", {}, "another order"),
    "short row": (CLEAN + "Cy,4", {}, "line 5: 2 cells"),
    "long row": (CLEAN.replace("Ann", "Ann,B"), {}, "line 3: 4 cells"),
    "long first row": (CLEAN.replace("José", "J,B"), {}, "line 2: 4 cells"),
    "every row long": (HEADER + BODY.replace("\n", ",7\n"), {}, "line 2: 4 cells"),
    "unclosed quote": (CLEAN.replace(",0", ',"0'), {}, "line 3: a quotation mark"),
    "two stray quotes": (CLEAN.replace(",1", ',"1'), {}, "line 2: a quotation mark"),
    "cut in a quote": (CLEAN + 'Cy,4,"1', {}, "line 5: a quotation mark"),
    "zeros after a crash": (CLEAN + "\0" * 40, {}, "line 5"),
    "binary": (np.random.default_rng(0).bytes(5000), {}, "binary"),
    "ARFF": ("% Loans\r\n\r\n@RELATION loans\n@attribute age numeric\n@data\n30\n41\n", {}, "ARFF.*Save"),
    "web page": ("<!DOCTYPE html><p>Sign in</p>", {}, "web page"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-9], {}, "truncated"),
    "cut zstd": (pa.compress(CLEAN.encode() * 9, "zstd", asbytes=True)[:-9], {}, "truncated"),
    "cut zip": (zipped(data=CLEAN)[:-30], {}, "truncated"),
    "cut utf-16": (CLEAN.encode("utf-16")[:-1], {}, "cut short"),
    "two files in a zip": (zipped(a=CLEAN, b=CLEAN), {}, "2 files"),
    "other script": ("g,y\n女性,1\n男性,0\n".encode("shift_jis"), {}, "`encoding`"),
    "misspelt column": (CLEAN, {"needed": ["agee", "y"]}, "Did you mean 'age'"),
    "column twice": ("y,g,y\n1,a,1\n0,b,1\n", {"needed": ["y"]}, "twice.*row 2"),
    "column twice by case": ("Sex,SEX,y\nf,m,1\n", {"needed": ["sex"]}, "twice"),
    "one column for two": (CLEAN, {"needed": ["y", "Y"]}, "both mean"),
    "infinity": (CLEAN.replace("41", "-inf"), {}, "row 2, column 'age'.*infinite"),
    "overflow": (CLEAN.replace("41", "1.5e999"), {}, "row 2, column 'age'.*infinite"),
    "many columns": ("a," * 10_001 + "\n" + "1," * 10_001, {}, "limit is 10,000"),
    "long cell": (CLEAN + "x" * 1_000_001 + ",1,1\n", {}, "limit of 1,000,000"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_files(read, case):
    content, given, message = BAD[case]
    with pytest.raises(InputError, match=message) as caught:
        read(content, **given)
    assert "data.csv" in str(caught.value)


def test_line_numbers_hold_across_batches(read, small_batches):
    with pytest.raises(InputError, match="line 304:"):
        read("Title\n\n" + HEADER + BODY * 50 + BODY.replace("Ann", '"A,"') * 50 + "Cy,4\n" + BODY)


def test_expansion_is_limited(read, monkeypatch):
    monkeypatch.setattr(options, "FREE_EXPANSION_BYTES", 1_000_000)
    with pytest.raises(InputError, match="200 times"):
        read(gzip.compress(gzip.compress(b"1,1\n" * 1_000_000)))


@pytest.mark.parametrize(("first", "between", "last"), [('"', 0, '"'), ('"', 5, '"'), ('"Big', 5, 'Al"')])
def test_stray_quotation_marks_cannot_swallow_rows(read, first, between, last):
    with pytest.raises(InputError, match=f"lines 5 to {6 + between}: two quotation marks"):
        read(CLEAN + f"{first},1,0\n" + "Cy,2,1\n" * between + f"{last},3,0\n")
    assert values(read(CLEAN + '"Flat 1, Elm Road,\nLeeds",1,0\n'))["age"] == [30, 41, 52, 1]


def test_a_needed_column_in_another_case_is_the_same_column(read):
    assert list(read("sex,x,Sex\nf,1,f\nm,2,m\n", needed=["sex"]).frame) == ["sex", "x"]
    with pytest.raises(InputError, match="twice, with different values"):
        read("sex,x,Sex\nf,1,m\nm,2,m\n", needed=["sex"])
