"""Real processes, killed under load."""

import itertools
import resource
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from service.support import MENU, eventually


class Callers:
    """Threads that decide at one server and reward at the next, and retry until acknowledged."""

    def __init__(self, servers):
        self.servers, self.answers, self.failures = servers, {}, set()
        self._ids, self._stopping = itertools.count(), threading.Event()
        self._give_up = time.monotonic() + 300

    @contextmanager
    def calling(self):
        with ThreadPoolExecutor(4) as pool:
            callers = [pool.submit(self._call) for _ in range(4)]
            try:
                yield
            except BaseException:
                self._give_up = 0
                raise
            finally:
                self._stopping.set()
            for caller in callers:
                caller.result()

    def wait_for_more(self):
        enough = len(self.answers) + 100
        eventually(lambda: len(self.answers) >= enough)

    def check(self, server):
        """Every acknowledged decision is there with its reward, and is learned once."""
        total = len(self.answers)
        eventually(lambda: server.counts("learned") >= (total,))
        assert server.counts("decisions", "learned", "model_rows") == (total,) * 3
        mean = sum(id % 2 for id in self.answers) / total
        assert server.counts("mean_reward") == (pytest.approx(mean),)
        for id in list(self.answers)[::10]:
            assert server.decide(f"store {id % 5}", MENU, id=id).json() == self.answers[id]

    def _call(self):
        while not self._stopping.is_set():
            id = next(self._ids)
            answer = self._retry(id, "decide", f"store {id % 5}", MENU, id=id)
            self._retry(id + 1, "reward", id, id % 2)  # a lost decision would be a 404
            self.answers[id] = answer

    def _retry(self, turn, call, *arguments, **fields):
        while time.monotonic() < self._give_up:
            try:
                response = getattr(self.servers[turn % len(self.servers)], call)(
                    *arguments, **fields
                )
                if response.status_code != 503:
                    return response.raise_for_status().json()
                self.failures.add(503)
            except httpx.TransportError:
                self.failures.add("no answer")
            turn += 1
            time.sleep(0.05)
        raise TimeoutError


def health(server):
    return server.request("GET", "/healthz").status_code


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's files")
def test_kills_and_a_full_disk_lose_nothing(launch, file):
    server = launch(file)
    assert server.url.startswith("http://127.0.0.1:")
    callers = Callers([server])
    with callers.calling():
        for _ in range(2):
            callers.wait_for_more()
            server.kill()
            server = launch(file)
            assert health(server) == 200
            callers.servers[0] = server

        callers.wait_for_more()
        room = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, room[1]))
        eventually(lambda: 503 in callers.failures and health(server) == 503)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, room)
        callers.wait_for_more()
    callers.check(server)
    eventually(lambda: health(server) == 200)

    # Limits that only a real connection can meet.
    chunks = (b" " * 2**20 for _ in range(5))
    json = {"Content-Type": "application/json"}
    assert server.request("POST", "/v1/decisions", content=chunks, headers=json).status_code == 413
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), 10) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nX: ".ljust(2**20 + 1, b"x"))
        assert connection.recv(100).startswith(b"HTTP/1.1 400")

    server.process.terminate()
    assert server.process.wait(30) == 0
    assert [path.name for path in Path(file).parent.iterdir()] == ["store.db"]


@pytest.mark.servers
def test_two_processes_outlive_the_learner_and_the_database(launch, postgresql):
    url = postgresql.new_store()
    servers = [launch(url), launch(url)]
    eventually(lambda: sum(server.status()["learner"] for server in servers) == 1, 300)
    callers = Callers(servers)
    with callers.calling():
        callers.wait_for_more()
        postgresql.crash()
        eventually(lambda: [health(server) for server in servers] == [503, 503])
        assert [server.decide().status_code for server in servers] == [503, 503]
        postgresql.start()
        callers.wait_for_more()
        eventually(lambda: [health(server) for server in servers] == [200, 200])

        follower, learner = sorted(servers, key=lambda server: server.status()["learner"])
        learner.kill()
        callers.wait_for_more()
    callers.check(follower)
    assert follower.counts("learner") == (True,)
    assert callers.failures == {503, "no answer"}
