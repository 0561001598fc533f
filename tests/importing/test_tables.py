import pytest

from sessions import History, InvalidMessage

ROWS = [("user", "Hi, Zoë", "03-01 12:00"), ("assistant", 'Say "hi"\nback', "03-13 12:01")]
TABLE = 'Role,Content,Created At\nUser,"Hi, Zoë",{}\nAI,"Say ""hi""\nback",{}\n'
PLAIN = TABLE.format("2025-03-01 12:00", "2025-03-13 12:01")


def rows(tmp_path, content, **options):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    chats = History(tmp_path / "t.csv", **options)
    return [(m.role, m.text, f"{m.created_at:%m-%d %H:%M}") for c in chats for m in c.messages]


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "\ufeffSupport chats,,\r\n\r\n" + PLAIN.replace("\n", "\r\n") + ",,\r\n",
        "sep=;\n" + PLAIN.replace(",", ";").replace("Hi;", "Hi,"),
        PLAIN.replace(",", "\t").replace("Hi\t", "Hi,").encode("utf-16"),
        TABLE.format("01/03/2025 12:00", "13/03/2025 12:01"),
        TABLE.format("3/1/25 12:00 PM", "3/13/25 12:01 PM"),
        TABLE.format("45717.5", "1741867260"),
        'from,body,date,time\nbot,"Say ""hi""\nback",13.3.2025,12:01\nUSER,"Hi, Zoë",1.3.25,12:00',
    ],
)
def test_a_table_is_read_however_a_spreadsheet_saved_it(tmp_path, content):
    assert rows(tmp_path, content) == ROWS


@pytest.mark.parametrize(
    ("content", "words", "options"),
    [
        (PLAIN.encode("cp1252"), "line 2.*UTF-8", {"encoding": "cp1252"}),
        (PLAIN.replace("Role", "Who"), "column of roles", {"columns": {"role": "who"}}),
        (PLAIN.replace("User", "Zoë"), "line 2.*role 'Zoë'", {"roles": {"zoë": "user"}}),
        (PLAIN.replace("At", "At,Text"), "could be", {"columns": {"text": "Content"}}),
        (TABLE.format("1/3/2025 12:00", "2025-03-13 12:01"), "line 2.*first", {"day_first": True}),
    ],
)
def test_what_is_unclear_is_asked_about_and_an_option_settles_it(tmp_path, content, words, options):
    with pytest.raises(InvalidMessage, match=words):
        rows(tmp_path, content)
    assert rows(tmp_path, content, **options) == ROWS


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("user,Hi, you,2025-03-14", "4 cells"),
        ('user,"Hi', "quoted"),
        ("user,Hi,12:00", "whole"),
        (",Total: 2,", "no role"),
    ],
)
def test_a_broken_row_is_refused_with_its_line(tmp_path, row, words):
    with pytest.raises(InvalidMessage, match=f"line 5.*{words}"):
        rows(tmp_path, PLAIN + row)


def test_interleaved_conversations_are_parted_and_other_columns_kept(saved):
    table = "chat_id,role,text,stars\na,user,A1,\nb,user,B1,5\na,bot,A2,"
    chats = {chat.id: chat.messages for chat in History(saved(table, name="t.csv"))}
    assert [each.text for each in chats["a"]] == ["A1", "A2"]
    assert chats["b"][0].metadata == {"stars": "5"}
