"""A retargetable assembler and instruction scheduler for in-order processors."""

from importlib import import_module

from pysched.hints import Any

__version__ = "0.1.0"

# A build starts pysched once a file, so each name is loaded on first use. Type checkers read
# __init__.pyi.
_HOMES = {
    "api.analyze": "analyze",
    "api.as_dir": "as_dir",
    "api.assemble": "assemble",
    "api.check": "check",
    "api.disassemble": "disassemble",
    "api.gather": "profile",
    "api.loop_advice": "loops",
    "api.model": "model_json model_tablegen model_tables",
    "api.parse": "parse",
    "api.pipeline": "Issued Pipeline",
    "api.place": "place",
    "api.run": "run",
    "api.schedule": "schedule",
    "api.verify": "verify",
    "fitting.fit_call": "fit",
    "kernel": "Kernel",
    "kernel.machine": "model_banks",
    "errors": "AssemblyError Diagnostic Location ModelError OrderError PyschedError "
    "StaleViewError VerificationError",
    "isa": "SchedWrite",
    "model": "BranchCost BranchPredictor DataCache Feature Hazard InOrderWriteback "
    "InstructionCache JumpCost LoadShadow MemoryRegion OverwriteInterlock ProcResource Processor "
    "ReadAdvance Replay WritePort WriteRes",
    "scripting.code": "Code",
    "scripting.dags": "Dag",
    "tables.lookup": "list_targets load_target variant",
    "tables.target": "Target",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'pysched' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"pysched.{_HOME_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
