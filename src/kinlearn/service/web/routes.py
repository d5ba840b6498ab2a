"""The routes."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Body, FastAPI, Path, Query, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.types import ASGIApp

import kinlearn
from kinlearn.service import messages
from kinlearn.service.service import Service
from kinlearn.service.store.journal import Change, Kind
from kinlearn.service.web import page
from kinlearn.service.web.guard import Guard
from kinlearn.service.web.metrics import Metrics, Timing
from kinlearn.service.web.refusals import FAILURES, MEANINGS, refusal
from kinlearn.service.web.shortcut import Shortcut, as_response

NameInPath = Annotated[messages.TextName, Path()]
_RECORDS = Body(min_length=1, max_length=messages.MAX_RECORDS)


def create_app(service: Service) -> ASGIApp:
    app = FastAPI(
        title="kinlearn",
        summary="Decisions among named actions, which learn from their rewards.",
        version=kinlearn.__version__,
        docs_url=None,  # these two pages load their scripts from other sites
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=messages.MAX_BODY_BYTES,
        responses={
            status: {"description": meaning, "model": messages.Problem}
            for status, meaning in MEANINGS.items()
        },
        generate_unique_id_function=lambda route: route.name,
    )
    metrics = Metrics(service)
    _add_decision_routes(app, service)
    _add_model_routes(app, service)
    _add_watching_routes(app, service, metrics)
    for failure in FAILURES:
        app.add_exception_handler(failure, _refuse)
    if service.settings.token:
        description = app.openapi()
        description["components"]["securitySchemes"] = {
            "token": {"type": "http", "scheme": "bearer"}
        }
        description["security"] = [{"token": []}]
        description["paths"]["/healthz"]["get"]["security"] = []
    return Timing(Guard(Shortcut(app, service), service.settings), metrics)


def _add_decision_routes(app: FastAPI, service: Service) -> None:
    @app.post("/v1/decisions", response_model=messages.Answer)
    async def decide(request: messages.DecisionRequest) -> Response:
        """Choose an action. The decision is stored before the answer is sent."""
        return as_response(await service.decide(request))

    @app.put("/v1/decisions/{id:path}/reward", response_model=messages.Receipt)
    async def reward(id: NameInPath, request: messages.RewardRequest) -> Response:
        """Set a decision's reward. Sending it again is harmless."""
        return as_response(await service.reward(id, request))


def _add_model_routes(app: FastAPI, service: Service) -> None:
    def describe(kind: Kind, records: Sequence[BaseModel]) -> messages.Described:
        service.replica.change(Change(kind, [record.model_dump() for record in records]))
        return messages.Described(described=len(records))

    @app.post("/v1/predictions")
    def predict(question: messages.Question) -> messages.Predictions:
        """Each action's expected reward, with a 95% interval. Nothing is stored."""
        return service.predict(question)

    @app.post("/v1/tasks")
    def describe_tasks(
        records: Annotated[list[messages.TaskRecord], _RECORDS],
    ) -> messages.Described:
        """Set attributes of tasks."""
        return describe("describe_tasks", records)

    @app.post("/v1/actions")
    def describe_actions(
        records: Annotated[list[messages.ActionRecord], _RECORDS],
    ) -> messages.Described:
        """Set attributes of actions. This revives a retired one."""
        return describe("describe_actions", records)

    @app.delete("/v1/actions/{action:path}")
    def retire(action: NameInPath) -> messages.Retired:
        """Never choose this action again, even if it is offered. What it taught is kept."""
        service.replica.change(Change("retire", [action]))
        return messages.Retired(retired=action)

    @app.delete("/v1/tasks/{task:path}")
    def erase(task: NameInPath) -> messages.Erased:
        """Delete a task, with its decisions and attributes, from the store and the model."""
        return messages.Erased(erased=task, decisions=service.erase(task))


def _add_watching_routes(app: FastAPI, service: Service, metrics: Metrics) -> None:
    @app.get("/v1/status")
    def status() -> messages.Status:
        """Counts, mean rewards and the gain over the control."""
        return service.status()

    unhealthy: dict[int | str, Any] = {503: {"description": "Unhealthy.", "model": messages.Health}}

    @app.get("/healthz", response_model=messages.Health, responses=unhealthy)
    async def health() -> Response:
        """200 while this process reaches the store and keeps up with it. It needs no token."""
        healthy = service.loop.is_healthy
        return JSONResponse({"healthy": healthy}, 200 if healthy else 503)

    @app.get("/metrics", **_gives("text/plain"))
    def prometheus() -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", **_gives("text/html"))
    def overview(
        request: Request,
        period: page.Period = "all",
        task: Annotated[
            str, Query(max_length=messages.MAX_NAME_LENGTH, pattern=messages.PRINTABLE)
        ] = "",
    ) -> Response:
        """The page."""
        return page.respond(service, str(request.base_url), period, task)


def _gives(media_type: str) -> dict[str, Any]:
    """Describes a route's answer. A response class would claim that type for its refusals too."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


async def _refuse(_: Request, failure: Exception) -> Response:
    return refusal(failure)
