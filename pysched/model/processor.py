"""The base class of processor models."""

import copyreg
from collections.abc import Iterable
from importlib import import_module
from typing import Any, ClassVar

from pysched.errors import Location, ModelError, caller, suggestion
from pysched.isa import Format, InstructionSet, Op, RegisterFile, SchedWrite
from pysched.model.checks import check_predicates, layers_of
from pysched.model.entries import (
    MAX_CYCLES,
    Entry,
    Feature,
    ProcResource,
    WriteRes,
    out_of_order,
    whole_number,
)
from pysched.model.faults import ClassBody, Faults
from pysched.model.interlocks import InOrderWriteback
from pysched.model.resolve import Model, ProcessorFacts, resolve

# Each machine-wide setting, with its default and limits. The defaults are LLVM's.
SETTINGS = {
    "issue_width": (1, 1, 64),
    "micro_op_buffer_size": (0, 0, MAX_CYCLES),
    "load_latency": (4, 0, MAX_CYCLES),
    "mispredict_penalty": (10, 0, MAX_CYCLES),
    "delay_slots": (0, 0, 1),
}


class _Body(ClassBody):
    """A class body that keeps every entry, so that using a name twice loses none."""

    def __setitem__(self, key: str, value: Any) -> None:
        if isinstance(value, Entry):
            self.setdefault("_entries", []).append(value)
        super().__setitem__(key, value)


class _Table(type):
    @classmethod
    def __prepare__(cls, name: str, bases: tuple[type, ...], /, **keywords: Any) -> _Body:
        return _Body()


# How a class travels depends on how it was loaded, which only the layer above knows.
copyreg.pickle(_Table, lambda cls: import_module("pysched.tables.pickling").reduce_processor(cls))


class Processor(ProcessorFacts, metaclass=_Table):
    """Subclass this, with `isa=` and any of `SETTINGS` as class keywords, and entries in the body.

    With `complete_model=False`, a write with no timing takes one cycle, or `load_latency` for a
    load. With `abstract=True`, the class is only a base for others, and is not checked.
    `features`, such as `"+a,-b"`, changes which are on by default.
    A model for a `Dag` needs no `isa`.
    """

    settings: ClassVar = {key: spec[0] for key, spec in SETTINGS.items()}
    switches: ClassVar[str] = ""
    origin: ClassVar[tuple[Any, tuple[Any, ...]]]  # if it was loaded: a call that loads it again
    with_operations: ClassVar[type["Processor"]]  # if it has no `isa`: with a row for each write

    @Feature("in-order-writeback")
    class LikeLlvmMca:
        """Count cycles as llvm-mca does: results are written in program order."""

    @InOrderWriteback(feature="in-order-writeback")
    class WritebackOrder: ...

    def __init_subclass__(
        cls,
        *,
        isa: InstructionSet | None = None,
        name: str = "",
        complete_model: bool | None = None,
        abstract: bool = False,
        features: str = "",
        **settings: int,
    ) -> None:
        cls.location = caller()
        cls.name = name or cls.__name__
        if isa is not None:
            cls.isa = isa
        faults = Faults()
        if not isinstance(complete_model, bool | None):
            faults.add(
                f"complete_model must be True or False, not {complete_model!r}", cls.location
            )
        if complete_model is not None:
            cls.complete_model = bool(complete_model)
        cls.settings = dict(cls.settings)
        for key, value in settings.items():
            with faults.caught(lambda _: cls.location):
                cls.settings[key] = _checked(key, value, cls.location)
        cls.switches = f"{cls.switches},{features}".strip(",")
        if not abstract and not hasattr(cls, "isa") and (writes := _timed_writes(cls)):
            with faults.caught(lambda place: place or cls.location):
                bare = _bare_instruction_set(writes)
                cls.with_operations = type(cls.name, (cls,), {"__doc__": cls.__doc__}, isa=bare)
        elif not abstract:
            with faults.caught(lambda place: place or cls.location):
                cls.model()
            if isinstance(isa := isa or getattr(cls, "isa", None), InstructionSet):
                check_predicates(isa, layers_of(cls), faults)
        faults.report()

    @classmethod
    def _repr_html_(cls) -> str | None:
        from pysched.model.tables_text import to_html_tables

        try:
            shown = vars(cls).get("with_operations", cls)
            return None if cls is Processor else to_html_tables(shown.model())
        except ModelError:  # it is only a base for others
            return None

    @classmethod
    def model(cls, features: str = "") -> Model:
        """Return the table that holds under `features`, such as `"+a,-b"`."""
        if not isinstance(getattr(cls, "isa", None), InstructionSet):
            example = f"write `class {cls.__name__}(Processor, isa=...)`"
            raise ModelError(f"{cls.name} has no instruction set", cls.location, help=example)
        return resolve(cls, layers_of(cls), f"{cls.switches},{features}")


def subclass(
    base: type[Processor],
    entries: Iterable[object],
    location: Location,
    name: str,
    features: str,
    keywords: dict[str, Any],
) -> Model:
    """Return the table of a new subclass. A keyword whose value is an entry names that entry."""
    from copy import copy

    body, faults = [], Faults()
    for entry in entries:
        if not isinstance(entry, Entry):
            raise ModelError(f"expected an entry such as WriteRes(...), not {entry!r}", location)
        body.append(entry)
    for key in [key for key, value in keywords.items() if isinstance(value, Entry)]:
        body.append(copy(keywords.pop(key)))
        body[-1].name = key
    for entry in body:
        if isinstance(entry, ProcResource) and entry.name == ProcResource.__name__:
            faults.add("a unit needs a name", location, "write Name=ProcResource(...)")
    here = __file__
    with faults.caught(lambda place: place if place and place.file != here else location):
        names = {"_entries": body, "__doc__": base.__doc__}
        keywords |= {"name": name, "features": features, "abstract": True}
        processor: Any = type(base.__name__, (base,), names, **keywords)
        processor.location = location
        model: Model = processor.model()
        check_predicates(model.isa, layers_of(processor) if "isa" in keywords else [body], faults)
    faults.report()
    return model


def _timed_writes(processor: type) -> list[SchedWrite]:
    entries = [e for layer in layers_of(processor) for e in layer if isinstance(e, WriteRes)]
    return list({write: None for entry in entries for write in entry.writes})


def _bare_instruction_set(writes: list[SchedWrite]) -> InstructionSet:
    rows = [Op(f"op{n}", Format(""), "", write) for n, write in enumerate(writes)]
    return InstructionSet("none", bits=32, registers=[RegisterFile("r", ["r0"])], rows=rows)


def _checked(key: str, value: int, location: Location) -> int:
    if key not in SETTINGS:
        known = [*SETTINGS, "isa", "name", "complete_model", "abstract", "features"]
        raise ModelError(f"unknown setting {key}", location, help=suggestion(key, known))
    _, low, high = SETTINGS[key]
    whole_number(key, value, low, high, location)
    if key == "micro_op_buffer_size" and value > 1:
        raise out_of_order(key, value, location)
    return value
