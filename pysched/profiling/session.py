"""One run, from the bytes of an executable to the fields of its profile."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from pysched.disassembler.elf_reader import read_executable
from pysched.disassembler.linked_names import read_linked_names
from pysched.errors import Location, PyschedError
from pysched.isa.emulation import Emulation
from pysched.profiling.emulator import BadAccess, Emulator, Streams
from pysched.profiling.interpreter import Interpreter
from pysched.profiling.locality import Locality, recorder_for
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
    with_locality: bool,
) -> dict[str, Any]:
    emulation = emulation_of(target)
    image = read_executable(target, emulation.machine, data, name)
    machine = Emulator(target, emulation, image, streams)
    tracer = RunTracer(target, machine, Interpreter(machine), limit, progress)
    objects = read_linked_names(data, name).objects if with_locality else []
    tracer.recorder = recorder_for(target, image, objects) if with_locality else None
    machine.execute(tracer.hook, tracer.address)
    if isinstance(tracer.failure, BadAccess):
        machine.fault = str(tracer.failure)
    elif tracer.failure:
        raise tracer.failure
    places = Places(target, image)
    if machine.exit_status is None or tracer.met_limit:
        raise _stopped(places, machine, tracer)
    identity = {"target": target.name, "program": name, "exit_status": machine.exit_status}
    locality = tracer.recorder and Locality.of(image, objects, tracer.recorder)
    return identity | Tally(places, tracer).fields() | {"locality": locality}


def emulation_of(target: Target) -> Emulation:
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
