"""Who may ask, and how much. It runs before any body is read, so refusals are quick."""

import base64
import binascii
import hmac
from functools import lru_cache
from time import monotonic
from urllib.parse import urlsplit

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from kinlearn.service.messages import MAX_BODY_BYTES
from kinlearn.service.settings import Settings, is_loopback
from kinlearn.service.web.refusals import problem

MAX_HEAD_BYTES = 2**20


class Guard:
    """ASGI middleware. `/healthz` is open to all, since it tells nothing and costs nothing."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._token = settings.token.encode(errors="surrogateescape")
        self._rate = settings.requests_a_second
        self._allowance, self._counted_at = float(self._rate), monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] != "http" or scope["path"] == "/healthz"
        refusal = None if is_open else self._refusal(scope["method"], dict(scope["headers"]))
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, method: str, headers: dict[bytes, bytes]) -> JSONResponse | None:
        host = headers.get(b"host", b"")
        if _is_from_another_site(headers, host):
            return problem(403, "Origin: another site's page may not use this service")
        if self._token:
            if not hmac.compare_digest(_token(headers.get(b"authorization", b"")), self._token):
                # Basic makes a browser ask for the token, as the password, to show the page.
                challenge = {"WWW-Authenticate": 'Basic realm="kinlearn", charset="UTF-8"'}
                return problem(401, "Authorization: send 'Bearer' and the token", challenge)
        elif not _names_this_machine(host):
            # Another site can point its own name at 127.0.0.1, and then passes for our origin.
            return problem(403, "Host: with no token, the service answers only as localhost")
        if self._rate and not self._take_turn():
            limit = f"the limit is {self._rate:,} requests a second"
            return problem(429, limit, {"Retry-After": "1"})
        length = int(headers.get(b"content-length", 0))
        if method in ("POST", "PUT") and (length or b"transfer-encoding" in headers):
            kind = headers.get(b"content-type", b"").partition(b";")[0]
            if kind.strip().lower() != b"application/json":
                return problem(415, "Content-Type: it must be application/json")
            if length > MAX_BODY_BYTES:
                return problem(413, f"body: the limit is {MAX_BODY_BYTES // 2**20} MiB")
        return None

    def _take_turn(self) -> bool:
        """A token bucket that holds one second's requests."""
        now = monotonic()
        allowance = min(self._allowance + (now - self._counted_at) * self._rate, self._rate)
        self._allowance, self._counted_at = allowance - (allowance >= 1), now
        return allowance >= 1


class BoundedProtocol(HttpToolsProtocol):
    """uvicorn's quick parser, which by itself would keep headers of any size in memory."""

    _bytes_since_progress = 0

    def data_received(self, data: bytes) -> None:
        self._bytes_since_progress += len(data)
        if self._bytes_since_progress > MAX_HEAD_BYTES:
            self.send_400_response(f"The URL and headers may take {MAX_HEAD_BYTES // 2**20} MiB.")
        else:
            super().data_received(data)

    def on_body(self, body: bytes) -> None:
        self._bytes_since_progress = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._bytes_since_progress = 0
        super().on_message_complete()


def _is_from_another_site(headers: dict[bytes, bytes], host: bytes) -> bool:
    """Browsers say where a request comes from, and a page cannot forge that."""
    origin = headers.get(b"origin")
    if origin is not None:
        return origin.partition(b"://")[2].lower() != host.lower()
    is_foreign = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
    return is_foreign and headers.get(b"sec-fetch-dest") != b"document"  # a link may be followed


@lru_cache(maxsize=8)
def _names_this_machine(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
    except ValueError:
        return False


def _token(authorization: bytes) -> bytes:
    scheme, _, secret = authorization.partition(b" ")
    if scheme.lower() != b"basic":
        return secret.strip() if scheme.lower() == b"bearer" else b""
    try:
        return base64.b64decode(secret).partition(b":")[2]
    except binascii.Error:
        return b""
