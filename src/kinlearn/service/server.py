"""Starting and stopping the service."""

import gc
import logging
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import closing

import uvicorn
from starlette.types import ASGIApp

from kinlearn.inputs import InputError
from kinlearn.service.service import Service
from kinlearn.service.store.database import PATIENCE_SECONDS
from kinlearn.service.web.guard import BoundedProtocol
from kinlearn.service.web.routes import create_app

# Longer than load balancers keep an idle connection, so that they never reuse a closed one.
KEEP_ALIVE_SECONDS = 75
# Python's 5 ms would be paid each time that a request's thread waits for the learning loop's.
THREAD_SWITCH_SECONDS = 0.001


def reserve(host: str, port: int) -> socket.socket:
    """A socket that is bound but refuses connections, so that a taken port fails before work."""
    try:
        # A name such as localhost has an IPv4 address too, which is the one that all clients try.
        family, kind, protocol, _, address = min(
            socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        )
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot listen on {host} port {port} ({error}); choose another `host=` or `port=`"
        ) from None
    return listener


def serve(service: Service, listener: socket.socket, announce: Callable[[str], None]) -> None:
    """Answer requests until Ctrl-C or SIGTERM. `announce` is given the URL once it is open."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises it again when it has finished
        signal.signal(stop, lambda *_: sys.exit())
    with closing(service):
        app = create_app(service)
        service.status()  # its first call loads SciPy
        # A full collection would otherwise walk every object of numba and SciPy, for 100 ms.
        gc.collect()
        gc.freeze()
        service.loop.start()
        listener.listen()
        host, port = listener.getsockname()[:2]
        announce(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
        run(app, listener)


def run(app: ASGIApp, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app,
        http=BoundedProtocol,
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,  # URLs hold names, which erasing could not take out of a log
        proxy_headers=False,
        server_header=False,
        headers=[("X-Content-Type-Options", "nosniff"), ("Cache-Control", "no-store")],
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=2 * PATIENCE_SECONDS,
    )
    uvicorn.Server(config).run([listener])
