from pathlib import Path
from typing import Literal

from memrig.documents import LocalPath
from memrig.errors import MemrigError
from memrig.systems.base import Launch, SystemSettings, VideoSystem


class Settings(SystemSettings):
    ready_made = True

    path: LocalPath

    @property
    def subject(self) -> Literal["video"]:
        return "video"

    @property
    def local_paths(self) -> list[Path]:
        return [self.path]

    def check(self) -> None:
        if not self.path.is_dir():
            raise MemrigError(
                f"{self.path} is not a folder.", "Set `path` to the folder of generated videos."
            )

    def open(self, launch: Launch) -> VideoSystem:
        from memrig.systems.videos.system import VideoFolder

        return VideoFolder(self.path)
