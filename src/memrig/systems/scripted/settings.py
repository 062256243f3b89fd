from typing import Any, Literal

from pydantic import JsonValue, PrivateAttr

from memrig.exchange import ChatPlayer, Player
from memrig.systems.base import ChatSystem, Launch, SystemSettings, VideoSystem


class Settings(SystemSettings):
    reads_cues = True

    player: str
    options: dict[str, JsonValue] = {}  # noqa: RUF012 - pydantic copies defaults

    _player: Player = PrivateAttr()

    def cast(self, player: Player) -> None:
        """Takes the player that `player` and `options` describe, which a benchmark may define."""
        self._player = player

    @property
    def subject(self) -> Literal["chat", "video"]:
        return "chat" if isinstance(self._player, ChatPlayer) else "video"

    @property
    def identity(self) -> dict[str, Any]:
        return {**super().identity, "options": self._player.model_dump(mode="json")}

    def open(self, launch: Launch) -> ChatSystem | VideoSystem:
        from memrig.systems.scripted.system import ScriptedChat, ScriptedVideos

        if isinstance(self._player, ChatPlayer):
            return ScriptedChat(self._player)
        return ScriptedVideos(self._player, launch.folder)
