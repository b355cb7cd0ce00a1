"""A placement as text for the linker and the compiler."""

from collections.abc import Sequence

from pysched.placement.input_sections import CODE_PREFIXES, DATA_PREFIXES, section_names
from pysched.placement.plan import FastPlan, FunctionOrder

START_UP = """\
/* Written by pysched place. Call this before anything uses the objects in fast memory. */
extern char __fast_start[], __fast_end[], __fast_load[];

/* Two empty sections, which keep lld from putting others that no script names in fast memory. */
__asm__(".pushsection .fast_data, \\"aw\\"\\n.popsection\\n"
        ".pushsection .fast_resume, \\"aw\\"\\n.popsection");

void copy_to_fast_memory(void) {
    /* volatile keeps this from becoming a call of memcpy. */
    volatile unsigned *to = (volatile unsigned *)__fast_start;
    const unsigned *from = (const unsigned *)__fast_load;
    unsigned long size = (unsigned long)__fast_end - (unsigned long)__fast_start;
    for (size /= sizeof *to; size; size--) *to++ = *from++;
}
"""


def order_as_names(order: FunctionOrder) -> str:
    names = (name for each in order.entries for name in ([each] if isinstance(each, int) else each))
    return "".join(f"{name}\n" for name in names)


def order_as_script(order: FunctionOrder) -> str:
    lines = [
        "/* Written by pysched place. INCLUDE it in .text, before *(.text*). */",
        f". = ALIGN({order.alignment});",
        "__order_start = .;",
        *(
            f". += {e};" if isinstance(e, int) else _pattern(e, CODE_PREFIXES)
            for e in order.entries
        ),
        # Hand-written code and libraries may well have no such sections, so few are asked for.
        f"__order_found = ASSERT(. - __order_start > {order.padding + order.size // 16}, "
        '"the functions in the order were not found: compile with -ffunction-sections");',
    ]
    return "\n".join([*lines, ""])


def fast_script(plan: FastPlan) -> str:
    """The stack comes first, so that an overflow does not reach the objects."""
    own, region = plan.regions or ("", "")
    resume = "__fast_image + SIZEOF(.fast_data)"
    missing = "the objects for fast memory were not found: compile with -fdata-sections"
    lines = [
        "/* Written by pysched place. INCLUDE it in SECTIONS, between the code and the data. */",
        "" if region else "__fast_image = ALIGN(16);",
        f".fast_data {plan.address:#x} : {'' if region else 'AT(__fast_image) '}{{",
        f"    . += {plan.stack};",
        "    __fast_stack_top = .;" if plan.stack else "",
        "    __fast_start = .;",
        *(f"    {_pattern(each.names, DATA_PREFIXES)}" for each in plan.objects),
        "    KEEP(*(.fast_data))",
        "    . = ALIGN(4);",
        "    __fast_end = .;",
        f"}} > {own} AT> {region}" if region else "}",
        # Without this, what follows would be loaded as far from its address as the fast data is.
        f".fast_resume {':' if region else f'{resume} : AT({resume})'} {{",
        "    KEEP(*(.fast_resume)) LONG(0)",
        f"}} > {region}" if region else "}",
        f"__fast_load = LOADADDR(.fast_data) + {plan.stack};",
        f"__fast_fits = ASSERT(__fast_end <= {plan.address + plan.size:#x}, "
        '"fast memory is full: run pysched place again");',
        f'__fast_found = ASSERT(__fast_end > __fast_start, "{missing}");' if plan.objects else "",
    ]
    return "".join(f"{line}\n" for line in lines if line)


def _pattern(names: Sequence[str], prefixes: Sequence[str]) -> str:
    return f"*({' '.join(section_names(names, prefixes))})"
