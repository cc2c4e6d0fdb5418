"""Real decoders that judge the packs of binary formats."""

import io
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import Callable

from judge import Judge, exits_cleanly

# Mutated headers can ask for gigabytes; no sample needs more than this.
MAX_PIXELS = 1 << 22


def command(*argv: str) -> Callable[[bytes], bool]:
    return lambda data: exits_cleanly(list(argv), data)


def raises_nothing(decode: Callable[[bytes], object]) -> Callable[[bytes], bool]:
    def accepts(data: bytes) -> bool:
        try:
            decode(data)
        except ImportError:
            raise
        except Exception:  # These decoders refuse input with many unrelated exception types.
            return False
        return True

    return accepts


def decode_frames(data: bytes, image_format: str) -> None:
    from PIL import Image, ImageSequence

    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for frame in ImageSequence.Iterator(Image.open(io.BytesIO(data), formats=[image_format])):
            frame.load()


def converts_silently(argv: list[str], data: bytes) -> bool:
    """Runs a tool that reads the file `in` and writes another, for tools whose exit status hides errors."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").write_bytes(data)
        try:
            result = subprocess.run(argv, cwd=folder, capture_output=True, timeout=5)
        except subprocess.TimeoutExpired:
            return False
        return result.returncode == 0 and not result.stderr and Path(folder, argv[-1]).exists()


def accepts_jpeg(data: bytes) -> bool:
    # libjpeg-turbo 2 lacks the 12-bit, lossless and hierarchical processes.
    return exits_cleanly(["djpeg"], data) or converts_silently(["jpeg", "in", "out"], data)


def accepts_sound(data: bytes) -> bool:
    return converts_silently(["sndfile-convert", "-pcm16", "in", "out.au"], data)


LIBSNDFILE = Judge("libsndfile", accepts_sound, ("sndfile-programs",))

JUDGES: dict[str, Judge] = {
    "png": Judge("libpng", command("pngtopam"), ("netpbm",)),
    "jpeg": Judge("libjpeg-turbo or libjpeg", accepts_jpeg, ("libjpeg-turbo-progs", "libjpeg-tools")),
    "gif": Judge("Pillow", raises_nothing(lambda data: decode_frames(data, "GIF")), ("python3-pil",)),
    "wav": LIBSNDFILE,
}
