"""A short way round FastAPI for the two requests that carry the traffic.

Its routing and dependency solving cost more than a decision does. A well-formed request that
arrives in one piece is handed straight to the service; any other takes the ordinary route.
"""

import re
from collections.abc import Awaitable
from contextlib import suppress

from pydantic import ValidationError
from pydantic_core import to_json
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kinlearn.service.messages import (
    MAX_BODY_BYTES,
    MAX_NAME_LENGTH,
    DecisionRequest,
    RewardRequest,
)
from kinlearn.service.service import Service
from kinlearn.service.web.refusals import FAILURES, refusal

_DECIDE, _REWARD = "/v1/decisions", "/v1/decisions/{id}/reward"
_REWARD_PATH = re.compile(_REWARD.format(id=f"([ -~]{{1,{MAX_NAME_LENGTH}}})"))


class Shortcut:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") not in ("POST", "PUT"):
            return await self._app(scope, receive, send)
        unread = [await receive()]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        work = self._work(scope, unread[0])
        if work is None:
            return await self._app(scope, receive_again, send)
        try:
            response = as_response(await work)
        except FAILURES as failure:
            response = refusal(failure)
        return await response(scope, receive, send)

    def _work(self, scope: Scope, message: Message) -> Awaitable[object] | None:
        method, path, body = scope["method"], scope["path"], message.get("body", b"")
        if message.get("more_body") or len(body) > MAX_BODY_BYTES:
            return None
        with suppress(ValidationError):
            if method == "POST" and path == _DECIDE:
                scope["pattern"] = _DECIDE
                return self._service.decide(DecisionRequest.model_validate_json(body))
            if method == "PUT" and (match := _REWARD_PATH.fullmatch(path)):
                scope["pattern"] = _REWARD
                return self._service.reward(match[1], RewardRequest.model_validate_json(body))
        return None


def as_response(answer: object) -> Response:
    return Response(to_json(answer), media_type="application/json")
