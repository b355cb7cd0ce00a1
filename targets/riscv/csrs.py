"""The names of control and status registers, old ones included."""

# Each run has consecutive numbers; a dash skips one.
_RUNS = {
    0x000: "ustatus fflags frm fcsr uie utvec - - vstart vxsat vxrm - - - - vcsr",
    0x015: "seed", 0x040: "uscratch uepc ucause utval uip",
    0x100: "sstatus - sedeleg sideleg sie stvec scounteren - - - senvcfg", 0x114: "sieh",
    0x140: "sscratch sepc scause stval sip", 0x14D: "stimecmp - - siselect sireg - - siph",
    0x15C: "stopei stimecmph", 0x180: "satp",
    0x200: "vsstatus - - - vsie vstvec", 0x214: "vsieh",
    0x240: "vsscratch vsepc vscause vstval vsip", 0x24D: "vstimecmp - - vsiselect vsireg - - vsiph",
    0x25C: "vstopei vstimecmph", 0x280: "vsatp",
    0x300: "mstatus misa medeleg mideleg mie mtvec mcounteren - mvien mvip menvcfg",
    0x310: "mstatush - - midelegh mieh - - - mvienh mviph menvcfgh",
    0x320: "mcountinhibit mscounteren mhcounteren",
    0x340: "mscratch mepc mcause mtval mip - - - - - mtinst mtval2",
    0x350: "miselect mireg - - miph", 0x35C: "mtopei",
    0x380: "mbase mbound mibase mibound mdbase mdbound", 0x5A8: "scontext",
    0x600: "hstatus - hedeleg hideleg hie htimedelta hcounteren hgeie hvien hvictl henvcfg",
    0x613: "hidelegh - htimedeltah - - hvienh - henvcfgh",
    0x643: "htval hip hvip hviprio1 hviprio2 - - htinst", 0x655: "hviph hviprio1h hviprio2h",
    0x680: "hgatp", 0x6A8: "hcontext", 0x747: "mseccfg", 0x757: "mseccfgh",
    0x7A0: "tselect tdata1 tdata2 tdata3 tinfo tcontrol - - mcontext - mscontext",
    0x7B0: "dcsr dpc dscratch0 dscratch1", 0xB00: "mcycle - minstret", 0xB80: "mcycleh - minstreth",
    0xC00: "cycle time instret", 0xC20: "vl vtype vlenb", 0xC80: "cycleh timeh instreth",
    0xDA0: "scountovf", 0xDB0: "stopi", 0xE12: "hgeip", 0xEB0: "vstopi",
    0xF11: "mvendorid marchid mimpid mhartid mconfigptr", 0xFB0: "mtopi",
}  # fmt: skip
_COUNTERS = range(3, 32)
_FAMILIES = (
    ("pmpcfg", "", 0x3A0, range(16)), ("pmpaddr", "", 0x3B0, range(64)),
    ("mhpmevent", "", 0x320, _COUNTERS), ("mhpmevent", "h", 0x720, _COUNTERS),
    ("mhpmcounter", "", 0xB00, _COUNTERS), ("mhpmcounter", "h", 0xB80, _COUNTERS),
    ("hpmcounter", "", 0xC00, _COUNTERS), ("hpmcounter", "h", 0xC80, _COUNTERS),
    ("sstateen", "", 0x10C, range(4)), ("mstateen", "", 0x30C, range(4)),
    ("mstateen", "h", 0x31C, range(4)), ("hstateen", "", 0x60C, range(4)),
    ("hstateen", "h", 0x61C, range(4)),
)  # fmt: skip
_ALIASES = {
    0x043: "ubadaddr", 0x143: "sbadaddr", 0x180: "sptbr", 0x320: "mucounteren", 0x343: "mbadaddr",
    0x7A1: "mcontrol mcontrol6 icount itrigger etrigger tmexttrigger", 0x7A3: "textra32 textra64",
    0x7B2: "dscratch",
}  # fmt: skip

CSRS = {
    **{
        name: number
        for first, names in _RUNS.items()
        for number, name in enumerate(names.split(), first)
        if name != "-"
    },
    **{f"{stem}{n}{end}": first + n for stem, end, first, numbers in _FAMILIES for n in numbers},
    **{name: number for number, names in _ALIASES.items() for name in names.split()},
}
