from fractions import Fraction

import av
import pytest


@pytest.fixture(scope="session")
def encode():
    return _encode


def _encode(path, frames, codec="libx264", options=None, *, ticks=None, muxer=None, **settings):
    """Writes a file as other tools do. `ticks` are frame times in 25ths of a second."""
    prepare = settings.pop("prepare", lambda stream: None)
    with av.open(str(path), "w", container_options=muxer) as container:
        stream = container.add_stream(codec, 25, options)
        stream.height, stream.width = frames[0].shape[:2]
        for name, value in {"pix_fmt": "yuv420p", "thread_count": 1, **settings}.items():
            setattr(stream.codec_context, name, value)
        prepare(stream)
        for tick, frame in zip(ticks or range(len(frames)), frames, strict=True):
            layout = "rgba" if frame.shape[2] == 4 else "rgb24"
            frame = av.VideoFrame.from_ndarray(frame, layout).reformat(
                format=stream.pix_fmt,
                dst_colorspace="ITU709" if settings.get("colorspace") == 1 else None,
                dst_color_range=settings.get("color_range"),
            )
            frame.pts, frame.time_base = tick, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path
