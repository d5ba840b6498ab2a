"""Numbers, times and names as people write them."""

import json
import re
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

from kinlearn.inputs import InputError
from kinlearn.tables import open_table, spelling_key


@pytest.fixture(params=[2, 1000], ids=["small chunks", "one chunk"])
def saved(request, tmp_path, monkeypatch):
    monkeypatch.setattr("kinlearn.tables.source.CHUNK_ROWS", request.param)

    def save(values, separator=",", other="x"):
        rows = [("task", "value", "other"), *(("a", value, other) for value in values)]
        lines = [separator.join(f'"{cell}"' for cell in row) for row in rows]
        (tmp_path / "log").write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / "log"

    return save


def numbers(source, **options):
    with open_table(source, **options) as table:
        return table.read(numbers=["value"]).numbers["value"].tolist()


def seconds(source, **options):
    with open_table(source, **options) as table:
        return table.read(times=["value"]).numbers["value"].tolist()


def warnings(source, **request):
    with open_table(source) as table:
        table.read(**(request or {"text": ["value"], "blank_ok": ["value"]}))
    return " ".join(table.warnings)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "meanings",
    [
        {"$1.50": 1.5, "-$2": -2, "$-3": -3, "($1,200.50)": -1200.5, "$ .5": 0.5, "4.5-": -4.5},
        {"1,50 €": 1.5, "10 kr": 10, "EUR 3": 3},
        {"1.5%": 0.015, "2 %": 0.02, "0.7%": 0.007},
        {"yes": 1, "No": 0, "TRUE": 1, "f": 0},
        {"1,331.7": 1331.7, "1,250": 1250, "1.250": 1.25, "12,34,567": 1234567},
        {"1.331,7": 1331.7, "1,250": 1.25, "1.250": 1250, "1,5E-3": 0.0015},
        {"1 331,7": 1331.7, "1\u202f250": 1250, "1'250": 1250},
        {"1": 1, "2": 2, "3": 3, "4": 4, "12,50": 12.5},
        {"1.250": 1.25, "2.500": 2.5, "3": 3, "4": 4, "0.125": 0.125},
    ],
)
def test_numbers_as_people_write_them(saved, meanings, separator):
    assert numbers(saved(meanings, separator)) == list(meanings.values())


@pytest.mark.parametrize("slip", ["1,5", "1.2k", "1_000", "1.2.3", "12 34", "(3", "inf", "5 kg"])
def test_what_is_no_number_is_never_guessed(saved, slip):
    with pytest.raises(InputError, match="line 4: value holds"):
        numbers(saved(["0.5", "2.25", slip]))


def test_points_in_a_semicolon_file_are_settled_or_doubted(saved):
    values = ["950", "980", "1.250", "12.400"]
    with pytest.raises(
        InputError, match=r"line 4: value holds '1\.250'.*1\.25 or 1250.*thousands="
    ):
        numbers(saved(values, ";"), skip_bad_rows=True)
    large, small = [950, 980, 1250, 12400], [950, 980, 1.25, 12.4]
    assert numbers(saved(values, ";"), thousands=".") == large
    assert numbers(saved(values, ";"), thousands=",") == small
    assert numbers(saved(values, ";", other="0,5")) == large
    assert numbers(saved(values, ";", other="0.5")) == small
    assert numbers(saved(values, "\t")) == numbers({"value": values}) == small
    assert numbers(saved([*values, "7", "1.331,7"], "\t")) == [*large, 7, 1331.7]


def test_a_comma_file_is_never_doubted(saved):
    assert numbers(saved(["950", "1.250"])) == [950, 1.25]
    assert numbers(saved(["950", "1,250"])) == [950, 1250]


def test_numbers_that_start_late_are_numbers(saved):
    with open_table(saved([""] * 1200 + ["9.8", "NA"])) as table:
        assert table.numeric(["value", "other"]) == ["value"]
        values = table.read(numbers=["value"], blank_ok=["value"]).numbers["value"]
    np.testing.assert_array_equal(values, [np.nan] * 1200 + [9.8, np.nan])


