"""The formats that frames are written in. No writer keeps a frame that it has written."""

from collections.abc import Callable, Iterable
from pathlib import Path

import av
from PIL import GifImagePlugin, Image, PngImagePlugin

from pnbody_render.targets import SIGNATURE

Writer = Callable[[Path, Iterable[Image.Image], int], None]

# BT.709 is what players assume of HD, and aq-mode 3 spends bits on dark gradients, where bands would show.
X264 = {
    "crf": "21",
    "preset": "veryfast",
    "x264-params": "aq-mode=3:colorprim=bt709:transfer=bt709:colormatrix=bt709",
}


def mp4(path: Path, frames: Iterable[Image.Image], fps: int) -> None:
    """H.264 in yuv420p with its index in front, which every browser and slide program plays."""
    with av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "+faststart"}) as movie:
        movie.metadata["comment"] = SIGNATURE
        stream = movie.add_stream("libx264", rate=fps, options=X264)
        codec = stream.codec_context
        codec.pix_fmt, codec.thread_type = "yuv420p", "FRAME"
        for number, image in enumerate(frames):
            if number == 0:
                codec.width, codec.height = image.size
            frame = av.VideoFrame.from_image(image).reformat(format="yuv420p", dst_colorspace="ITU709")
            movie.mux(stream.encode(frame))
        movie.mux(stream.encode())


def gif(path: Path, frames: Iterable[Image.Image], fps: int) -> None:
    """Frame by frame, because Pillow's own `save` would hold them all."""
    with path.open("wb") as file:
        for number, image in enumerate(frames):
            indexed = image.quantize()
            if number == 0:
                file.writelines(GifImagePlugin.getheader(indexed, info={"loop": 0, "comment": SIGNATURE})[0])
            hundredths = round(100 * (number + 1) / fps) - round(100 * number / fps)  # a GIF's unit of time
            file.writelines(
                GifImagePlugin.getdata(indexed, duration=10 * hundredths, include_color_table=True)
            )
        file.write(b";")


def numbered(folder: Path, frames: Iterable[Image.Image], fps: int) -> None:
    for number, image in enumerate(frames):
        _save(image, folder / f"frame_{number:05}.png", compression=1)


def still(path: Path, frames: Iterable[Image.Image], fps: int) -> None:
    (image,) = frames
    _save(image, path, compression=6)


def _save(image: Image.Image, path: Path, compression: int) -> None:
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", SIGNATURE)
    image.save(path, "PNG", pnginfo=notes, compress_level=compression)


WRITERS: dict[str, Writer] = {".mp4": mp4, ".gif": gif, ".png": still, "": numbered}
