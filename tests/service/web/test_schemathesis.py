import subprocess
import sys
from pathlib import Path

import pytest
from service.support import eventually


@pytest.mark.fuzz
def test_the_service_keeps_to_its_description(launch, file, tmp_path):
    server = launch(file, "--window", "2s", "--default-reward", "0", "--control", "0.2", token="t")
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"),
        *("--header", "Authorization: Bearer t", "--max-examples", "100", "--seed", "0"),
        # The schema cannot say that `top` is at most the number of actions, or that 17 is "17".
        # And erasing is idempotent, so a task that is gone can be erased again.
        *("--exclude-checks", "positive_data_acceptance,use_after_free"),
    ]
    assert subprocess.run(command, cwd=tmp_path, timeout=900).returncode == 0

    def status():
        return server.request("GET", "/v1/status", auth=("", "t")).json()

    eventually(lambda: status()["pending"] == 0)
    assert status()["learned"] > 0
    assert server.request("GET", "/healthz").status_code == 200
