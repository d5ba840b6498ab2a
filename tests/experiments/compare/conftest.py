from log_fixtures import *  # noqa: F403
