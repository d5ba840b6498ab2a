"""`kinlearn serve` on loopback: its rate beside an echo route, its latency, memory and regret.

    python benchmarks/serving.py                       # rate and latency, in about a minute
    python benchmarks/serving.py memory [--decisions 1000000]
    python benchmarks/serving.py offers [--seeds 10] [--first-seed 1000]

Each request offers 20 actions to one of 1,000 tasks, with a context. The service has a SQLite
store, a window of one second and a default reward, so it closes, learns and refits under the load.
Clicks are sent too, and cost time without being counted. The load comes from this process, so the
wall-clock figures need two idle cores; the figures by CPU time do not.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import named_problems
import numpy as np
import psutil
import uvloop

import kinlearn as kl
from kinlearn import intervals

CONNECTIONS = 32
TASKS = 1000
ACTIONS = [f"offer {n}" for n in range(20)]
CLICK_RATES = dict(zip(ACTIONS, np.linspace(0.01, 0.08, len(ACTIONS)).tolist(), strict=True))
LEARNING_UNDER_LOAD = "--window", "1s", "--default-reward", "0"


def echo():
    """The rival: FastAPI on uvicorn with its quickest parser and loop, and no log."""
    import socket

    import uvicorn
    from fastapi import FastAPI

    app = FastAPI()

    @app.post("/v1/decisions")
    async def same(body: dict[str, Any]) -> dict[str, Any]:
        return body

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


class Server:
    def __init__(self, process):
        self.port = int(re.search(r"http://127.0.0.1:(\d+)", process.stdout.readline())[1])
        self._process = psutil.Process(process.pid)

    def cpu_seconds(self):
        return sum(self._process.cpu_times()[:2])

    def megabytes(self):
        return self._process.memory_info().rss / 1e6


@contextmanager
def running(*arguments):
    with subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()


@contextmanager
def service(*flags):
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "store.db")
        with running("-m", "kinlearn", "serve", "--store", store, "--port", "0", *flags) as server:
            yield server


class Connection:
    """A bare HTTP client, since a full one costs more than the servers that it would measure."""

    def __init__(self, server):
        self._port, self._streams = server.port, None

    async def call(self, method, path, body=None):
        self._streams = self._streams or await asyncio.open_connection("127.0.0.1", self._port)
        reader, writer = self._streams
        text = "" if body is None else json.dumps(body)
        writer.write(
            f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(text)}\r\n\r\n{text}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        if head[9:12] not in (b"200", b"409"):  # on a busy machine a click can miss its window
            raise RuntimeError(f"{method} {path}: {head[9:12]} {answer}")
        return json.loads(answer)

    def close(self):
        if self._streams:
            self._streams[1].close()


async def for_each(server, items, work, connections=CONNECTIONS):
    """`work(connection, item)` for every item, on so many connections at once."""
    items = iter(items)

    async def caller():
        connection = Connection(server)
        for item in items:
            await work(connection, item)
        connection.close()

    await asyncio.gather(*(caller() for _ in range(connections)))


async def visit(connection, rng):
    """One decision, and perhaps its click. Returns when the decision was answered."""
    context = {"weather": "rain" if rng.random() < 0.5 else "sun", "basket": 50 * rng.random()}
    body = {"task": f"store {int(TASKS * rng.random())}", "actions": ACTIONS, "context": context}
    answer = await connection.call("POST", "/v1/decisions", body)
    answered = time.perf_counter()
    if rng.random() < CLICK_RATES.get(answer.get("action"), 0):
        await connection.call("PUT", f"/v1/decisions/{answer['id']}/reward", {"reward": 1})
    return answered


async def status(server):
    connection = Connection(server)
    try:
        return await connection.call("GET", "/v1/status")
    finally:
        connection.close()


async def until_learned(server):
    while (await status(server))["pending"]:
        await asyncio.sleep(0.1)


async def saturate(server, decisions, rng, learns=True):
    """Decisions a second by the clock, and the server's CPU seconds for each, learning included."""
    started, cpu = time.perf_counter(), server.cpu_seconds()
    await for_each(server, range(decisions), lambda connection, _: visit(connection, rng))
    rate = decisions / (time.perf_counter() - started)
    if learns:
        await until_learned(server)
    return rate, (server.cpu_seconds() - cpu) / decisions


