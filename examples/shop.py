"""A chain of cafés that lets `kinlearn serve` pick the offer for each visitor.

    kinlearn serve --store shop.db --window 2s --default-reward 0 --control 0.2
    python examples/shop.py     # in a second terminal, and open http://127.0.0.1:8000

Visitors buy by tastes that the service is never told: they depend on the café's kind of place and
on the weather. The shop's own habit is to offer coffee, so it lists that first, as the control.
"""

import argparse
import json
import os
import random
import time
import uuid
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

CAFES = {f"{place} {n}": place for place in ("station", "campus", "beach") for n in (1, 2, 3, 4)}
# The chance of a sale, before the place and the weather have their say.
OFFERS = {"coffee": 0.12, "soup": 0.10, "ice cream": 0.08, "sandwich": 0.14, "muffin": 0.05}
LIFTS = {
    ("station", "coffee"): 2.0,
    ("campus", "sandwich"): 2.5,
    ("beach", "ice cream"): 2.5,
    ("rain", "soup"): 3.5,
    ("rain", "ice cream"): 0.3,
    ("sun", "ice cream"): 2.0,
}
REPORTS = 10
ATTEMPTS = 30


def chance_of_sale(cafe, weather, offer):
    return OFFERS[offer] * LIFTS.get((CAFES[cafe], offer), 1) * LIFTS.get((weather, offer), 1)


def call(url, method, body=None):
    """One request. Every call that the shop makes is safe to repeat, so it retries."""
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("KINLEARN_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    request = Request(url, body and json.dumps(body).encode(), headers, method=method)
    for attempt in range(ATTEMPTS):
        try:
            with urlopen(request, timeout=10) as response:
                return json.load(response)
        except HTTPError as error:
            if error.code == 409:  # a reward that missed its window
                return None
            if error.code not in (429, 503):
                raise SystemExit(f"{url}: {error.read().decode()}") from None
        except (URLError, ConnectionError, TimeoutError):
            pass
        if attempt == 0:
            print(f"Waiting for {url} ...")
        time.sleep(1)
    raise SystemExit("The service does not answer. The top of this file says how to start it.")


def visit(url, rng):
    """Serve one visitor. The chance of a sale with the offer made, with the habit, and at best."""
    cafe, weather = rng.choice(list(CAFES)), rng.choice(["rain", "sun"])
    request = {"task": cafe, "actions": list(OFFERS), "context": {"weather": weather}}
    decision = call(f"{url}/v1/decisions", "POST", request | {"id": uuid.uuid4().hex})
    chances = {offer: chance_of_sale(cafe, weather, offer) for offer in OFFERS}
    if rng.random() < chances[decision["action"]]:  # with no sale, the shop says nothing
        call(f"{url}/v1/decisions/{decision['id']}/reward", "PUT", {"reward": 1})
    return chances[decision["action"]], chances["coffee"], max(chances.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    parser.add_argument("--visitors", type=int, default=6000)
    parser.add_argument("--rate", type=float, default=150, help="visitors a second")
    options = parser.parse_args()
    url, rng = options.url.rstrip("/"), random.Random(0)

    call(f"{url}/v1/tasks", "POST", [{"task": c, "place": place} for c, place in CAFES.items()])
    print("The chance of a sale, which only this script knows:")
    print("visitors  offer made  always coffee  best possible")
    visitors, started = 0, time.monotonic()
    for _ in range(REPORTS):
        chances = []
        for _ in range(max(options.visitors // REPORTS, 1)):
            chances.append(visit(url, rng))
            visitors += 1
            time.sleep(max(started + visitors / options.rate - time.monotonic(), 0))
        made, habit, best = (sum(column) / len(chances) for column in zip(*chances, strict=True))
        print(f"{visitors:8,}  {made:10.1%}  {habit:13.1%}  {best:13.1%}", flush=True)

    if gain := call(f"{url}/v1/status", "GET")["gain"]:
        print(
            "The service measured a gain of {value:.3f} sales a visitor "
            "({low:.3f} to {high:.3f}).".format(**gain)
        )


if __name__ == "__main__":
    main()
