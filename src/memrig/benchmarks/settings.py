"""What every evaluation in a config has. Settings modules load no heavy library."""

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import AfterValidator

from memrig.documents import Several, Strict
from memrig.names import check_name

if TYPE_CHECKING:
    from memrig.benchmarks.base import Benchmark

ProtocolName = Literal["reference", "controlled"]
GENERATED = "generated"


class EvaluationSettings(Strict):
    """A benchmark adds its own keys. One named `dataset` or `judge` is resolved for it."""

    subject: ClassVar[Literal["chat", "video"]] = "chat"
    # Raise `version` when items or requests change, and `scorer_version` when values or scores do.
    version: ClassVar[int]
    scorer_version: ClassVar[int]

    name: Annotated[str, AfterValidator(check_name)] | None = None
    systems: Several[str]
    protocols: Several[ProtocolName] = ("reference", "controlled")

    @abstractmethod
    def benchmark(self) -> Benchmark: ...

    @property
    def dataset_reference(self) -> str | None:
        """A folder or a manifest name; None where the benchmark makes its own data."""
        dataset = getattr(self, "dataset", GENERATED)
        return None if dataset == GENERATED else dataset

    @property
    def judge_name(self) -> str | None:
        return getattr(self, "judge", None)

    @property
    def local_paths(self) -> list[Path]:
        """The files and folders that keys name. A change in one assembles the items again."""
        return [value for _, value in self if isinstance(value, Path)]
