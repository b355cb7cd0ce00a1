"""One run, from the bytes of an executable to the fields of its profile."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from pysched.disassembler.elf_reader import read_executable
from pysched.errors import Location, PyschedError
from pysched.isa.emulation import Emulation
from pysched.profiling.emulator import BadAccess, Emulator, Streams
from pysched.profiling.interpreter import Interpreter
from pysched.profiling.tally import Places, Tally
from pysched.profiling.tracer import RunTracer
from pysched.tables.target import Target


def profile_program(
    target: Target,
    data: bytes,
    name: str,
    streams: Streams,
    limit: int,
    progress: Callable[[int, int], object] | None,
) -> dict[str, Any]:
    emulation = _emulation_of(target)
    image = read_executable(target, emulation.machine, data, name)
    machine = Emulator(target, emulation, image, streams)
    tracer = RunTracer(target, machine, Interpreter(machine), limit, progress)
    machine.execute(tracer.hook, tracer.address)
    if isinstance(tracer.failure, BadAccess):
        machine.fault = str(tracer.failure)
    elif tracer.failure:
        raise tracer.failure
    places = Places(target, image)
    if machine.exit_status is None or tracer.met_limit:
        raise _stopped(places, machine, tracer)
    identity = {"target": target.name, "program": name, "exit_status": machine.exit_status}
    return identity | Tally(places, tracer).fields()


def _emulation_of(target: Target) -> Emulation:
    isa = target.model.isa
    emulation = resolve_name(isa.emulation) if isinstance(isa.emulation, str) else isa.emulation
    if not isinstance(emulation, Emulation):
        advice = "give its InstructionSet an `emulation=`"
        raise PyschedError(f"programs for {isa.name} cannot be run", help=advice)
    return emulation


def _stopped(places: Places, machine: Emulator, tracer: RunTracer) -> PyschedError:
    cause, advice = machine.fault or "the processor halted", ""
    if tracer.met_limit:
        cause, advice = f"no exit after {tracer.instructions:,} instructions", "raise --limit"
    elif tracer.met_stranger:
        cause = f"an instruction that {places.target.name} does not have"
    if tracer.last_address is not None:
        place = places.place(tracer.last_address)
        cause += f", at {place.label} (`{place.text}`)"
    return PyschedError(f"the program stopped: {cause}", Location(places.image.name), help=advice)
