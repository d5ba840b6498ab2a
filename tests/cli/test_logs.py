import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinlearn as kl
from kinlearn.offline import recommend

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_example_log_from_start_to_finish(kinlearn):
    subprocess.run([sys.executable, EXAMPLES / "make_store_log.py"], check=True)
    assert Path("store_log.csv").read_text() == (EXAMPLES / "store_log.csv").read_text()
    assert "Sharing helps here" in kinlearn("evaluate", "store_log.csv", "--out", "check").out
    summary = pd.read_csv("check/summary.csv").set_index(["learner", "measure"])
    assert summary.low["shared", "gain"] > 0
    assert "3,000 rows" in kinlearn("fit", "store_log.csv", "--out", "model").out
    assert kinlearn("inspect", "model", "--top", 1).out.split()[-3:-1] == ["007", "50"]
    listing = kinlearn("recommend", "model", "--task", "007", "--context", "weather=rain").out
    assert [line.split()[:2] for line in listing.splitlines()[1:]] == [["007", k] for k in "123"]


def test_the_model_serves_raw_features_and_recommends_from_a_table(kinlearn, numeric_log):
    numeric_log.rename(columns={"task": "Store"}).to_json("log.json", orient="records", lines=True)
    kinlearn("fit", "log.json", "--task", "store", "--features", "f_*", "--out", "model")
    expected = kl.load("model").predict("007", np.eye(4))
    assert expected[:2] == pytest.approx([1, -1], abs=0.2)
    menu = pd.DataFrame(np.eye(4), columns=["F_Z", "f_y", "f_x", "f_w"]).assign(action=list("abcd"))
    menu.iloc[:, ::-1].to_csv("menu.csv", index=False)
    kinlearn("recommend", "model", "--actions", "menu.csv", "-k", 4, "--out", "best.csv")
    best = pd.read_csv("best.csv", dtype={"task": str}, keep_default_na=False)
    assert {"007", "NA", "'=1+1"} <= set(best.task)
    rows = best[best.task == "007"]
    assert rows.action.tolist() == ["abcd"[place] for place in np.argsort(-expected)]
    assert rows.expected_reward.tolist() == pytest.approx(sorted(expected, reverse=True))


def test_a_model_made_in_python_can_be_inspected_and_asked(kinlearn):
    bandit = kl.Bandit(kl.Independent())
    bandit.learn([17, 17], np.eye(2), [0, 2])
    bandit.save("model")
    Path("menu.csv").write_text("first,second\n1,0\n0,1\n")
    listing = kinlearn("recommend", "model", "--actions", "menu.csv", "--task", 17, "-k", 1).out
    assert listing.splitlines()[1].split() == ["17", "1", "1", "1", "0.7071", "False"]
    assert "x1" in kinlearn("inspect", "model").out


def test_names_stay_text(kinlearn, named_log):
    named_log.rename(columns={"weather": "<i>$w$\x1b[2J"}).to_csv("<u>.csv", index=False)
    said = kinlearn("evaluate", "<u>.csv", "--out", "check").out
    page = Path("check/report.html").read_text()
    assert "&lt;i&gt;" in page
    assert "<i>" not in page
    assert "<u>" not in page
    assert "\x1b" not in said


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --out new", "no such file"),
        ("fit --out new", "at least one log"),
        ("fit log.csv log.csv --out new", "named twice"),
        ("fit log.csv --out log.csv", "would overwrite"),
        ("fit log.csv --out no/new", "does not exist"),
        ("fit log.csv --out new --task store", "no column 'store'"),
        ("fit log.csv --out new --features g_*", "no column 'g_*'"),
        ("fit log.csv --out new --features reward", "another role"),
        ("fit log.csv --out new --reward weather", "line 2: weather holds"),
        ("fit log.csv --out new --where weather=snow", "no row of the log has weather=snow"),
        ("fit log.csv --out new --where weather", "COLUMN=VALUE"),
        ("fit log.csv --out new --from model --context day", "keeps the columns"),
        ("evaluate model", "it is a model"),
        ("evaluate log.csv --holdout 1", "holdout"),
        ("evaluate log.csv --propensity p", "no column 'p'"),
        ("recommend model", "--context weather=VALUE"),
        ("recommend model --context weather=snow", "it knows rain, sun"),
        ("recommend model --context wether=sun", "no context wether"),
        ("inspect log.csv", "not a kinlearn model"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(kinlearn, named_log, command, message):
    named_log[:40].to_csv("log.csv", index=False)
    if "model" in command:
        kinlearn("fit", "log.csv", "--out", "model")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    error = kinlearn(*command.split(), status=1).err
    assert message in error
    assert error.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "command",
    [
        "fit book.xlsx#Sales --out book.xlsx",
        "fit log.csv --actions book.xlsx#Sales --out ./book.xlsx",
        "fit log.csv --decider --task-attributes book.xlsx#Sales --out link",
        "recommend model --requests book.xlsx#Sales --out book.xlsx",
        "fit parts --out parts/0.parquet",
        "evaluate summary.csv --out .",
    ],
)
def test_an_input_is_never_overwritten_under_any_name(kinlearn, named_log, command):
    named_log[:40].to_excel("book.xlsx", sheet_name="Sales")
    Path("link").hardlink_to("book.xlsx")
    Path("parts").mkdir()
    named_log[:40].to_parquet("parts/0.parquet")
    for name in ("log.csv", "summary.csv"):
        named_log[:40].to_csv(name, index=False)
    assert "would overwrite" in kinlearn(*command.split(), status=1).err


def test_flags_settle_the_encoding_and_thousands(kinlearn):
    rows = "".join(f"Київ;{action};1.25{n}\n" for n, action in enumerate("ababab"))
    Path("log.csv").write_text(f"task;action;reward\n{rows}", encoding="cp1251")
    assert "--thousands" in kinlearn("fit", "log.csv", "--out", "model", status=1).err
    flags = "--encoding", "cp1251", "--thousands", "."
    kinlearn("fit", "log.csv", *flags, "--out", "model")
    assert recommend(kl.load("model"))[0][:4] == ("Київ", 1, "b", pytest.approx(1253, abs=2))


def test_the_report_leads_with_what_to_do_and_doubts_come_before_it(kinlearn, named_log):
    named_log["reward"] += 2 * (named_log.action == "coupon")
    named_log.loc[0, "task"] = "S1"
    named_log.to_csv("log.csv", index=False)
    doubt, advice, *_ = kinlearn("evaluate", "log.csv", "--out", "check").out.splitlines()
    assert "'S1' / 's1'" in doubt
    assert advice.startswith("The best action overall is coupon")
    page = Path("check/report.html").read_text()
    places = [
        page.index(text) for text in ("S1", advice, "weather (2 levels)", "<img", "earned</h2>")
    ]
    assert places == sorted(places)
    assert "`" not in page
    assert set(pd.read_csv("check/best_actions.csv").action) == {"coupon"}
