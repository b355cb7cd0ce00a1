"""Schedule a corpus program with a profile of its training input. It is a --tool for the judges:

python bench/quality/trained.py --target vexriscv --abi {input} -o {output}
"""

import argparse
import json
import sys
from hashlib import sha256
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import pysched

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from bench.corpus import judging, toolchain
from bench.rtl.measure import CORES

COMPILED_FOR = {**CORES, "rocket-litex": "rocket-rv64"}


def training_text(target: str, build: str, text: Path, flags: str) -> Path:
    """A program that is not of the corpus has no other input, and trains on its own."""
    for source in toolchain.HERE.glob(f"*/{text.stem}.c"):
        return toolchain.assembly(target, build, source, f"{flags} -DTRAINING")
    return text


def profile_of(model: str, build: str, text: Path) -> dict:
    """Link and run `text`. The same bytes are run only once."""
    with TemporaryDirectory() as folder:
        elf = toolchain.link(COMPILED_FOR.get(model, model), build, text, Path(folder, "training"))
        record = toolchain.CACHE / "profiles" / model / sha256(elf.read_bytes()).hexdigest()
        if not record.exists():
            code = pysched.run(elf, model).to_json()["code"]
            toolchain.remember(record, json.dumps({"code": code}))
    return json.loads(record.read_text())


def falsified(profile: dict, seed: int) -> dict:
    random = Random(seed)
    for entry in profile["code"]:
        counts = [0, 1, 30, 10**4, 10**6]
        entry["runs"] = random.choice(counts)
        entry["branches"] = [random.choices(counts, k=2) for _ in entry["branches"]]
    return profile


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("input", type=Path, help="a judge's {input}: its folder is named after the build")
    add("-o", dest="output", type=Path, required=True)
    add("--target", required=True)
    add("-O", dest="level", type=int, default=3)
    add("--abi", action="store_true")
    add("--verify", action="store_true")
    add("--cflags", type=judging.flags, default="", help="those that the judge was given")
    add("--again", action="store_true", help="train anew on the scheduled program")
    add("--wrong", type=int, metavar="SEED", help="put random counts in the profile")
    args = parser.parse_args()
    build, target = args.input.parent.name, COMPILED_FOR.get(args.target, args.target)
    options = {"target": args.target, "level": args.level, "abi": args.abi}
    training = training_text(target, build, args.input, args.cflags)
    profile = profile_of(args.target, build, training)
    if args.again:
        args.output.write_bytes(pysched.schedule(training, profile=profile, **options).data)
        profile = profile_of(args.target, build, args.output)
    if args.wrong is not None:
        profile = falsified(profile, args.wrong)
    result = pysched.schedule(args.input, profile=profile, verify=args.verify, **options)
    args.output.write_bytes(result.data)
    return 0


if __name__ == "__main__":
    judging.start(main)
