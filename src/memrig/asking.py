"""Gets replies: from the journal where it has them, and otherwise from the system."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from typing import Any, cast

from memrig.exchange import Footage, Message, Picture, Prompt, Reply, Request
from memrig.identity import digest
from memrig.journal import Journal
from memrig.media.frames import FrameReader
from memrig.media.timeline import Showing
from memrig.media.video import VideoError
from memrig.systems.base import ChatSystem, SystemSettings


@dataclass(frozen=True)
class Question:
    request: Request
    place: tuple[str, int, int]  # item, repeat and turn
    seed: int
    episode: int


@dataclass(frozen=True)
class Shown:
    """A stimulus and the frames that were taken from it, as JSON."""

    identity: str
    frames: list[dict[str, Any]]


@dataclass(frozen=True)
class Answer:
    reply: Reply
    shown: tuple[Shown, ...] = ()
    runtime: dict[str, str] | None = None


class LazySystem:
    """Opens its system at first use, so a job that the journal can answer loads no model."""

    def __init__(self, open_system: Callable[[], ChatSystem]) -> None:
        self._open = open_system
        self._lock = threading.Lock()
        self._system: ChatSystem | None = None
        self._failure: Exception | None = None

    def get(self) -> ChatSystem:
        with self._lock:
            if self._failure:
                raise self._failure
            if self._system is None:
                try:
                    self._system = self._open()
                except Exception as failure:
                    self._failure = failure
                    raise
            return self._system

    def close(self) -> None:
        if self._system:
            self._system.close()


@dataclass(frozen=True)
class Asker:
    system: LazySystem
    settings: SystemSettings
    identity: str  # of everything about the system that can change a reply
    journal: Journal
    reader: FrameReader

    def ask(self, questions: Sequence[Question]) -> list[Answer]:
        keys = [self._key(question) for question in questions]
        failures: dict[str, Reply] = {}
        if any(self.journal.get(key) is None for key in keys):
            failures = self._ask_system(dict(zip(keys, questions, strict=True)))
        return [
            self._recall(key, question) or Answer(failures[key])
            for key, question in zip(keys, questions, strict=True)
        ]

    def _key(self, question: Question) -> str:
        request = question.request
        conversation = "".join([message.identity for message in request.messages])
        cue = request.cue if self.settings.reads_cues else None
        asked = (conversation, astuple(request.sampling), request.weigh, cue)
        return digest(self.identity, question.place, question.seed, asked)

    def _recall(self, key: str, question: Question) -> Answer | None:
        entry = self.journal.get(key)
        if entry is None:
            return None
        stimuli = [video.identity for m in question.request.messages for video in m.videos]
        shown = tuple(Shown(stimulus, self.journal.get(stimulus) or []) for stimulus in stimuli)
        return Answer(Reply(**entry["reply"]), shown, entry["runtime"])

    def _ask_system(self, questions: dict[str, Question]) -> dict[str, Reply]:
        """Asks the whole batch, whose make-up can change a reply. Returns the failures."""
        failures, prompts = {}, {}
        for key, question in questions.items():
            try:
                prompts[key] = self._prompt(question)
            except VideoError as error:
                failures[key] = Reply("", "error", error=error.cause)
        if all(self.journal.get(key) for key in prompts):
            return failures
        system = self.system.get()
        entries = {}
        for key, reply in zip(prompts, system.respond(list(prompts.values())), strict=True):
            if reply.finish == "error":
                failures[key] = reply
            elif self.journal.get(key) is None:
                entries[key] = {"reply": asdict(reply), "runtime": system.runtime()}
        self.journal.add(entries)
        return failures

    def _prompt(self, question: Question) -> Prompt:
        request = question.request
        limit = getattr(self.settings, "max_tokens", None) or request.sampling.max_tokens
        return Prompt(
            messages=tuple(map(self._decoded, request.messages)),
            expects=request.expects,
            sampling=replace(request.sampling, max_tokens=limit),
            seed=question.seed,
            episode=question.episode,
            weigh=request.weigh,
            cue=request.cue if self.settings.reads_cues else {},
        )

    def _decoded(self, message: Message[Showing]) -> Message[Footage]:
        if not message.videos:
            return cast("Message[Footage]", message)
        parts = [p if isinstance(p, str) else self._footage(p) for p in message.parts]
        return Message(message.role, tuple(parts))

    def _footage(self, showing: Showing) -> Footage:
        frames, identity = self.reader.read(showing), showing.identity
        if self.journal.get(identity) is None:
            record = [
                {"position": position, "time": frame.time, "pixels_sha256": frame.sha256}
                | asdict(origin)
                for position, frame in enumerate(frames)
                for origin in frame.origins
            ]
            self.journal.add({identity: record})
        captions = showing.captions or [""] * len(frames)
        pictures = [
            Picture(frame.pixels, frame.time, caption, frame.sha256)
            for frame, caption in zip(frames, captions, strict=True)
        ]
        return Footage(tuple(pictures), identity)
