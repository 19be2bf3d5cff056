import csv
import io
import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from click.testing import CliRunner

from sayso import Agent
from sayso.cli import main
from sayso.cli.dates import span_of
from sayso.script import call
from sayso.storage import keys


def echo(text: str) -> str:
    return text


@pytest.fixture
def audit(tmp_path):
    return lambda *words: CliRunner().invoke(main, ["audit", "--state", str(tmp_path), *words])


@pytest.fixture
def echoed(world):
    """A run, at midnight UTC on 2030-01-01, whose one call was approved and returned `text`."""

    def echoed(text):
        w = world(Agent("a", gated=[echo]), call("echo", text=text), "Done.")
        w.start(id="one")
        w.decide(w.call, by="ann", reason=text[:100])
        return w

    return echoed


def rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout_bytes.decode("utf-8-sig"))))


def test_the_table_reads_as_text(echoed, audit):
    echoed("返金\x1b[2J")
    table = audit("one", "--tz", "Asia/Tokyo").stdout
    (decided,) = [line for line in table.splitlines() if "decided: approve" in line]
    assert decided.startswith("2030-01-01 09:00:00+09:00  one")
    assert "ann (api)" in decided
    assert decided.endswith("返金\\x1b[2J")


def test_json_is_exactly_the_apis_entries(echoed, audit):
    w = echoed("=1+1")
    assert json.loads(audit("--json").stdout) == w.pages("/audit", "entries")


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ('東京, "晴れ"', '東京, "晴れ"'),
        ("=1+1", "'=1+1"),
        ("  -2+3", "'  -2+3"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("＝1", "'＝1"),
        ("\t=1\r\n=2", "\\t=1\\r\\n=2"),
        ("a;=1", "a;'=1"),
        ("x" * 16_001, "… [cut: see --json]".rjust(16_000, "x")),
    ],
    ids=lambda text: text[:12],
)
def test_csv_holds_no_formula_and_stays_readable(echoed, audit, text, cell):
    echoed(text)
    result = audit("--csv")
    assert result.stdout_bytes.startswith(b"\xef\xbb\xbf")
    assert [row["result"] for row in rows(result) if row["event"] == "succeeded"] == [cell]


def test_until_takes_in_its_whole_day_in_the_given_zone(echoed, audit):
    echoed("hi")
    day = ("--csv", "--since", "2029-12-31", "--until", "2029-12-31")
    in_new_york = audit(*day, "--tz", "America/New_York")
    assert rows(in_new_york)[0]["at"] == "2029-12-31 19:00:00-05:00"
    assert "from 2029-12-31 00:00:00-05:00 and before 2030-01-01 00:00" in in_new_york.stderr
    assert rows(audit(*day, "--tz", "utc")) == []


@pytest.mark.parametrize(
    ("typed", "first", "last"),
    [
        ("2030-01-31", "01-31 00:00", "02-01 00:00"),
        (" 2030/1/5 ", "01-05 00:00", "01-06 00:00"),
        ("２０３０年１月５日", "01-05 00:00", "01-06 00:00"),
        ("2030-02", "02-01 00:00", "03-01 00:00"),
        ("2030-01-31 9:30", "01-31 09:30", "01-31 09:30"),
        ("2030-01-31T00:00:00Z", "01-31 09:00", "01-31 09:00"),
        ("2030-01-31 00:00 +01:00", "01-31 08:00", "01-31 08:00"),
        ("2030-01-31 0:00:30.5 UTC", "01-31 09:00", "01-31 09:00"),
        ("2030.12", "12-01 00:00", "01-01 00:00"),
        ("Today", "06-11 00:00", "06-12 00:00"),
        ("yesterday", "06-10 00:00", "06-11 00:00"),
        ("7d", "06-04 05:00", "06-04 05:00"),
    ],
)
def test_dates_are_read_as_people_type_them(typed, first, last):
    tokyo, now = ZoneInfo("Asia/Tokyo"), datetime(2030, 6, 10, 20, tzinfo=UTC)
    span = span_of("--since", typed, now, tokyo)
    assert [f"{time.astimezone(tokyo):%m-%d %H:%M}" for time in span] == [first, last]


@pytest.mark.parametrize(
    "words",
    [
        ("--since", "01/02/2030"),
        ("--until", "2030-02-30"),
        ("--since", ""),
        ("--since", "2030-13-01"),
        ("--since", "2030-01-31 9:00 EST"),
        ("--since", "30-01-02"),
        ("--tz", "Mars"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_by_name(echoed, audit, words):
    echoed("hi")
    result = audit(*words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words[0] in result.stderr


def test_a_damaged_run_fails_the_command_after_the_rest_is_printed(echoed, audit):
    echoed("hi").backend.store.put(keys.head("broken"), b"{", None)
    result = audit("--csv")
    assert (result.exit_code, result.stderr) == (1, "Error: Entries are missing for: broken.\n")
    assert {row["run_id"] for row in rows(result)} == {"one", "broken"}