MOMENT = datetime(2025, 3, 14, 15, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "spelling",
    [
        "2025-03-14 15:30",
        "2025-03-14T16:30:00+01:00",
        "2025-03-14T15:30:00Z",
        "2025-03-14 15:30:00 UTC",
        "2025/03/14 15:30",
        "14/03/2025 15:30",
        "14.03.25 15:30",
        "3/14/2025 3:30 PM",
        "14 Mar 2025 15:30",
        "March 14, 2025 3:30pm",
        MOMENT.timestamp(),
    ],
)
def test_times_as_people_write_them(saved, spelling):
    assert seconds(saved([spelling])) == [MOMENT.timestamp()]


def test_times_in_memory():
    zoned = pd.Series([MOMENT]).dt.tz_convert("Asia/Tokyo")
    for column in [MOMENT], zoned, np.array(["2025-03-14T15:30"], "datetime64[ns]"):
        assert seconds({"value": column}) == [MOMENT.timestamp()]
    assert seconds({"value": [date(1970, 1, 2), 5]}) == [86400, 5]


def test_the_order_of_day_and_month_is_settled_or_doubted(saved):
    dates = ["01/02/1970"] * 3
    with pytest.raises(InputError, match=r"line 2: value holds '01/02/1970'.*day_first="):
        seconds(saved(dates))
    assert seconds(saved(dates), day_first=True)[0] == 31 * 86400
    assert seconds(saved([*dates, "13/02/1970"]))[0] == 31 * 86400
    assert seconds(saved([*dates, "01/13/1970"]))[0] == 86400


@pytest.mark.parametrize("slip", ["Monday", "15:30", "13/13/2025", "2025-03-14 15:30 CST", ""])
def test_what_is_no_time_is_never_guessed(saved, slip):
    with pytest.raises(InputError, match="line 3: value "):
        seconds(saved(["13/01/2025", slip]))


@pytest.mark.parametrize(
    ("values", "named"),
    [
        (["New York", "b", "c", "new  york"], "'New York' / 'new  york'"),
        (["1.23457E+15", "12"], "rounded.*1.23457E.15"),
        (["rain", "rain."], "'rain' / 'rain.'"),
        (["rain", "ra\u200bin", "\uff52ain"], "'rain' / 'ra.u200bin' / '.ain'"),
        (["17", "17.0"], "'17' / '17.0'"),
        (["A", "A Total", "Subtotal B", "B"], "A Total, Subtotal B"),
        ([f"{n} kg" for n in range(20)], "20 categories.*'0 kg'"),
        ([*range(20), "unknown"], "21 categories.*'unknown'"),
    ],
)
def test_doubtful_text_is_named_in_a_warning(saved, values, named):
    assert re.search(named, warnings(saved(values)))


def test_ordinary_text_gets_no_warning(saved):
    assert not warnings(saved(["007", "7", "Totally", "4G", "5G", "São Paulo", "Zürich"]))
    assert not warnings(saved(range(50)))
    assert not warnings(saved([f"{day:02}.03.2025" for day in range(1, 30)]))


def test_two_encodings_in_one_file_get_a_warning(tmp_path):
    (tmp_path / "log").write_bytes("value,b\nZürich,1\n".encode() + "Zürich,2\n".encode("cp1252"))
    assert "'ZÃ¼rich' / 'Zürich'" in warnings(tmp_path / "log")


def test_an_average_is_doubted_as_a_name_but_not_as_a_level(saved):
    with open_table(saved(["Poor", "Average", "Good"])) as table:
        table.read(["value"], blank_ok=["value"])
        assert not table.warnings
        table.read(["value"])
        assert "totals" in table.warnings[0]


def test_two_currencies_get_a_warning(saved):
    assert "mixes $, €" in warnings(saved(["$1", "$2", "3 €"]), numbers=["value"])


def test_a_late_key_gets_a_warning(tmp_path):
    records = [{"value": "a"}] * 1000 + [{"value": "a", "late": 1}]
    (tmp_path / "log").write_text("\n".join(map(json.dumps, records)))
    assert "not read: late" in warnings(tmp_path / "log")


def test_spellings_of_one_name_share_a_key():
    assert spelling_key("Light\xa0Rain ") == spelling_key("light rain") != spelling_key("rain")
