"""An object's relocations, as the symbolic operands that an assembler made them from."""

from pysched.binary.image import Image, Relocation
from pysched.binary.labels import Labels, symbol_text
from pysched.binary.survey import Survey
from pysched.tables.target import Target


class Relocations:
    def __init__(self, target: Target, image: Image) -> None:
        self.target, self.image = target, image

    def declare(self, number: int, survey: Survey) -> None:
        for each in self.image.sections[number].relocations:
            if each.name:
                survey.declare_relocated(each.offset)

    def texts(
        self, number: int, survey: Survey, labels: Labels
    ) -> tuple[dict[int, str], dict[int, tuple[str, int]]]:
        operands = {}
        for each in self.image.sections[number].relocations:
            field = survey.field_at(each.offset)
            if each.name and field and field[0]:
                operands[each.offset] = _expression(each, field[1], labels)
        return operands, {}


def _expression(relocation: Relocation, in_place: int, labels: Labels) -> str:
    addend = in_place if relocation.addend is None else relocation.addend
    label = None
    if relocation.section is not None and relocation.is_global:
        return symbol_text(relocation.name) + (f"{addend:+#x}" if addend else "")
    if relocation.section is not None:
        label = labels.at(relocation.section, relocation.value + addend)
    return label or symbol_text(relocation.name) + (f"{addend:+#x}" if addend else "")
