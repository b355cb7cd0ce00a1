"""The base class of processor models."""

from typing import ClassVar

from pysched.errors import Location, ModelError, caller, suggestion
from pysched.isa import InstructionSet
from pysched.model.entries import MAX_CYCLES, Entry, out_of_order, whole_number
from pysched.model.resolve import Model, resolve

# Each machine-wide setting, with its default and limits. The defaults are LLVM's.
SETTINGS = {
    "issue_width": (1, 1, 64),
    "micro_op_buffer_size": (0, 0, MAX_CYCLES),
    "load_latency": (4, 0, MAX_CYCLES),
    "mispredict_penalty": (10, 0, MAX_CYCLES),
    "delay_slots": (0, 0, 1),
}


class Processor:
    """Subclass this, with `isa=` and any of `SETTINGS` as class keywords, and entries in the body.

    With `complete_model=False`, a write with no timing takes one cycle, or `load_latency` for a
    load. With `abstract=True`, the class is only a base for others, and is not checked.
    """

    name: ClassVar[str]
    isa: ClassVar[InstructionSet]
    location: ClassVar[Location]
    complete_model: ClassVar[bool] = True
    settings: ClassVar[dict[str, int]] = {key: spec[0] for key, spec in SETTINGS.items()}

    def __init_subclass__(
        cls,
        *,
        isa: InstructionSet | None = None,
        name: str = "",
        complete_model: bool | None = None,
        abstract: bool = False,
        **settings: int,
    ) -> None:
        cls.location = caller()
        cls.name = name or cls.__name__
        if isa is not None:
            cls.isa = isa
        if complete_model is not None:
            cls.complete_model = complete_model
        cls.settings = {**cls.settings, **_checked(settings, cls.location)}
        if not abstract:
            cls.model()

    @classmethod
    def model(cls, features: str = "") -> Model:
        """Return the table that holds under `features`, such as `"+a,-b"`."""
        if not isinstance(getattr(cls, "isa", None), InstructionSet):
            example = f"write `class {cls.__name__}(Processor, isa=...)`"
            raise ModelError(f"{cls.name} has no instruction set", cls.location, help=example)
        layers = [
            {key: value for key, value in vars(base).items() if isinstance(value, Entry)}
            for base in reversed(cls.__mro__)
        ]
        return resolve(cls, layers, features)


def _checked(settings: dict[str, int], location: Location) -> dict[str, int]:
    for key, value in settings.items():
        if key not in SETTINGS:
            known = [*SETTINGS, "isa", "name", "complete_model", "abstract"]
            raise ModelError(f"unknown setting {key}", location, help=suggestion(key, known))
        _, low, high = SETTINGS[key]
        whole_number(key, value, low, high, location)
        if key == "micro_op_buffer_size" and value > 1:
            raise out_of_order(key, value, location)
    return settings
