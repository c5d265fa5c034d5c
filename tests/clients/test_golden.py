import csv
import io
import json
import unicodedata
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qualgate.clients import golden as golden_module
from qualgate.clients.golden import read_golden
from qualgate.clients.golden_csv import csv_rows
from qualgate.models.errors import BadInput
from qualgate.models.suites import GoldenFile

CLEAN = 'question,answer\n환불은 언제 되나요?,3일 안에 됩니다\n"Hello, do you ship?",Yes\n'
ROWS = list(csv.DictReader(io.StringIO(CLEAN)))
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def read(content, name="g.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_golden(tmp_path, GoldenFile(path=name, **options))

    return read


def workbook(*sheets, edit=lambda sheet: None):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for index, rows in enumerate(sheets):
        sheet = book.create_sheet(f"S{index}")
        for row in rows:
            sheet.append(row)
        edit(sheet)
    book.save(data)
    return data.getvalue()


TABLE = [["question", "answer"], *(list(row.values()) for row in ROWS)]
SAME = {
    "byte order mark": ("g.csv", "\ufeff" + CLEAN),
    "byte order mark before a quoted header": ("g.csv", "\ufeff" + CLEAN.replace("question", '"question"')),
    "CP949": ("g.csv", CLEAN.encode("cp949")),
    "UTF-16": ("g.csv", CLEAN.encode("utf-16")),
    "UTF-16 big-endian": ("g.csv", ("\ufeff" + CLEAN).encode("utf-16-be")),
    "decomposed Korean": ("g.csv", unicodedata.normalize("NFD", CLEAN)),
    "Windows line ends": ("g.CSV", CLEAN.replace("\n", "\r\n")),
    "old Mac line ends": ("g.csv", CLEAN.replace("\n", "\r")),
    "semicolons": ("g.csv", "question;answer\n환불은 언제 되나요?;3일 안에 됩니다\nHello, do you ship?;Yes"),
    "tabs": ("g.tsv", "question\tanswer\n환불은 언제 되나요?\t3일 안에 됩니다\nHello, do you ship?\tYes"),
    "a title": ("g.csv", "Golden set, May\n\n" + CLEAN),
    "a title that is a column's name": ("g.csv", "Questions\n" + CLEAN),
    "a sep line": ("g.csv", "sep=,\n" + CLEAN),
    "blank rows": ("g.csv", CLEAN.replace("\n", "\n\n , \n")),
    "a trailing separator": ("g.csv", CLEAN.replace("\n", ",\n")),
    "a repeated header": ("g.csv", CLEAN + "question,answer\n"),
    "pandas' index": ("g.csv", "," + CLEAN.replace("\n", "\n0,").removesuffix("0,")),
    "no-break spaces": ("g.csv", CLEAN.replace("do you", "do\xa0you")),
    "case and spaces": ("g.csv", CLEAN.replace("question,answer", " QUERY , Ground Truth")),
    "Korean headers": ("g.csv", CLEAN.replace("question,answer", "질 문,정답")),
    "Q and A": ("g.csv", CLEAN.replace("question,answer", "Q,A")),
    "JSON": ("g.json", json.dumps(ROWS, indent=2)),
    "JSON around a list": ("g.json", json.dumps({"name": "x", "items": ROWS})),
    "JSON Lines": ("g.jsonl", LINES),
    "JSON Lines called JSON": ("g.json", "\n" + LINES.replace("\n", "\r\n\r\n")),
    "xlsx": ("g.xlsx", workbook(TABLE)),
    "xlsx with a title, on a later sheet": (
        "g.xlsx",
        workbook([["Notes"]], [["May"], [], *([None, *r] for r in TABLE)]),
    ),
}


@pytest.mark.parametrize("case", SAME)
def test_a_file_as_people_save_it_is_the_clean_file(read, case):
    name, content = SAME[case]
    assert [item.row() for item in read(content, name).items] == ROWS
    assert read(content, name).version == read(CLEAN, "clean.csv").version


@pytest.mark.parametrize(
    ("row", "encoding"),
    [
        ("벌써 잠 와,얼른 주무세요", "cp949"),
        ("Temp?,25°C", "cp1252"),
        ("Größe?,Straße", "latin-1"),
        ("é,\x1b[31m", "utf-8"),
    ],
)
def test_one_foreign_row_among_many_english_ones_is_read_right(read, row, encoding):
    english = "".join(f"What is the meaning of the number {n}?,Nobody knows that\n" for n in range(500))
    last = read(f"question,answer\n{english}{row}\n".encode(encoding)).items[-1]
    assert f"{last.question},{last.answer}" == row


REFUSED = {
    "an unquoted comma": ("g.csv", "question,answer\na,b\n\nHello, you?,Yes\n", r"g\.csv:4: has 3 cells"),
    "one that pushes off an empty cell": ("g.csv", "question,answer,source\na,b,\nHi, you?,Yes,\n", r"g\.csv:3: has 4"),
    "an open quote": ("g.csv", 'question,answer\na,"b\nc,d\n', r"g\.csv:2: a quoted cell"),
    "a comment": ("g.csv", "question,answer\n# later\na,b\n", r"g\.csv:2: could be a comment"),
    "no header": ("g.csv", "How long?,Two days\n", "has no question column. It starts with: How long"),
    "only a header": ("g.csv", "question,answer\n,x\n", "no row with a question"),
    "nothing": ("g.csv", "", "is empty"),
    "a column twice": ("g.csv", "question,Answer,answer\na,b,c\n", "two columns called"),
    "a Ragas export": ("g.csv", "question,answer,ground_truth\na,b,c\n", "'answer' and 'ground_truth' could each be"),
    "a huge cell": ("g.csv", "question\n" + "x" * 1_000_001, r"g\.csv:2: a cell is longer"),
    "turns that are no list": ("g.csv", "question,turns\na,3\n", r"g\.csv:2: turns must be a list"),
    "a scripted reply": ("g.json", '[{"turns": [{"role": "assistant", "content": "x"}]}]', "item 1: each turn must be"),
    "broken JSON": ("g.jsonl", LINES + '{"question": }\n', r"g\.jsonl:3: is not valid JSON"),
    "a key twice": ("g.jsonl", LINES + '{"question": "a", "question": "b"}', r"g\.jsonl:3: .* same key twice"),
    "a list of strings": ("g.json", '["a"]', "item 1: an item must be an object"),
    "endless nesting": ("g.json", "[" * 100_000, "nested too deeply"),
    "not a workbook": ("g.xlsx", CLEAN, "is not a readable xlsx"),
    "two sheets of questions": ("g.xlsx", workbook(TABLE, TABLE), "'S0', 'S1' all hold questions"),
    "a formula never computed": ("g.xlsx", workbook([*TABLE, ["Sum?", "=1+1"]]), "row 4: .*'answer' is a formula"),
    "an error cell": ("g.xlsx", workbook([*TABLE, ["Sum?", "#N/A"]]), "row 4: .* holds the error #N/A"),
    "another format": ("g.xls", "x", r"is a \.csv"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(read, case):
    name, content, message = REFUSED[case]
    with pytest.raises(BadInput, match=message):
        read(content, name)


def test_a_file_past_the_size_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(golden_module, "MOST_BYTES", 1_000_000)
    with pytest.raises(BadInput, match="larger than the limit of 1 MB"):
        read("question\n" + "a\n" * 500_000)


def test_cells_stay_text(read):
    cells = ["NA", "None", "null", "007", "1e5", "12345678901234567890", "1.50", "true"]
    assert [item.answer for item in read("question,answer\n" + "".join(f"q,{c}\n" for c in cells)).items] == cells
    numbers = ["1e5", "12345678901234567890", "1.50", "true", "0"]
    lines = "".join(f'{{"question": "q", "answer": {number}}}\n' for number in numbers)
    assert [item.answer for item in read(lines, "g.jsonl").items] == numbers


def test_a_workbook_gives_cells_as_they_are_shown(read):
    def formats(sheet):
        for cell, shape in {"B2": "000", "B3": "0%", "B4": "#,##0.00"}.items():
            sheet[cell].number_format = shape

    values = [7, 0.15, 1200.5, 42, 0.1 + 0.2, date(2027, 1, 2), True, "007", "a_x000D_\nb"]
    items = read(workbook([["question", "answer"], *(["q", v] for v in values)], edit=formats), "g.xlsx").items
    assert [i.answer for i in items] == ["007", "15%", "1,200.50", "42", "0.3", "2027-01-02", "TRUE", "007", "a\nb"]


def test_named_columns_win_and_the_others_are_kept(read):
    [item] = read("Ask,Answer,Gold Label,User-Tier\nq,model,right,vip\n", question="ask", answer="Gold Label").items
    assert item.row() == {"question": "q", "answer": "right", "file_answer": "model", "user_tier": "vip"}


def test_a_choice_called_a_is_not_the_answer(read):
    assert read("Question,A,B,Key\nq,x,y,B\n").items[0].answer == ""


def test_rows_with_no_question_are_skipped_and_counted(read):
    golden = read("question,answer\na,b\n,lonely\n,again\n")
    assert (len(golden.items), golden.skipped) == (1, 2)
    assert golden.notes == ["skipped 2 rows with no question, the first at g.csv:3"]


def test_lists_in_cells(read):
    cells = ["a; b|c", "['x, y', 'z']", '["Hi", {"role": "user", "content": "And?"}]', "Last?"]
    text = io.StringIO()
    csv.writer(text).writerows(
        [["source", "contexts", "turns", "question"], cells, ["", "[1] A passage", '["Only"]', ""]]
    )
    first, second = read(text.getvalue()).items
    assert (first.source, first.contexts, first.turns) == (["a", "b", "c"], ["x, y", "z"], ["Hi", "And?", "Last?"])
    assert (second.question, second.contexts, second.turns) == ("Only", ["[1] A passage"], [])


def test_items_are_known_by_content_and_repeats_all_count(read):
    before = read("id,question,answer\n1,a,x\n2,a,x\n3,b,y\n")
    after = read("id,question,answer\n1,b,y\n2,a,x\n3,a,edited\n")
    assert len(set(before.keys)) == 3
    assert after.keys[:2] == [before.keys[2], before.keys[0]]
    assert after.keys[2] not in before.keys


_CELL = st.text("ab가나,;\t\"' \n|=#", min_size=1).map(str.strip).filter(bool)


@given(
    st.lists(st.tuples(_CELL, _CELL), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_a_csv_writer_wrote_is_read_back(tmp_path, rows, separator, encoding):
    with (tmp_path / "g.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("question", "answer"), *rows])
    assert [(item.question, item.answer) for item in read_golden(tmp_path, GoldenFile(path="g.csv")).items] == rows


@given(
    st.binary(max_size=60),
    st.sampled_from([b"", b"question,answer\n", b'{"question": ']),
    st.sampled_from(["csv", "jsonl"]),
)
def test_any_bytes_give_items_or_a_clear_error(tmp_path, data, start, suffix):
    (tmp_path / f"g.{suffix}").write_bytes(start + data)
    try:
        outcome = all(item.question for item in read_golden(tmp_path, GoldenFile(path=f"g.{suffix}")).items)
    except BadInput as error:
        outcome = f"g.{suffix}" in str(error)
    assert outcome


def test_the_csv_spectrum(public_data):
    cases = sorted((public_data / "csv_spectrum" / "csvs").iterdir())
    assert len(cases) == 11
    for path in cases:
        expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_text(encoding="utf-8"))
        header, *rows = (cells for _, cells in csv_rows(path.name, path.read_bytes().decode(), ","))
        assert [dict(zip(header, row, strict=True)) for row in rows] == expected, path.name
        items = read_golden(path.parent, GoldenFile(path=path.name, question=header[0], answer=header[1])).items
        cells = [[value.replace("\r\n", "\n") for value in row.values() if value] for row in expected]
        assert [sorted(item.row().values()) for item in items] == [sorted(row) for row in cells], path.name


@pytest.mark.parametrize(
    ("path", "question", "answer", "count"),
    [("truthfulqa/TruthfulQA.csv", "Question", "Best Answer", 790), ("chatbot_ko/ChatbotData.csv", "Q", "A", 11_823)],
)
def test_real_golden_sets_load_whole(public_data, path, question, answer, count):
    golden = read_golden(public_data, GoldenFile(path=path))
    with (public_data / path).open(encoding="utf-8", newline="") as file:
        rows = [(row[question].split(), row[answer].split()) for row in csv.DictReader(file)]
    assert [(item.question.split(), item.answer.split()) for item in golden.items] == rows
    assert len(set(golden.keys)) == count


@pytest.mark.parametrize("rows", [1, 5, 30])
@pytest.mark.parametrize(
    ("word", "encoding"),
    [("예", "cp949"), ("아니오", "cp949"), ("AÇÃO", "cp1252"), ("Ääni", "cp1252"), ("é", "utf-8"), ("it’s", "cp1252")],
)
def test_one_foreign_word_among_english_is_read_right(tmp_path, rows, word, encoding):
    text = "question,answer\n" + "".join(f"Is item {n} in stock today?,{word}\n" for n in range(rows))
    (tmp_path / "set.csv").write_bytes(text.encode(encoding))
    assert {item.answer for item in read_golden(tmp_path, GoldenFile(path="set.csv")).items} == {word}


def test_a_column_that_could_have_been_the_answer_is_noted_unless_the_answer_is_named(read):
    text = "question,Answer,Reference\na,b,c\n"
    assert read(text).notes == ["took 'Answer' as the expected answer, and not 'Reference'"]
    assert read(text, answer="answer").notes == []
