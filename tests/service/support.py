"""A service in this process with a clock that tests move, and real ones in other processes."""

import asyncio
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import httpx
import numpy as np
import psycopg

import kinlearn as kl
from kinlearn.service.service import Service
from kinlearn.service.settings import Settings
from kinlearn.service.store import decisions, journal
from kinlearn.service.store.database import Database
from kinlearn.service.warming import warm_up
from kinlearn.service.web.routes import create_app
from kinlearn.storage.stores import StoreAddress

MENU = ["tea", "soup", "cake"]
compile_once = cache(warm_up)  # or the first request may run out of patience


class Clock:
    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        return self.now


class Calls:
    """The routes, for a subclass that has `request`."""

    def decide(self, task="oslo", actions=MENU, **fields):
        return self.request(
            "POST", "/v1/decisions", json={"task": task, "actions": actions, **fields}
        )

    def reward(self, id, value, **fields):
        return self.request("PUT", f"/v1/decisions/{id}/reward", json={"reward": value, **fields})

    def predict(self, task="oslo", actions=MENU, **fields):
        body = {"task": task, "actions": actions, **fields}
        answer = self.request("POST", "/v1/predictions", json=body).raise_for_status().json()
        return [prediction["reward"] for prediction in answer["predictions"]]

    def status(self):
        return self.request("GET", "/v1/status").raise_for_status().json()

    def counts(self, *names):
        status = self.status()
        return tuple(status[name] for name in names)


class Local(Calls):
    """Its learning loop turns only when `settle` is called. Dropping it is a crash."""

    def __init__(self, store, clock, model=None, **settings):
        compile_once()
        self.database = Database(StoreAddress.parse(store))
        if not self.database.check():
            journal.create(self.database, (model or kl.Decider(seed=0))._to_bytes())
        self.clock = clock
        self.service = Service(self.database, Settings(**settings), clock)
        self.service.rng = np.random.default_rng(0)
        self.app = create_app(self.service)
        self._runner = asyncio.Runner()
        transport = httpx.ASGITransport(self.app)
        self._client = httpx.AsyncClient(transport=transport, base_url="http://localhost:8000")

    def request(self, method, path, **options):
        return self._runner.run(self._client.request(method, path, **options))

    def together(self, requests):
        """Send (method, path, body) triples at once, so that they share transactions."""

        async def send():
            calls = (
                self._client.request(method, path, json=body) for method, path, body in requests
            )
            return await asyncio.gather(*calls)

        return self._runner.run(send())

    def play(self, count, pay, tasks=("oslo", "rome"), **fields):
        """Make decisions, and send `pay(action)` for each unless it is None."""
        bodies = [{"task": tasks[i % len(tasks)], "actions": MENU, **fields} for i in range(count)]
        answers = [r.json() for r in self.together(("POST", "/v1/decisions", b) for b in bodies)]
        paid = [(answer["id"], pay(answer["action"])) for answer in answers]
        for response in self.together(
            ("PUT", f"/v1/decisions/{id}/reward", {"reward": value})
            for id, value in paid
            if value is not None
        ):
            response.raise_for_status()
        return answers

    def settle(self, seconds=0):
        self.clock.now += seconds
        while self.service.loop.tick():
            pass

    def records(self):
        with self.database.reading() as connection:
            return decisions.latest(connection, 10**6)[::-1]

    def close(self):
        self.service.close()
        self._runner.close()
        self.database.close()


def likes_soup(action):
    return float(action == "soup")


class Process(Calls):
    """`kinlearn serve` on a free port of loopback."""

    def __init__(self, store, *flags, token=""):
        command = [
            sys.executable,
            "-m",
            "kinlearn",
            "serve",
            "--store",
            store,
            "--port",
            "0",
            *flags,
        ]
        environment = os.environ | {"KINLEARN_TOKEN": token}
        self.process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        self._client = httpx.Client(timeout=30, trust_env=False)
        self._url = None

    @property
    def url(self):
        """Waits until the service listens."""
        self._url = self._url or re.search(r"http://\S+", self.process.stdout.readline())[0]
        return self._url

    def request(self, method, path, **options):
        return self._client.request(method, self.url + path, **options)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


class PostgreSQL:
    """A server of the tests' own, which they may crash."""

    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = shutil.which("initdb") or (debian and debian[-1])
        assert initdb, "these tests need PostgreSQL's server programs installed"
        self._programs, self._folder = Path(initdb).resolve().parent, tempfile.mkdtemp()
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self._stores = 0
        text = "--encoding=UTF8", "--locale=C"  # the locale that LANG names may not be installed
        self._run("initdb", "--auth=trust", "--username=test", *text, "--no-sync")
        self.start()

    def new_store(self):
        """A schema of its own, which costs far less than a database."""
        self._stores += 1
        url = f"postgresql://test@127.0.0.1:{self._port}/postgres"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA store{self._stores}")
        return f"{url}?options=-csearch_path%3Dstore{self._stores}"

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -c fsync=off"  # only the process crashes
        self._run("pg_ctl", "start", "--wait", "--log=server.log", f"--options={options}")

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def remove(self):
        if Path(self._folder, "postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self._folder, *arguments]
        subprocess.run(
            command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL
        )


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
