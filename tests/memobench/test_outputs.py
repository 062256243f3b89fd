import shutil

import pytest
from memobench.rig import settings, videos

from memrig.errors import MemrigError
from memrig.systems.base import Launch
from support.bench import assemble
from support.outside import shared
from support.videos import numbered_video


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    evaluation = settings(shared("oracle/memobench/data"), clips=["Toy_Yard_001", 7])
    items, locations = assemble(evaluation, tmp_path_factory.mktemp("orders"))
    return {item.condition: evaluation.benchmark().order(item, locations) for item in items}


def deliver(root, order):
    return videos(root).open(Launch(None, root)).deliver(order)


@pytest.mark.parametrize(
    ("split", "clip"),
    [
        ("synthetic", "Synthetic/Toy_Yard/Toy_Yard_001"),
        ("synthetic", "Synthetic/Toy_Yard_001"),
        ("real", "Real/007"),
        ("real", "Real/7"),
        ("real", "Real/real_007"),
        ("real", "real/REAL_7"),
    ],
)
def test_each_layout_is_found_in_order_of_preference(tmp_path, orders, split, clip):
    places = [
        tmp_path / f"{clip}{end}" for end in (".mp4", "/video.mp4", "/frames", "/samples-rgb", "")
    ]
    for place in reversed(places):
        numbered_video(place, 2)
    for place in places:
        assert deliver(tmp_path, orders[split]).samefile(place)
        place.unlink() if place.is_file() else shutil.rmtree(place)


def test_a_missing_clip_says_where_it_belongs(tmp_path, orders):
    (tmp_path / "Real/007/frames").mkdir(parents=True)
    with pytest.raises(MemrigError, match=r"no video for clip 007\.\n.*Real/007\.mp4.*007/frames"):
        deliver(tmp_path, orders["real"])
