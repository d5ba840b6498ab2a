import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from service.support import Clock, Local, likes_soup

import kinlearn as kl
from kinlearn.service.settings import duration


@pytest.fixture
def refusal(kinlearn):
    return lambda *arguments: kinlearn(*arguments, status=1).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--window", "24"], "--window takes a number and s, m, h or d"),
        (["--window", "0s"], "--window must be longer"),
        (["--keep", "-1d"], "--keep takes"),
        (["--control", "10"], "--control must be"),
        (["--default-reward", "nan"], "--default-reward must be"),
        (["--host", "0.0.0.0"], "KINLEARN_TOKEN"),
        (["--from", "bandit.kin"], "fit --decider"),
        (["--from", "missing.kin"], "cannot load missing.kin"),
        (["--store", "mysql://127.0.0.1/shop"], "--store must be a file"),
        (["--store", "postgresql://me:s3cret%zz@127.0.0.1/shop"], "must look like"),
        (["--store", "no/store.db"], "does not exist"),
        (["--store", "bandit.kin"], "not a database"),
        (["--store", "other.db"], "another program's database"),
    ],
    ids=str,
)
def test_a_mistake_is_named_and_changes_no_file(tmp_path, monkeypatch, refusal, flags, message):
    monkeypatch.setenv("KINLEARN_TOKEN", " ")
    monkeypatch.setattr("kinlearn.service.warming.warm_up", lambda: pytest.fail("it started"))
    kl.Bandit().save("bandit.kin")
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE orders (id)")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    said = refusal("serve", "--store", "store.db", "--port", 0, *flags)
    assert message in said
    assert "s3cret" not in said
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_port_that_is_taken_is_named(tmp_path, refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "--port" in refusal("serve", "--store", tmp_path / "s.db", "--port", port)


@pytest.mark.parametrize("command", [["export", "--log", "x"], ["prune", "--older-than", "1d"]])
def test_only_serve_makes_a_store(tmp_path, refusal, command):
    assert "there is no store" in refusal(*command, "--store", tmp_path / "typo.db")
    assert not list(tmp_path.iterdir())


def test_durations():
    assert [duration("x", text) for text in ("90s", "1.5m", "2 h", ".5d")] == [90, 90, 7200, 43200]


@pytest.fixture
def store(tmp_path):
    """Ten learned decisions from long ago."""
    clock, path = Clock(), tmp_path / "store.db"
    clock.now = 1e9
    with closing(Local(path, clock)) as local:
        local.play(10, likes_soup)
        local.settle()
    return path


def test_an_export_never_replaces_the_store(store, refusal):
    before = store.read_bytes()
    for flags in (["--log", store], ["--model", f"{store}-wal"], ["--log", "x", "--model", "./x"]):
        assert "name another file" in refusal("export", "--store", store, *flags)
    assert store.read_bytes() == before


def test_what_the_log_cannot_give_is_refused_by_name(store, tmp_path, refusal):
    assert "a.parquet" in refusal("export", "--store", store, "--log", tmp_path / "a.csv")
    assert "picked by task" in refusal("evaluate", store, "--where", "control=true")


def test_pruning_empties_the_log_and_keeps_the_model(store, tmp_path, kinlearn):
    outputs = ["--log", tmp_path / "log.parquet", "--model", tmp_path / "model.kin"]
    assert "pruned: 10" in kinlearn("prune", "--older-than", "1d", "--store", store).out
    assert "Wrote 0 rows" in kinlearn("export", *outputs, "--store", store).out
    model = kl.load(tmp_path / "model.kin")
    assert (model.rows, model.auto_refit) == (10, True)


def test_without_the_extra_a_store_can_be_read_but_not_served(store, tmp_path):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['sqlalchemy', 'fastapi', 'psycopg']))\n"
        "from kinlearn.offline.logs.named import Log, named_decisions\n"
        "print(len(named_decisions(Log(sys.argv[1])).columns['reward']))\n"
        "from kinlearn.cli.main import main; main(['serve', '--store', sys.argv[1]])"
    )
    done = subprocess.run([sys.executable, "-c", script, store], capture_output=True, text=True)
    assert done.stdout == "10\n"
    assert "pip install '.[serve]'" in done.stderr
