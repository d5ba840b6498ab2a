"""Prometheus metrics: this process's requests, and the store's counts."""

import time
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kinlearn.service.service import Service
from kinlearn.service.store.database import UnavailableError

_COUNTERS = {
    "decisions": "Decisions made, by all processes.",
    "learned": "Decisions learned.",
    "expired": "Decisions that closed with no reward.",
    "late": "Decisions for which a reward came after the window.",
}
_GAUGES = {
    "pending": "Decisions that are not closed yet.",
    "mean_reward": "The mean reward of the model's decisions.",
    "model_version": "The number of changes that this process's model has taken.",
    "learner": "1 if this process does the learning.",
}


class Metrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.request_seconds = Histogram(
            "kinlearn_request_seconds",
            "The time that this process took to answer.",
            ["route", "status"],
            buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
            registry=self.registry,
        )

    def collect(self) -> Iterator[Metric]:
        healthy = self._service.loop.is_healthy
        yield GaugeMetricFamily("kinlearn_healthy", "1 if /healthz answers 200.", healthy)
        try:
            status = self._service.status()
        except UnavailableError:  # the other metrics matter most just then
            return
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"kinlearn_{name}", meaning, getattr(status, name))
        for name, meaning in _GAUGES.items():
            if (value := getattr(status, name)) is not None:
                yield GaugeMetricFamily(f"kinlearn_{name}", meaning, value)
        if status.gain:
            gain = GaugeMetricFamily("kinlearn_gain", "The gain over control.", labels=["part"])
            for part, value in status.gain:
                gain.add_metric([part], value)
            yield gain


class Timing:
    """ASGI middleware. Requests are labelled by their route's pattern, which holds no names."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._seconds = app, cache(metrics.request_seconds.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = scope.get("pattern") or getattr(scope.get("route"), "path_format", "")
                self._seconds(route, message["status"]).observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, timed)
