#!/usr/bin/python3
"""Print, as a Markdown table, how much of each pack a real parser of its format accepts.

Fails if a pack has no judge or a judge rejects a fragment.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import binary
import languages
import text
from judge import Judge

PACKS = Path(__file__).resolve().parent.parent
JUDGES: dict[str, Judge] = languages.JUDGES | text.JUDGES | binary.JUDGES


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packs", nargs="*", metavar="PACK", help="a pack's name or file (default: all)")
    parser.add_argument("--fpctl", type=Path, default=PACKS.parent / "target/release/fpctl")
    parser.add_argument("--count", type=int, default=300, help="samples to draw from each pack (default: 300)")
    parser.add_argument("--seed", type=int, default=1, help="seed of the samples (default: 1)")
    parser.add_argument("--rejected", type=Path, metavar="DIR", help="keep rejected inputs in this folder")
    parser.add_argument("--install", action="store_true", help="apt-get install the judges and exit; needs root")
    return parser.parse_args()


def pack_files(names: list[str]) -> list[Path]:
    files = [Path(name) if name.endswith(".json") else PACKS / f"{name}.json" for name in names]
    files = files or sorted(PACKS.glob("*.json"))
    for file in files:
        if not file.is_file():
            sys.exit(f"no such pack: {file}")
        if file.stem not in JUDGES:
            sys.exit(f"pack {file.stem} has no judge: add one to languages.py, text.py or binary.py")
    return files


def install_judges(packs: list[Path]) -> None:
    packages = sorted({package for pack in packs for package in JUDGES[pack.stem].debian})
    subprocess.run(["apt-get", "install", "--yes", "--no-install-recommends", *packages], check=True)


def draw_samples(pack: Path, what: str, options: argparse.Namespace) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        command = [options.fpctl, "recipe", "sample", pack, "--what", what, "-o", folder]
        command += ["--count", str(options.count), "--seed", str(options.seed)]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        samples = {file.name: file.read_bytes() for file in sorted(Path(folder).iterdir())}
    if not samples:
        sys.exit(f"pack {pack.stem} gave no samples for --what {what}")
    return samples


def count_accepted(pack: Path, what: str, options: argparse.Namespace) -> tuple[int, int]:
    """How many samples the pack's judge accepts, and out of how many."""
    samples = draw_samples(pack, what, options)
    rejected = [name for name, data in samples.items() if not JUDGES[pack.stem].accepts(data)]
    if options.rejected:
        options.rejected.mkdir(parents=True, exist_ok=True)
        for name in rejected:
            (options.rejected / f"{pack.stem}-{what}-{name}").write_bytes(samples[name])
    return len(samples) - len(rejected), len(samples)


def share(accepted: int, total: int) -> str:
    # Rounded down, so that 100 % means all.
    return f"{100 * accepted // total} % of {total}"


def print_table(packs: list[Path], options: argparse.Namespace) -> None:
    print("| Pack | Parser | Fragments accepted | Samples accepted |\n|---|---|---|---|")
    faulty = []
    for pack in packs:
        accepted, total = count_accepted(pack, "fragments", options)
        if accepted < total:
            faulty.append(pack.stem)
        what = "mutated" if "layout" in json.loads(pack.read_bytes()) else "generated"
        samples = share(*count_accepted(pack, what, options))
        parser = JUDGES[pack.stem].parser
        print(f"| {pack.stem} | {parser} | {share(accepted, total)} | {samples} {what} |", flush=True)
    if faulty:
        sys.exit(f"fragments were rejected in {', '.join(faulty)}; --rejected DIR keeps them")


def main() -> None:
    options = parse_arguments()
    packs = pack_files(options.packs)
    try:
        if options.install:
            install_judges(packs)
        elif options.fpctl.is_file():
            options.fpctl = options.fpctl.resolve()
            print_table(packs, options)
        else:
            sys.exit(f"no fpctl at {options.fpctl}: run `cargo build --release`, or give --fpctl")
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.cmd[0]} failed with status {error.returncode}")


if __name__ == "__main__":
    main()
