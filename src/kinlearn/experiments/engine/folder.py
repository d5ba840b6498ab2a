"""The results folder: `experiment.json` lists the runs, and `runs/KEY.json` holds each one."""

import json
from pathlib import Path
from typing import Any

from kinlearn.inputs import InputError
from kinlearn.storage.atomic import FilePath, atomic_write

FORMAT = 1
MANIFEST = "experiment.json"


class Folder:
    def __init__(self, path: FilePath) -> None:
        self.path = Path(path)

    def create(self) -> None:
        """Make the folder, or check that it is ours to continue."""
        if self.path.is_file():
            raise InputError(f"{self.path} is a file; name a folder for the results")
        if (self.path / MANIFEST).exists():
            self.read_manifest()
        (self.path / "runs").mkdir(parents=True, exist_ok=True)

    def read_manifest(self) -> dict[str, Any]:
        file = self.path / MANIFEST
        if not file.is_file():
            raise InputError(f"{self.path} holds no {MANIFEST}; name the folder that a run wrote")
        manifest = _read(file)
        if manifest is None or not {"format", "kinlearn", "studies"} <= manifest.keys():
            raise InputError(f"{file} is damaged or not kinlearn's; move it, or use another folder")
        if manifest["format"] != FORMAT:
            raise InputError(
                f"{file} has format {manifest['format']}, but this release reads {FORMAT}; "
                "upgrade kinlearn"
            )
        return manifest

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        _write(self.path / MANIFEST, manifest)

    def read_run(self, key: str) -> dict[str, Any] | None:
        """The run's record, or None if it is missing or damaged and must be played again."""
        record = _read(self.path / "runs" / f"{key}.json")
        return record if record and record.get("key") == key else None

    def write_run(self, record: dict[str, Any]) -> None:
        _write(self.path / "runs" / f"{record['key']}.json", record)


def _read(file: Path) -> dict[str, Any] | None:
    try:
        content = json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return content if isinstance(content, dict) else None


def _write(file: Path, content: dict[str, Any]) -> None:
    with atomic_write(file) as draft:
        draft.write(json.dumps({"format": FORMAT, **content}, allow_nan=False).encode() + b"\n")
