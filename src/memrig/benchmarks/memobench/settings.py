from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from memrig.benchmarks.memobench.ids import ClipId, Split
from memrig.benchmarks.settings import GENERATED, EvaluationSettings, ProtocolName
from memrig.documents import LocalPath, Reference, Several, Strict

if TYPE_CHECKING:
    from memrig.benchmarks.base import Benchmark

Metric = Literal["psnr", "ssim", "vqa"]
_PUBLISHED_ONLY = ("synthetic_folder", "real_folder", "metadata_folder", "questions_folder")


def _clip_id(written: Any) -> str:
    """YAML reads 007 as the number 7."""
    clip = ClipId.parse(str(written))
    if clip is None:
        raise ValueError(f"'{written}' is not a clip id such as Barnyard_001 or 007.")
    return str(clip)


class GeneratedSet(Strict):
    clips: int = Field(8, ge=1, le=10_000)
    frames: int = Field(48, ge=8, le=1000)
    width: int = Field(320, ge=64, le=1920)
    height: int = Field(180, ge=36, le=1080)


class Settings(EvaluationSettings):
    subject = "video"
    version = 1
    scorer_version = 1

    protocols: Several[ProtocolName] = ("reference",)
    metrics: Several[Metric] | None = None

    dataset: Reference = GENERATED
    generated: GeneratedSet = GeneratedSet()
    splits: Several[Split] | None = None
    clips: Several[Annotated[str, BeforeValidator(_clip_id)]] | None = None
    synthetic_folder: LocalPath | None = None
    real_folder: LocalPath | None = None
    metadata_folder: LocalPath | None = None
    questions_folder: LocalPath | None = None

    judge: str | None = None
    judge_frames: int = Field(16, ge=1, le=1024)
    judge_max_side: int | None = Field(None, ge=16)
    judge_max_tokens: int = Field(4096, ge=1)
    folder_fps: float | None = Field(None, ge=0.01, le=1000)

    @field_validator("protocols")
    @classmethod
    def _only_reference(cls, protocols: tuple[ProtocolName, ...]) -> tuple[ProtocolName, ...]:
        if "controlled" in protocols:
            raise ValueError("MemoBench has no `controlled` protocol. Use `reference`.")
        return protocols

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if "vqa" in self.chosen_metrics and self.judge is None:
            raise ValueError("the metric `vqa` needs a `judge`: name one of the systems.")
        if self.dataset != GENERATED and self.generated != GeneratedSet():
            raise ValueError("the key `generated` applies only to `dataset: generated`.")
        for key in _PUBLISHED_ONLY:
            if self.dataset == GENERATED and getattr(self, key):
                raise ValueError(f"the key `{key}` needs a `dataset` other than `generated`.")
        return self

    @property
    def chosen_metrics(self) -> tuple[Metric, ...]:
        return self.metrics or (("psnr", "ssim", "vqa") if self.judge else ("psnr", "ssim"))

    @property
    def judge_name(self) -> str | None:
        """A judge with nothing to answer is never fetched or loaded."""
        return self.judge if "vqa" in self.chosen_metrics else None

    def benchmark(self) -> Benchmark:
        from memrig.benchmarks.memobench.benchmark import MemoBench

        return MemoBench(self)