async def latencies(server, rate, seconds, rng):
    """Of Poisson arrivals, counted from when each was due, so that a stall hides no request."""
    arrivals = time.perf_counter() + 0.1 + rng.exponential(1 / rate, int(rate * seconds)).cumsum()
    waits = []

    async def arrive(connection, due):
        while (early := due - time.perf_counter()) > 0:
            await asyncio.sleep(max(early, 0.001))  # the loop's timers count whole milliseconds
        waits.append(await visit(connection, rng) - due)

    await for_each(server, arrivals.tolist(), arrive, 4 * CONNECTIONS)
    return 1000 * np.array(waits)


async def speed(options):
    rng = np.random.default_rng(options.first_seed)
    with running(__file__, "echo") as rival, service(*LEARNING_UNDER_LOAD) as ours:
        await saturate(rival, 1000, rng, learns=False)
        pairs = [
            (await saturate(rival, 15_000, rng, learns=False), await saturate(ours, 15_000, rng))
            for _ in range(3)
        ]
        (echo_rate, echo_cpu), (rate, cpu) = np.median(pairs, axis=0)
        waits = {"after 45,000 decisions": await latencies(ours, rate / 2, 15, rng)}
    print(f"Echo:    {echo_rate:6,.0f} a second, {1e6 * echo_cpu:4.0f} us of CPU each")
    print(f"Service: {rate:6,.0f} a second, {1e6 * cpu:4.0f} us of CPU each")
    print(
        f"Ratio:   {rate / echo_rate:.2f} by the clock, {echo_cpu / cpu:.2f} by CPU (target 0.33)"
    )
    # A new model refits most often, and an old one takes longest over each refit.
    with service(*LEARNING_UNDER_LOAD) as ours:
        waits["from an empty store"] = await latencies(ours, rate / 2, 15, rng)
    for when, each in waits.items():
        median, high, most = np.percentile(each, [50, 99, 100])
        print(
            f"At {rate / 2:,.0f} a second, {when}: median {median:.1f} ms, 99th percentile "
            f"{high:.1f} ms (target 25), longest {most:.0f} ms"
        )


async def memory(options):
    rng, step = np.random.default_rng(options.first_seed), options.decisions // 10
    with service(*LEARNING_UNDER_LOAD) as ours:
        print(f"{0:9,} decisions: {ours.megabytes():4.0f} MB")
        for done in range(step, options.decisions + 1, step):
            _, cpu = await saturate(ours, step, rng)
            line = (
                f"{done:9,} decisions: {ours.megabytes():4.0f} MB, {1e6 * cpu:.0f} us of CPU each"
            )
            print(line, flush=True)


async def play(server, simulation):
    """The simulation's regret through the service. A day's rewards are sent when the day ends."""
    columns = {name: values.tolist() for name, values in simulation.attributes.items()}
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    await for_each(server, [records], lambda line, body: line.call("POST", "/v1/tasks", body))
    return sum([await play_day(server, batch) for batch in simulation.batches])


async def play_day(server, batch):
    tasks, actions, answers = batch.tasks.tolist(), batch.actions.tolist(), {}

    async def decide(connection, row):
        body = {"task": tasks[row], "actions": actions}
        answer = await connection.call("POST", "/v1/decisions", body)
        answers[row, actions.index(answer["action"])] = answer["id"]

    async def reward(connection, cell):
        body = {"reward": float(batch.rewards[cell])}
        await connection.call("PUT", f"/v1/decisions/{answers[cell]}/reward", body)

    await for_each(server, range(len(tasks)), decide)
    await for_each(server, answers, reward)
    await until_learned(server)
    return batch.means.max(axis=1).sum() - sum(batch.means[cell] for cell in answers)


async def offers(options):
    regrets = []
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        library = named_problems.offers(seed).play(kl.Decider(seed=seed))
        with service() as ours:
            regrets.append((await play(ours, named_problems.offers(seed)), library))
        print(f"Seed {seed}: service {regrets[-1][0]:.0f}, library {library:.0f}", flush=True)
    print(f"Regret over the library's: {intervals.ratio(*np.transpose(regrets))} (target 1.10)")


def main():
    sections = {"speed": speed, "memory": memory, "offers": offers}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("section", nargs="?", default="speed", choices=[*sections, "echo"])
    parser.add_argument("--decisions", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    if options.section == "echo":
        echo()
    else:
        uvloop.run(sections[options.section](options))


if __name__ == "__main__":
    main()
