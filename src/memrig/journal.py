"""An append-only record of finished work, so that a killed job resumes where it stopped.

A journal is a folder of JSON Lines files. Each job appends to its own and reads them all, so
work survives a change in the number of shards.
"""

import fcntl
import json
import logging
import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from memrig.errors import MemrigError

FORMAT = 1

_log = logging.getLogger(__name__)


class Journal:
    def __init__(self, folder: Path, writer: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{writer}.jsonl"
        self._file = path.open("ab")
        self._lock = threading.Lock()
        self._entries: dict[str, Any] = {}
        try:
            self._claim(path)
            for other in sorted(folder.glob("*.jsonl")):
                whole_bytes = self._read(other)
                if other == path:
                    self._file.truncate(whole_bytes)  # a kill may have torn the last line
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock, self._file:
            os.fsync(self._file.fileno())

    def get(self, key: str) -> Any:
        """The entry's JSON value, or None."""
        return self._entries.get(key)

    def add(self, entries: Mapping[str, Any]) -> None:
        """Entries added together share a line, so all of them survive a kill or none does."""
        if not entries:
            return
        line = json.dumps({"format": FORMAT, "entries": entries}, allow_nan=False) + "\n"
        with self._lock:
            self._file.write(line.encode())
            self._file.flush()
            self._entries.update(json.loads(line)["entries"])

    def _claim(self, path: Path) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            _log.warning("A job from an earlier run is still writing %s. Waiting for it.", path)
            fcntl.flock(self._file, fcntl.LOCK_EX)

    def _read(self, path: Path) -> int:
        """Loads a file, and returns the length of its whole lines."""
        length = 0
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    break
                length += len(line)
                try:
                    record = json.loads(line)
                    if record["format"] > FORMAT:
                        raise MemrigError(
                            f"{path} was written by a newer memrig.", "Upgrade memrig."
                        )
                    self._entries.update(record["entries"])
                except (ValueError, KeyError, TypeError):
                    _log.warning("%s, line %d is damaged. Its work is done again.", path, number)
        return length
