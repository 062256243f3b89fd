"""One of a config's chat systems, used outside a run."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path

from memrig.asking import Asker, LazySystem
from memrig.assets.fetch import fetch
from memrig.benchmarks.base import Benchmark, Item
from memrig.config import Config
from memrig.episodes import Conductor, Playing, parcels
from memrig.errors import MemrigError, suggest
from memrig.files import cache_folder
from memrig.identity import content_sha256, digest
from memrig.inputs import Input, manifest_of
from memrig.journal import Journal
from memrig.media.frames import FrameReader
from memrig.stages.sitting import open_chat
from memrig.systems.base import Launch


class Standalone:
    """Needs nothing else that the config names, so its datasets may not exist yet."""

    def __init__(self, config: Config, name: str) -> None:
        if name not in config.systems:
            problem = f"{config.path} has no system '{name}'."
            raise MemrigError(problem, suggest(name, config.systems))
        self.name, self.settings, self._config = name, config.systems[name], config
        if self.settings.subject != "chat":
            raise MemrigError(
                f"{config.path}: '{name}' makes videos.", "Name a system that answers questions."
            )
        try:
            self.settings.check()
        except MemrigError as error:
            raise MemrigError(f"System '{name}': {error.cause}", error.next_step) from error

    @cached_property
    def weights(self) -> Path | None:
        """Fetched and verified, as for a run."""
        if self.settings.model_reference is None:
            return None
        model = Input("model", self.settings.model_reference)
        if model.folder is None:
            asset = model.pinned_in(manifest_of(self._config), self._config.path)
            return fetch(model.reference, asset)
        if not model.folder.is_dir():
            raise MemrigError(
                f"{self._config.path} names {model.folder}, which is not a folder.",
                "Correct the path.",
            )
        return model.folder

    def play(
        self, benchmark: Benchmark, items: Sequence[Item], locations: Mapping[str, Path], job: str
    ) -> list[Playing]:
        """Replies are journalled in the cache. Jobs of different names can run side by side."""
        settings, weights = self.settings, self.weights
        identity = digest(settings.identity, weights and content_sha256(weights))
        kept, writer = cache_folder() / "replies" / identity[:16], digest(job)[:16]
        system = LazySystem(lambda: open_chat(settings, Launch(weights, kept / writer)))
        with closing(system), Journal(kept, writer) as journal:
            asker = Asker(system, settings, identity, journal, FrameReader(locations))
            conductor = Conductor(benchmark, asker, settings.needs, self._config.settings.seed)
            return conductor.play(parcels(items, settings.needs.batch_size), self.name)
