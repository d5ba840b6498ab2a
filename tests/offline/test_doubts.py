"""A log that would mislead gets a warning or an adjustment, and a sound one like it gets none."""

import numpy as np
import pandas as pd
import pytest

from kinlearn.offline import Log, effects, fit


def warnings_of(log, **options):
    lines = []
    fit(log, echo=lines.append, **options)
    return " ".join(line for line in lines if line.startswith("Warning"))


def good_times(days, cycle, favour=0.8):
    """Weekends or evenings pay 1 more, and b, which does nothing, has `favour` of their rows."""
    rng, rows = np.random.default_rng(days), 8000
    hours = (
        rng.integers(24 * days, size=rows) if cycle == "day" else 24 * rng.integers(days, size=rows)
    )
    when = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.sort(hours), unit="h")
    good = when.hour >= 18 if cycle == "day" else when.day_of_week > 4
    action = np.where(rng.random(rows) < np.where(good, favour, 0.3), "b", "a")
    columns = {"task": rng.integers(10, size=rows), "action": action, "date": when}
    return pd.DataFrame(columns | {"reward": rng.normal(good)}), good


@pytest.mark.parametrize(("days", "cycle"), [(91, "week"), (365, "week"), (60, "day")])
def test_effects_allow_for_the_calendar(days, cycle):
    log, _ = good_times(days, cycle)
    assert effects(log, baseline="a").overall["b"].low > 0.25
    effect = effects(Log(log, time="date"), baseline="a").overall["b"]
    assert abs(effect.value) < 1.5 * (effect.high - effect.value) < 0.1  # three standard errors


@pytest.mark.parametrize(
    "spelled",
    [
        lambda dates: (dates - pd.Timestamp(0)) // pd.Timedelta(1, "ms"),
        lambda dates: dates.dt.strftime("%Y%m%d").astype(int),
        lambda dates: dates.dt.day_of_year,
    ],
    ids=["milliseconds", "digits", "days"],
)
def test_weekdays_are_found_in_times_that_are_numbers(spelled):
    log, _ = good_times(200, "week")
    by_date, by_number = (
        effects(Log(each, time="date")).overall["b"]
        for each in (log, log.assign(date=spelled(log.date)))
    )
    assert by_number == pytest.approx(by_date)


@pytest.mark.parametrize("favour", [0.3, 0.8])
def test_good_weekends_are_noticed_in_a_year_of_days(favour):
    log, _ = good_times(365, "week", favour)
    assert any("Name date" in line for line in effects(log).warnings) == (favour > 0.3)


@pytest.mark.parametrize(("cycle", "name"), [("week", "day of the week"), ("day", "time of day")])
def test_a_decider_asks_for_a_cycle_as_context_until_it_has_it(cycle, name):
    log, good = good_times(91, cycle)
    assert name in warnings_of(Log(log, time="date"), decider=True)
    assert not warnings_of(Log(log.assign(peak=good), time="date", context="peak"), decider=True)


@pytest.mark.parametrize(
    ("menus", "warned"),
    [(["ab", "cd"], True), (["ab", "c"], True), (["ab", "ac"], False), (["a", "b"], False)],
)
def test_actions_that_no_task_links_are_pointed_out(menus, warned):
    rng = np.random.default_rng(0)
    tasks = rng.integers(20, size=1000)
    actions = [rng.choice(list(menus[task % 2])) for task in tasks]
    found = effects({"task": tasks, "action": actions, "reward": rng.normal(3 * (tasks % 2))})
    assert any("never tried" in line for line in found.warnings) == warned


@pytest.mark.parametrize(
    ("rewards", "warned"),
    [
        (np.random.default_rng(0).binomial(2000, 0.02, 60) / 2000, True),
        (np.random.default_rng(0).normal(40, 2, 60).round(2), True),
        ([0, 1] * 30, False),
        ([1, 2, 3, 4, 5] * 12, False),
        ([0, 0.2, 0.4, 0.6, 0.8, 1] * 10, False),
    ],
    ids=["rates", "means", "clicks", "stars", "scores"],
)
def test_averages_with_weights_are_told_from_a_table_of_counts(rewards, warned):
    table = {"task": np.arange(60) // 12, "action": list("aaaaaabbbbbb") * 5, "reward": rewards}
    table |= {"date": [f"2025-01-0{1 + row % 6}" for row in range(60)]} if warned else {}
    log = Log(table | {"n": [2000] * 60}, weight="n")
    assert ("averages" in str(effects(log))) == ("averages" in warnings_of(log)) == warned


@pytest.mark.parametrize(("blanks", "warned"), [(2, False), (150, True)])
def test_skipping_many_rows_is_a_warning(blanks, warned):
    rewards = np.where(np.arange(200) < blanks, np.nan, np.random.default_rng(0).normal(size=200))
    log = Log(
        {"task": [1] * 200, "action": ["a", "b"] * 100, "reward": rewards}, skip_bad_rows=True
    )
    assert any("blank reward" in line for line in effects(log).warnings) == warned


@pytest.mark.parametrize(("of_the_largest", "told"), [(-1, True), (0.5, False)])
def test_the_answer_says_when_the_busiest_tasks_outweigh_the_typical_one(of_the_largest, told):
    rng, tasks = np.random.default_rng(0), np.repeat(range(20), [10_000] + [200] * 19)
    is_b = rng.random(len(tasks)) < 0.5
    rewards = rng.normal(is_b * np.where(tasks == 0, of_the_largest, 0.5))
    found = effects({"task": tasks, "action": np.where(is_b, "b", "a"), "reward": rewards})
    assert found.best.action == "b"
    assert ("busiest tasks favour a" in str(found)) == told
