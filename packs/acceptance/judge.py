"""A judge is an independent parser that says whether an input is in its format."""

import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

TIME_LIMIT_SEC = 5


@dataclass(frozen=True)
class Judge:
    parser: str
    accepts: Callable[[bytes], bool]
    debian: tuple[str, ...] = ()
    """The Debian packages that `accepts` needs."""


def exits_cleanly(argv: list[str], data: bytes) -> bool:
    """Whether the program exits with 0 in time, given `data` on stdin or in the file that replaces "@@".

    It runs in an empty folder, so whatever it writes there is thrown away. A missing program raises.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        path.write_bytes(data)
        reads_file = any("@@" in argument for argument in argv)
        try:
            finished = subprocess.run(
                [argument.replace("@@", str(path)) for argument in argv],
                input=b"" if reads_file else data,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=folder,
                timeout=TIME_LIMIT_SEC,
            )
        except subprocess.TimeoutExpired:
            return False
        return finished.returncode == 0
