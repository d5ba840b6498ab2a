"""What the person who runs the service chooses."""

import ipaddress
import re
from dataclasses import dataclass, field

from kinlearn.inputs import MAX_MAGNITUDE, InputError, number

# Requests a second that a process takes from the network, unless it is told otherwise.
NETWORK_RATE_LIMIT = 10_000

UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = re.compile(r"\s*(\d{1,9}(?:\.\d*)?|\.\d+)\s*([smhd])\s*")


@dataclass(frozen=True)
class Settings:
    """Durations are in seconds. Each decision keeps the settings under which it was made."""

    window: float = 86400.0
    default_reward: float | None = None
    control: float = 0.0
    keep: float | None = None
    host: str = "127.0.0.1"
    token: str = field(default="", repr=False)
    rate_limit: int | None = None

    def __post_init__(self) -> None:
        if self.window <= 0:
            raise InputError("`window=` must be longer than 0s")
        if self.default_reward is not None:
            number("`default_reward=`", self.default_reward, -MAX_MAGNITUDE, MAX_MAGNITUDE)
        number("`control=`", self.control, 0, 1)
        if not self.token and not is_loopback(self.host):
            raise InputError(
                f"other machines can reach {self.host or 'that address'}, so it needs a token: "
                "set KINLEARN_TOKEN to a long random secret"
            )

    @property
    def requests_a_second(self) -> int:
        """The rate limit in force, or 0 for none."""
        if self.rate_limit is not None:
            return self.rate_limit
        return 0 if is_loopback(self.host) else NETWORK_RATE_LIMIT


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def duration(name: str, text: str) -> float:
    """The seconds in text such as "90s" or "1.5d"."""
    match = _DURATION.fullmatch(text)
    if not match:
        raise InputError(f"`{name}=` takes a number and s, m, h or d, such as 30m; not {text!r}")
    return float(match[1]) * UNIT_SECONDS[match[2]]


def duration_text(seconds: float) -> str:
    """The inverse of `duration`, in the largest unit that fits."""
    unit = next((unit for unit in "dhm" if seconds % UNIT_SECONDS[unit] == 0), "s")
    return f"{seconds / UNIT_SECONDS[unit]:g}{unit}"
