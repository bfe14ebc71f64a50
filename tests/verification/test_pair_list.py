import pytest

from faceverify import FaceVerifyError, limits
from faceverify.verification.pair_list import read_pairs, resolve

CLEAN = [("x/1.jpg", "y/Zoë 2.jpg"), ("x/3.png", "z/4.HEIC")]
ROWS = "x/1.jpg,y/Zoë 2.jpg\nx/3.png,z/4.HEIC\n"
SAVED = {
    "clean": f"a,b\n{ROWS}",
    "semicolons": f"a,b\n{ROWS}".replace(",", ";"),
    "tabs": f"a,b\n{ROWS}".replace(",", "\t"),
    "byte-order mark": f"\ufeffa,b\n{ROWS}",
    "Windows line ends": f"a,b\n{ROWS}".replace("\n", "\r\n"),
    "old Mac line ends": f"a,b\n{ROWS}".replace("\n", "\r"),
    "upper-case header": f"A,B\n{ROWS}",
    "no header": ROWS,
    "no header, semicolons": ROWS.replace(",", ";"),
    "another header": f"left,right\n{ROWS}",
    "blank rows": f"\n\na,b\n,\n{ROWS}\n ,\n",
    "title": f"Pairs, to check; March\n\na,b\n{ROWS}",
    "Excel's separator line": "sep=;\n" + f"a,b\n{ROWS}".replace(",", ";"),
    "spaces": ' a , b \n x/1.jpg , "y/Zoë 2.jpg"\nx/3.png\u00a0,  z/4.HEIC  ',
    "extra columns": 'id,b,note,a\n1,y/Zoë 2.jpg,"one; two, three",x/1.jpg\n2,z/4.HEIC,,x/3.png\n',
    "a note of two lines": 'a,b,note\nx/1.jpg,y/Zoë 2.jpg,"one\ntwo, three"\nx/3.png,z/4.HEIC,\n',
    "extra columns, no header": "1,x/1.jpg,y/Zoë 2.jpg,ok\n2,x/3.png,z/4.HEIC,ok\n",
    "joined lists": "a,b\nx/1.jpg,y/Zoë 2.jpg\n\ufeffa,b\nx/3.png,z/4.HEIC\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_list_as_people_save_it_reads_like_a_clean_one(form, tmp_path):
    (tmp_path / "pairs.csv").write_bytes(SAVED[form].encode())
    assert [(pair.a, pair.b) for pair in read_pairs(tmp_path / "pairs.csv")] == CLEAN


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"title\n1.jpg,2.jpg,3.jpg\n", "line 2: cannot tell which two cells"),
        (b"a,b,a\n", "line 1: two columns have the same name"),
        (f"a,b\n{ROWS}".encode("cp1252"), "line 2: not UTF-8"),
        (f"a,b\n{ROWS}".encode("utf-16"), "line 1: not UTF-8"),
        (b'a,b\n"1.jpg,2.jpg\n3.jpg,4.jpg\n', "line 2: a quotation mark is not closed"),
        (b"", "no pairs found"),
        (b"a,b\n" + b"\n" * (limits.LIST_ROWS + 99), "limit of 1,000,000 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ambiguous_list_gets_a_message_with_the_cause_and_line(content, message, tmp_path):
    (tmp_path / "pairs.csv").write_bytes(content)
    with pytest.raises(FaceVerifyError, match=message):
        read_pairs(tmp_path / "pairs.csv")


def test_relative_paths_start_at_the_lists_folder():
    assert [resolve(cell, "/lists/p.csv") for cell in ("x/1.jpg", "x\\1.jpg", "/1.jpg")] == ["/lists/x/1.jpg"] * 2 + [
        "/1.jpg"
    ]
