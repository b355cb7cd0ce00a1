"""What the drop-in `as` does with a file: schedule it or not, and assemble it or hand it on.

A build that works with GNU as must work with this. So a refusal is a warning wherever there is
another way to an object file, unless somebody asked for that very file to be scheduled.
"""

import os
import sys
from collections.abc import Iterable

from pysched.api.assemble import Translation
from pysched.cli.common import read_input, read_sole_input, write_output
from pysched.cli.target_cache import cached_target
from pysched.errors import AssemblyError, Diagnostic, Location, ModelError, PyschedError
from pysched.flow.build import build_graph
from pysched.flow.findings import hazard_findings, slot_findings
from pysched.flow.promises import pragma_comments
from pysched.hints import TYPE_CHECKING
from pysched.program.program import Program
from pysched.tables.formats import object_format

if TYPE_CHECKING:
    from pysched.cli.gnu_as import Request


class DropIn:
    def __init__(self, request: "Request") -> None:
        self.request = request
        self.options = options = dict(request.options)  # what is left in them is the scheduler's
        self.target = cached_target(options.pop("target"), options.pop("features", ""))
        self.level = options.pop("level", 2)
        options.setdefault("prove", True)
        # Code may rely on being repaired, and only scheduling does that.
        self.is_asked = options.pop("hand_written", False) or options.get("repair", False)
        self.assembler, self.log = options.pop("assembler", ""), options.pop("log", "")
        self.source: bytes | None = None  # until it is read
        self.name = ""
        self.included: list[str] = []
        self.remarks: list[Diagnostic] = []  # warnings that GNU as would not give
        self.is_scheduled = False

    def run(self) -> None:
        request = self.request
        try:
            object_format(self.target, request.flags)
        except ModelError:
            raise
        except PyschedError as refusal:  # with such a flag, the text may mean anything
            return self._hand_on(refusal)
        self._read()
        assert self.source is not None
        job = Translation(
            self.target, self.source, self.name, request.flags, request.include_paths,
            request.symbols,
        )  # fmt: skip
        text = self._schedule(job)
        if request.output_flags:
            return self._hand_on(
                PyschedError(f"cannot honour {request.output_flags[0]}"), job, text
            )
        try:
            elf = job.build(text)
            data = bytes(elf)
        except AssemblyError as refusal:
            return self._hand_on(refusal, job, text)
        self._warn(self.remarks + elf.unit.remarks + elf.unit.warnings)
        if elf.unit.warnings and request.warnings == "fatal-warnings":
            raise PyschedError("--fatal-warnings makes the assembler's warnings errors")
        if request.dependency_file:
            self._list_dependencies([*self.included, *elf.unit.embedded])
        write_output(request.output, data)
        return self._record("scheduled" if self.is_scheduled else "only assembled")

    def _read(self) -> None:
        output = self.request.output
        paths = self.request.inputs or ["-"]
        read = read_sole_input if len(paths) == 1 else read_input
        texts, names = zip(*map(read, paths), strict=True)
        if os.path.isfile(output) and os.path.realpath(output) in map(os.path.realpath, names):
            raise PyschedError(f"{output} is both an input and the output")
        self.source, self.name = b"\n".join(texts), "+".join(names)

    def _schedule(self, job: Translation) -> bytes:
        """Return the text to assemble."""
        if not (self.level or self.request.dependency_file):
            return job.text
        try:
            program = job.program()
        except AssemblyError as refusal:
            self.remarks = [_as_warning(refusal, "so the file is not scheduled")]
            return job.text
        self.included = program.files[1:]
        if not self.level:
            return job.text
        is_asked = self.is_asked or any(
            "schedule" in words.split() for _, words in pragma_comments(program)
        )
        if is_asked or program.is_compiler_output:
            if fixed := self._fixed_registers():
                self.options["reserve"] = " ".join([self.options.get("reserve", ""), *fixed])
            try:
                text, self.remarks = job.schedule(self.level, **self.options)
                self.is_scheduled = True
                return text
            except AssemblyError as refusal:
                if is_asked:
                    raise
                self.remarks = [_as_warning(refusal, "so the file is only assembled")]
        self.remarks += _faults(program)
        return job.text

    def _fixed_registers(self) -> list[str]:
        """Return those that GCC was told to take out of the calling convention."""
        prefixes = ("-ffixed-", "-fcall-saved-", "-fcall-used-")
        words = os.environ.get("COLLECT_GCC_OPTIONS", "").replace("'", " ").split()
        names = [w.removeprefix(each) for w in words for each in prefixes if w.startswith(each)]
        catalog = self.target.catalog
        # GCC also takes a register's number, and has registers that we never rename.
        spellings = [catalog.unit_names[int(name)] if name.isdecimal() and int(name) < 64 else name
                     for name in names]  # fmt: skip
        return [name for name in spellings if name in catalog.units or f"${name}" in catalog.units]

    def _hand_on(
        self, refusal: PyschedError, job: Translation | None = None, text: bytes = b""
    ) -> None:
        """GNU as gets the file as it was written first, so that it judges the user's own lines."""
        from pysched.cli.other_assembler import find_assembler, run_assembler

        request, format = self.request, object_format(self.target)
        _, message, place, notes, hint = self._placed(refusal.diagnostic)
        program = find_assembler(self.assembler, format.assemblers)
        if program is None:
            advice = "there is no GNU as to hand the file on to; `--assembler=PROGRAM` names one"
            raise PyschedError(message, place, notes, "\nhelp: ".join(filter(None, (hint, advice))))
        line = [program, *format.unsaid_flags(request.flags), *request.gnu_words]
        line += ["-o", request.output]
        rules = ["--MD", request.dependency_file] * bool(request.dependency_file)
        # A pipe cannot be read again.
        is_on_disk = request.inputs and all(map(os.path.isfile, request.inputs))
        if job is None or (is_on_disk and job.text == self.source):
            done = run_assembler([*line, *rules, *request.inputs], None)
        else:
            done = run_assembler([*line, *rules], job.text)
        listing = done.stdout
        if job and text != job.text and not done.returncode:
            again = run_assembler([*line, "--no-warn"], text)
            if again.returncode:
                self.is_scheduled = False
                self.remarks = [Diagnostic("warning", f"{program} refuses the scheduled file")]
                self._warn(self.remarks)
                return self._hand_on(refusal, job, job.text)
            listing = again.stdout
        sys.stdout.buffer.write(listing)
        sys.stderr.buffer.write(done.stderr)
        sys.stderr.flush()
        if done.returncode:
            # Our own complaint is an error only if it is about a line that is really wrong.
            if place is None or os.fsencode(f":{place.line}: Error") in done.stderr:
                raise PyschedError(message, place, notes, hint)
            reason = ((place, f"it was handed on because of this: {message}"),)
            raise PyschedError(f"{program} refuses the file", None, reason)
        if job is None or not request.output_flags:  # a listing is no surprise
            self.remarks.insert(0, _as_warning(refusal, f"so the file is handed on to {program}"))
        self._warn(self.remarks)
        return self._record("scheduled and handed on" if self.is_scheduled else "handed on")

    def _warn(self, warnings: Iterable[Diagnostic]) -> None:
        shown = set()
        for warning in warnings if self.request.warnings != "no-warn" else ():
            if (warning.location, warning.message) not in shown:
                shown.add((warning.location, warning.message))
                print(self._placed(warning), file=sys.stderr)

    def _placed(self, diagnostic: Diagnostic) -> Diagnostic:
        notes = tuple((self._origin(place), text) for place, text in diagnostic.notes)
        place = diagnostic.location and self._origin(diagnostic.location)
        return diagnostic._replace(location=place, notes=notes)

    def _origin(self, place: Location) -> Location:
        """Follow the preprocessor's markers, since the compiler deletes the file that we read."""
        if place.file != self.name or self.source is None:
            return place
        import re

        earlier = self.source.split(b"\n", place.line)[: max(place.line - 1, 0)]
        for distance, line in enumerate(reversed(earlier)):
            if marker := re.match(rb' ?# (\d{1,9}) "(.*)"', line):
                origin = Location(os.fsdecode(marker[2]), int(marker[1]) + distance, place.column)
                return origin if origin.file else place
        return place

    def _list_dependencies(self, paths: list[str]) -> None:
        def escaped(path: str) -> str:
            return "".join("\\" * (each in " \t#") + each for each in path).replace("$", "$$")

        needs = dict.fromkeys(filter(os.path.isfile, [*self.request.inputs, *paths]))
        rule = " ".join([escaped(self.request.output) + ":", *map(escaped, needs)])
        write_output(self.request.dependency_file, os.fsencode(rule + "\n"))

    def _record(self, outcome: str) -> None:
        if self.log:
            with open(self.log, "ab") as log:  # one write, since a build may run many of us
                log.write(os.fsencode(f"{outcome}\t{os.path.abspath(self.request.output)}\n"))


def _as_warning(refusal: PyschedError, outcome: str) -> Diagnostic:
    hint = "" if refusal.diagnostic.help.endswith("?") else refusal.diagnostic.help  # a guess
    return refusal.diagnostic._replace(
        severity="warning", help=f"{hint}\nhelp: {outcome}" if hint else outcome
    )


def _faults(program: Program) -> list[Diagnostic]:
    """Return the hazards that assembling leaves in the file. The assembler tells of macros."""
    try:
        graph = build_graph(program)
    except AssemblyError:
        return []
    findings = hazard_findings(graph, in_reorder_mode=False) + slot_findings(graph)
    return [each.diagnostic("warning") for each in findings if each.kind != "macro in slot"]
