"""What the judges share: their options, the choice of programs, and running the tool under test."""

import argparse
import json
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

from bench.corpus.toolchain import HERE, Failure, call


def command(text: str) -> str:
    if not shlex.split(text):
        raise ValueError(text)
    return text


def flags(text: str) -> str:
    return shlex.join(shlex.split(text))


def build(text: str) -> str:
    if text.split("-")[0] not in ("gcc", "clang"):
        raise argparse.ArgumentTypeError("a build starts with gcc or clang")
    return text


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it is at least 1")
    return int(text)


def program_options(description: str) -> argparse.ArgumentParser:
    """Return a parser with the options that choose the programs."""
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("programs", nargs="*", type=Path, help="C files (default: bench/corpus/programs/*.c)")
    add("--held-out", action="store_true", help="take bench/corpus/held_out/*.c as the default")
    return parser


def build_options(description: str) -> argparse.ArgumentParser:
    """Return a parser that also has the options for compiling and reporting."""
    parser = program_options(description)
    add = parser.add_argument
    add("--build", type=build, action="append", help="such as gcc-O2, gcc-O0 or clang-Os-g")
    add("--cflags", type=flags, default="", help="more C flags, as in --cflags=-fno-inline")
    add("--jobs", type=positive, default=os.cpu_count(), help="programs to work on at once")
    add("--each", action="store_true", help="print a row for each program")
    add("--json", type=Path, help="also write the figures to this file")
    return parser


def tool_options(description: str) -> argparse.ArgumentParser:
    """Return a parser that also has the options for the tool under test."""
    parser = build_options(description)
    add = parser.add_argument
    add(
        "--tool",
        type=command,
        help="a command with {target}, {features}, {input} and {output}; no shell",
    )
    add("--object", action="store_true", help="the tool writes an object file")
    add("--timeout", type=float, default=60, help="seconds for one run of a tool")
    add("--keep", type=Path, help="keep inputs, outputs and executables here")
    return parser


def sources(target: str, args: argparse.Namespace) -> list[Path]:
    """Return the chosen programs that suit `target`. Only one target has floating point."""
    folder = HERE / ("held_out" if args.held_out else "programs")
    programs = args.programs or sorted(folder.glob("*.c"))
    if len({program.stem for program in programs}) < len(programs):
        raise Failure("two programs have the same file name")
    return [p for p in programs if target == "rocket-rv64" or "float_" not in p.stem]


def run_tool(tool: str, timeout: float, output: Path, **values: object) -> None:
    """Run `tool`, with `output` and each of `values` in place of its name in braces."""
    words = shlex.split(tool)
    for name, value in {**values, "output": output}.items():
        words = [word.replace(f"{{{name}}}", str(value)) for word in words]
    output.unlink(missing_ok=True)  # --keep may hold an earlier run's
    call("", *words, timeout=timeout)
    if not output.is_file() or not output.stat().st_size:
        raise Failure(f"{shlex.join(words)}\nwrote nothing to {{output}}")


def rewrite(target: str, text: Path, args: argparse.Namespace, features: str = "") -> Path:
    """Return what --tool makes of the assembly file `text`."""
    output = text.with_name(f"{text.stem}-tool.{'o' if args.object else 's'}")
    run_tool(args.tool, args.timeout, output, target=target, input=text, features=features)
    return output


def conclude(results: dict, failures: int, args: argparse.Namespace) -> int:
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))
    print(f"{failures} failed")
    return 1 if failures else 0


def start(main: Callable[[], int]) -> None:
    try:
        sys.exit(main())
    except (Failure, OSError, ValueError) as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")
