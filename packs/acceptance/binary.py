"""Real decoders that judge the packs of binary formats."""

import io
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

from judge import TIME_LIMIT_SEC, Judge, exits_cleanly

# Mutated headers can ask for gigabytes; no sample needs more than this.
MAX_PIXELS = 1 << 22

# Not --enable-all: WABT's draft of typed function references refuses valid uses of `ref.func`.
WASM_FEATURES = [
    f"--enable-{feature}"
    for feature in ("exceptions", "threads", "tail-call", "memory64", "multi-memory", "extended-const", "gc")
]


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


def runs_silently(argv: list[str], data: bytes) -> bool:
    """Runs a tool on the file `in`, in a scratch folder. A message is a refusal: some tools exit with 0 anyway."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").write_bytes(data)
        try:
            result = subprocess.run(argv, cwd=folder, capture_output=True, timeout=TIME_LIMIT_SEC)
        except subprocess.TimeoutExpired:
            return False
        return result.returncode == 0 and not result.stderr


def accepts_jpeg(data: bytes) -> bool:
    # libjpeg-turbo 2 lacks the 12-bit, lossless and hierarchical processes.
    return exits_cleanly(["djpeg"], data) or runs_silently(["jpeg", "in", "out"], data)


def accepts_sound(data: bytes) -> bool:
    return runs_silently(["sndfile-convert", "-pcm16", "in", "out.au"], data)


def accepts_bmp(data: bytes) -> bool:
    # Pillow knows only the common channel masks.
    return raises_nothing(lambda image: decode_frames(image, "BMP"))(data) or exits_cleanly(["bmptopnm"], data)


def decode_midi(data: bytes) -> None:
    import mido

    mido.MidiFile(file=io.BytesIO(data))


def accepts_zip(data: bytes) -> bool:
    # libarchive lacks Deflate64; UnZip lacks AES, LZMA, xz and Zstandard.
    readers = (["bsdtar", "--passphrase", "password", "-xOf", "@@"], ["unzip", "-P", "password", "-t", "@@"])
    return any(exits_cleanly(argv, data) for argv in readers)


def accepts_elf(data: bytes) -> bool:
    return runs_silently(["readelf", "--all", "--debug-dump", "--debug-dump=no-follow-links", "in"], data)


def decode_cbor(data: bytes) -> None:
    import cbor2

    cbor2.loads(data)


def decode_msgpack(data: bytes) -> None:
    import msgpack

    msgpack.unpackb(data, strict_map_key=False)


def decode_dns(data: bytes) -> None:
    import dns.message

    dns.message.from_wire(data)


def accepts_mp4(data: bytes) -> bool:
    # Demuxing only: the samples are placeholders, since the pack is about the container.
    return exits_cleanly(["ffprobe", "-f", "mp4", "-nofind_stream_info", "-show_packets", "@@"], data)


LIBSNDFILE = Judge("libsndfile", accepts_sound, ("sndfile-programs",))

JUDGES: dict[str, Judge] = {
    "png": Judge("libpng", command("pngtopam"), ("netpbm",)),
    "jpeg": Judge("libjpeg-turbo or libjpeg", accepts_jpeg, ("libjpeg-turbo-progs", "libjpeg-tools")),
    "gif": Judge("Pillow", raises_nothing(lambda data: decode_frames(data, "GIF")), ("python3-pil",)),
    "wav": LIBSNDFILE,
    "tiff": Judge("libtiff", command("tiffinfo", "-D", "@@"), ("libtiff-tools",)),
    "bmp": Judge("Pillow or Netpbm", accepts_bmp, ("python3-pil", "netpbm")),
    "aiff": LIBSNDFILE,
    "midi": Judge("mido", raises_nothing(decode_midi), ("python3-mido",)),
    "gzip": Judge("GNU gzip", command("gzip", "--test"), ("gzip",)),
    "tar": Judge("libarchive", command("bsdtar", "-xOf", "@@"), ("libarchive-tools",)),
    "zip": Judge("libarchive or UnZip", accepts_zip, ("libarchive-tools", "unzip")),
    "elf": Judge("readelf", accepts_elf, ("binutils",)),
    "wasm": Judge("WABT", command("wasm-validate", *WASM_FEATURES, "@@"), ("wabt",)),
    "der": Judge("OpenSSL", command("openssl", "asn1parse", "-inform", "DER"), ("openssl",)),
    "cbor": Judge("cbor2", raises_nothing(decode_cbor), ("python3-cbor2",)),
    "msgpack": Judge("msgpack", raises_nothing(decode_msgpack), ("python3-msgpack",)),
    "pcap": Judge("tcpdump", command("tcpdump", "-nvv", "-r", "-"), ("tcpdump",)),
    # Any edit moves a PDF's offsets, and readers are expected to repair them.
    "pdf": Judge("qpdf, repairs allowed", command("qpdf", "--check", "--warning-exit-0", "@@"), ("qpdf",)),
    "webp": Judge("libwebp", raises_nothing(lambda data: decode_frames(data, "WEBP")), ("python3-pil",)),
    "flac": Judge("libFLAC", command("flac", "--test", "@@"), ("flac",)),
    "mp4": Judge("FFmpeg's demuxer", accepts_mp4, ("ffmpeg",)),
    "dns": Judge("dnspython", raises_nothing(decode_dns), ("python3-dnspython",)),
}
