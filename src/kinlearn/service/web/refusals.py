"""The status and the message that each kind of failure gets."""

from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.responses import JSONResponse

from kinlearn.inputs import InputError
from kinlearn.service.service import ConflictError, UnknownError
from kinlearn.service.store.database import UnavailableError

FAILURES = RequestValidationError, InputError, UnknownError, ConflictError, UnavailableError
MEANINGS = {
    400: "The body cannot be read.",
    401: "The token is missing or wrong.",
    403: "The request comes from another site's page.",
    404: "There is no such decision or route.",
    409: "The request contradicts what is stored.",
    413: "The body is too large.",
    415: "The body is not declared as JSON.",
    422: "A field is wrong; `detail` names it.",
    429: "The rate limit is reached.",
    503: "The store did not confirm the request. Send it again.",
}


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    """Every refusal has this form: a `messages.Problem`."""
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)


def refusal(failure: Exception) -> JSONResponse:
    """The answer to one of `FAILURES`."""
    match failure:
        case RequestValidationError():
            return problem(422, "; ".join(map(_explain, failure.errors()[:3])))
        case UnknownError():
            return problem(404, str(failure))
        case ConflictError():
            return problem(409, str(failure))
        case UnavailableError():  # its cause is in the log, and is not the caller's business
            return problem(503, MEANINGS[503], {"Retry-After": "1"})
    return problem(422, str(failure))


def _explain(error: dict[str, Any]) -> str:
    """One of pydantic's errors as "actions[2]: why", without echoing the input."""
    if error["type"] == "json_invalid":
        return f"body: it is not JSON, at character {error['loc'][1]}: {error['ctx']['error']}"
    where, *steps = (step for step in error["loc"] if step != "[key]")
    path = "".join(f"[{s}]" if isinstance(s, int) else f".{s[:60]}" for s in steps).lstrip(".")
    field = path if path[:1] not in ("", "[") else where + path
    return f"{field}: {error['msg'].removeprefix('Value error, ')}"
