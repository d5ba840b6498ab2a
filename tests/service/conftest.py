import random
from contextlib import ExitStack

import pytest
from service.support import Clock, Local, PostgreSQL, Process

from kinlearn.service.warming import warm_up


@pytest.fixture(scope="session")
def postgresql():
    server = PostgreSQL()
    yield server
    server.remove()


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "store.db")


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.servers)])
def store(request, file):
    if request.param == "sqlite":
        return file
    return request.getfixturevalue("postgresql").new_store()


@pytest.fixture(scope="session")
def compiled():
    """As the command does first. Compiling inside a request would run out its patience."""
    warm_up()


@pytest.fixture
def start(compiled, monkeypatch):
    """Starts services in this process. All share one clock."""
    clock, rng = Clock(), random.Random(0)
    # Decisions of one moment are learned in the order of their ids, so those need a seed too.
    monkeypatch.setattr("secrets.token_hex", lambda size=32: rng.randbytes(size).hex())
    with ExitStack() as stack:

        def start(store, **settings):
            local = Local(store, clock, **settings)
            stack.callback(local.close)
            return local

        yield start


@pytest.fixture
def launch():
    """Starts services in other processes."""
    with ExitStack() as stack:

        def launch(*arguments, **options):
            server = Process(*arguments, **options)
            stack.callback(server.kill)
            return server

        yield launch
