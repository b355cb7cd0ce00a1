"""The format of a stored model.

Every file that a release has written must open in all later ones. So a field is never renamed,
removed or given a new meaning, and a new one has a default that means what its absence did.
VERSION goes up with each addition, so that an older release can say why it refuses a newer file.
A record's fields are named after the parameters of the entry that it stores.
"""

from dataclasses import dataclass, field
from typing import Any

from dataclasses_json import DataClassJsonMixin

from pysched import model
from pysched.model.entries import Entry

FORMAT = "pysched-model"
VERSION = 2


@dataclass(kw_only=True)
class Named:
    name: str
    doc: str = ""


@dataclass(kw_only=True)
class FeatureRecord(Named):
    flag: str
    implies: tuple[str, ...] = ()
    default: bool = False


@dataclass(kw_only=True)
class Switched(Named):
    feature: str = ""


@dataclass(kw_only=True)
class ProcResourceRecord(Switched):
    units: int
    group: tuple[str, ...] = ()
    super: str = ""
    buffer_size: int = 0
    round_robin: bool = False


@dataclass(kw_only=True)
class WriteResRecord(Switched):
    writes: tuple[str, ...]
    latency: int
    holds: dict[str, tuple[int, int]] = field(default_factory=dict)
    micro_ops: int = 1
    begin_group: bool = False
    end_group: bool = False
    retire_ooo: bool = False
    when: str = ""
    usual: bool = False
    only: tuple[str, ...] = ()
    blocks: int = 0
    formula: str = ""  # with one, `latency` is what is assumed, and these follow the real one
    block_distance: int | None = None
    hold_distances: dict[str, int | None] = field(default_factory=dict)


@dataclass(kw_only=True)
class ReadAdvanceRecord(Switched):
    reads: tuple[str, ...]
    cycles: int
    after: tuple[str, ...] = ()


@dataclass(kw_only=True)
class HazardRecord(Switched):
    writes: tuple[str, ...]
    gap: int
    before: tuple[str, ...]
    relation: str
    registers: str = ""
    unless: str | None = None
    ended_by: tuple[str, ...] = ()
    assembler_gap: int
    at_exits: bool = True
    precaution: bool = False


@dataclass(kw_only=True)
class WritePortRecord(Switched):
    writes: tuple[str, ...]
    taken_by: tuple[str, ...]
    stage: int


@dataclass(kw_only=True)
class ReplayRecord(Switched):
    writes: tuple[str, ...]
    after: tuple[str, ...]
    distance: tuple[int, int]
    penalty: int
    same_address: bool = False


@dataclass(kw_only=True)
class LoadShadowRecord(Switched):
    writes: tuple[str, ...]
    hides: int
    back_to_back: int = 0
    ended_by: tuple[str, ...] = ()


@dataclass(kw_only=True)
class BranchCostRecord(Switched):
    forward: tuple[int, int]
    backward: tuple[int, int]


@dataclass(kw_only=True)
class JumpCostRecord(Switched):
    jump: int
    call: int
    indirect: int
    returns: int


@dataclass(kw_only=True)
class BranchPredictorRecord(Switched):
    penalty: int
    counters: int
    counter_bits: int = 2
    history: int = 0
    targets: int = 0
    target_miss: int = 0
    return_stack: int = 0


@dataclass(kw_only=True)
class CacheRecord(Switched):
    size: int
    line: int
    miss: int
    ways: int = 1


@dataclass(kw_only=True)
class InstructionCacheRecord(CacheRecord):
    per_word: int = 0
    partial_fill: bool = False


@dataclass(kw_only=True)
class DataCacheRecord(CacheRecord):
    write_allocate: bool = False
    write_back: int = 0


@dataclass(kw_only=True)
class MemoryRegionRecord(Switched):
    start: int
    size: int
    load: int = 0
    store: int = 0
    fetch: int = 0
    cached: bool = True
    usual: bool = False


@dataclass(kw_only=True)
class Layer:
    """The entries of one class. A later layer overrides an earlier one, as a subclass does."""

    features: tuple[FeatureRecord, ...] = ()
    resources: tuple[ProcResourceRecord, ...] = ()
    write_res: tuple[WriteResRecord, ...] = ()
    read_advances: tuple[ReadAdvanceRecord, ...] = ()
    hazards: tuple[HazardRecord, ...] = ()
    in_order_writebacks: tuple[Switched, ...] = ()
    overwrite_interlocks: tuple[Switched, ...] = ()
    write_ports: tuple[WritePortRecord, ...] = ()
    replays: tuple[ReplayRecord, ...] = ()
    load_shadows: tuple[LoadShadowRecord, ...] = ()
    branch_costs: tuple[BranchCostRecord, ...] = ()
    jump_costs: tuple[JumpCostRecord, ...] = ()
    branch_predictors: tuple[BranchPredictorRecord, ...] = ()
    instruction_caches: tuple[InstructionCacheRecord, ...] = ()
    data_caches: tuple[DataCacheRecord, ...] = ()
    memory_regions: tuple[MemoryRegionRecord, ...] = ()


@dataclass(kw_only=True)
class InstructionSetRecord:
    name: str
    target: str  # the installed target whose instruction set this is or extends, if any
    writes: tuple[str, ...]  # every SchedWrite and SchedRead that was known on saving
    reads: tuple[str, ...]
    rows: tuple[Any, ...] = ()  # those that it adds; see `declarations`
    definition: Any = None  # the rest of it, if there is no `target`


@dataclass(kw_only=True)
class Settings:
    issue_width: int
    micro_op_buffer_size: int
    load_latency: int
    mispredict_penalty: int
    delay_slots: int


@dataclass(kw_only=True)
class Document(DataClassJsonMixin):
    format: str
    version: int
    name: str
    doc: str = ""
    settings: Settings
    complete_model: bool
    features: str = ""  # switches that apply before the user's
    layers: tuple[Layer, ...]
    instruction_set: InstructionSetRecord


# Each field of a Layer, with the entry that it holds and the record that stores it.
KINDS: dict[str, tuple[type[Entry], type[Named]]] = {
    "features": (model.Feature, FeatureRecord),
    "resources": (model.ProcResource, ProcResourceRecord),
    "write_res": (model.WriteRes, WriteResRecord),
    "read_advances": (model.ReadAdvance, ReadAdvanceRecord),
    "hazards": (model.Hazard, HazardRecord),
    "in_order_writebacks": (model.InOrderWriteback, Switched),
    "overwrite_interlocks": (model.OverwriteInterlock, Switched),
    "write_ports": (model.WritePort, WritePortRecord),
    "replays": (model.Replay, ReplayRecord),
    "load_shadows": (model.LoadShadow, LoadShadowRecord),
    "branch_costs": (model.BranchCost, BranchCostRecord),
    "jump_costs": (model.JumpCost, JumpCostRecord),
    "branch_predictors": (model.BranchPredictor, BranchPredictorRecord),
    "instruction_caches": (model.InstructionCache, InstructionCacheRecord),
    "data_caches": (model.DataCache, DataCacheRecord),
    "memory_regions": (model.MemoryRegion, MemoryRegionRecord),
}
NEWER_THAN_THE_FILE = "a newer model file"  # a feature that cannot be on
WRITE_FIELDS = ("writes", "after", "before", "ended_by", "taken_by")
READ_FIELDS = ("reads", "unless")
