import gc
import os
import subprocess
import sys

import numpy as np

from memrig.worlds.episodes import episode_pair
from memrig.worlds.reappearance import reappearance_clip

SCRIPT = """
import hashlib, sys
from memrig.worlds.episodes import episode_pair
from memrig.worlds.reappearance import reappearance_clip

pair, clip = episode_pair(5), reappearance_clip(5, 8, (64, 36))
assert "pybullet" not in sys.modules
sha = hashlib.sha256(repr((pair, clip)).encode())
for frame in pair[0].frames(0.7, (64, 48)):
    sha.update(frame.tobytes())
for view in clip.views():
    sha.update(view.rgb.tobytes() + view.depth.tobytes() + view.mask.tobytes())
print(sha.hexdigest())
"""


def test_two_processes_render_the_same_bytes_and_print_nothing_else():
    first, second = (
        subprocess.run(
            [sys.executable, "-c", SCRIPT],
            env=os.environ
            | {"PYTHONHASHSEED": n, "OMP_NUM_THREADS": n, "OPENCV_FOR_THREADS_NUM": n},
            capture_output=True,
            text=True,
            check=True,
        )
        for n in "12"
    )
    assert first.stdout == second.stdout
    assert len(first.stdout.strip()) == 64
    assert first.stderr == ""


def test_frames_do_not_depend_on_order_or_on_other_clips_in_progress():
    episode, clip = episode_pair(2)[0], reappearance_clip(2, 8, (64, 36))
    times, frames = [0, 1.3, 2, 7.5], [0, 2, 4, 7]
    alone = zip(list(episode.views(times, (64, 48))), list(clip.views(frames)), strict=True)
    together = zip(episode.views(times[::-1], (64, 48)), clip.views(frames[::-1]), strict=True)
    for expected, actual in zip(alone, reversed(list(together)), strict=True):
        for a, b in zip(expected, actual, strict=True):
            for field in ("rgb", "depth", "mask"):
                assert np.array_equal(getattr(a, field), getattr(b, field))


def test_rendering_holds_on_to_no_memory():
    episode = episode_pair(2)[0]

    def blocks_after_rendering():
        assert len(list(episode.frames(1, (64, 48)))) == 8
        gc.collect()
        return sys.getallocatedblocks()

    warm = blocks_after_rendering()
    assert blocks_after_rendering() - warm < 1000  # a kept vertex is several blocks
