"""Finds each clip in a folder of outputs."""

from functools import cache
from pathlib import Path

from memrig.errors import MemrigError
from memrig.exchange import VideoOrder
from memrig.media.video import is_frame_folder
from memrig.systems.base import VideoSystem


class VideoFolder(VideoSystem):
    def __init__(self, root: Path) -> None:
        self._root = root
        self._entries = cache(_entries_by_folded_name)

    def deliver(self, order: VideoOrder) -> Path:
        try:
            for place in order.places:
                path = self._find(place)
                if path and (path.is_file() or is_frame_folder(path)):
                    return path
        except OSError as error:
            raise MemrigError(
                f"{error.filename} cannot be read ({error.strerror}).", "Check its permissions."
            ) from error
        raise MemrigError(
            f"{self._root} has no video for clip {order.clip_id}.",
            f"Put it at {order.places[0]}, or its frames in {order.save_as}.",
        )

    def _find(self, place: str) -> Path | None:
        """Ignores letter case, as the disks that many outputs come from do."""
        path: Path | None = self._root
        for name in place.split("/"):
            if path is None or not path.is_dir():
                return None
            exact = path / name
            path = exact if exact.exists() else self._entries(path).get(name.casefold())
        return path


def _entries_by_folded_name(folder: Path) -> dict[str, Path]:
    return {entry.name.casefold(): entry for entry in sorted(folder.iterdir())}
