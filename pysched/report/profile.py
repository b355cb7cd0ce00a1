"""A run in the terminal: its progress, and then its profile."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Self, TypeVar

from rich.console import Console, Group, RenderableType
from rich.progress import (
    BarColumn,
    DownloadColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Table
from rich.text import Text

from pysched.profiling.profile_data import CodeAddress, Counts, ProfileData
from pysched.report.console import plain, share, table

T = TypeVar("T")
LISTED = 10
LONG_RUN = 0.5  # seconds
OPTIONAL_COLUMNS: dict[str, Callable[[Counts], int]] = {
    ">branch cycles": lambda c: c.causes.get("branches", 0) + c.causes.get("mispredictions", 0),
    ">I-misses": lambda c: c.instruction_misses,
    ">D-misses": lambda c: c.data_misses,
}


class RunProgress:
    """A bar that appears on a terminal once a run turns out to be long. Its end is unknown."""

    def __init__(self, console: Console, name: str, hidden: bool = False) -> None:
        self.bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TextColumn("{task.completed:,.0f} instructions, {task.fields[cycles]:,} cycles"),
            TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self.task = self.bar.add_task(plain(name).plain, total=None, cycles=0)
        self.hidden = hidden or not console.is_interactive
        self.due = time.monotonic() + LONG_RUN

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.step_aside(b"")

    def update(self, instructions: int, cycles: int) -> None:
        self.bar.update(self.task, completed=instructions, cycles=cycles)
        if not self.hidden and time.monotonic() >= self.due:
            self.bar.start()

    def step_aside(self, output: bytes) -> None:
        """Make way for the program's `output`, and stay away while its line is unfinished."""
        if self.bar.live.is_started:
            self.bar.stop()
        self.due = time.monotonic() + LONG_RUN if output.endswith(b"\n") else float("inf")


class ReadingProgress:
    """A bar that appears on a terminal once reading `total` bytes turns out to be slow."""

    def __init__(self, console: Console, total: int | None, hidden: bool = False) -> None:
        columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn()
        self.bar = Progress(*columns, TimeRemainingColumn(), console=console, transient=True)
        self.task = self.bar.add_task("", total=total)
        self.hidden = hidden or not console.is_interactive
        self.due = time.monotonic() + LONG_RUN

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar.live.is_started:
            self.bar.stop()

    def update(self, name: str, size: int) -> None:
        self.bar.update(self.task, description=plain(name).plain, advance=size)
        if not self.hidden and time.monotonic() >= self.due:
            self.bar.start()


def profile_report(profile: ProfileData, top: int = LISTED) -> RenderableType:
    ending = "" if profile.exit_status is None else f": exit status {profile.exit_status}"
    parts = [
        plain(f"{profile.program} on {profile.target}{ending}", "bold"),
        Text(
            f"{profile.cycles:,} cycles, {profile.instructions:,} instructions, "
            f"IPC {profile.ipc:.2f}; {profile.nops:,} nops and {profile.stalls:,} stall cycles "
            f"({share(profile.wasted, profile.cycles)} wasted); "
            f"{profile.hazard_count:,} hazards met"
        ),
    ]
    tables = [_functions(profile, top), _causes(profile), _stalls(profile, top)]
    tables.append(_hazards(profile, top))
    return Group(*parts, *(Group("", each) for each in tables if each.row_count))


def listed(items: Sequence[T], top: int, listing: Table) -> Iterator[T]:
    if 0 < top < len(items):
        listing.caption, listing.caption_justify = f"and {len(items) - top} more (--top)", "left"
    return iter(items[:top] if top > 0 else items)


def _functions(profile: ProfileData, top: int) -> Table:
    columns = {name: count for name, count in OPTIONAL_COLUMNS.items() if count(profile)}
    listing = table(
        "function", ">cycles", ">share", ">IPC", ">nops", ">stalls", *columns, "main cause"
    )
    for function in listed(profile.functions, top, listing):
        listing.add_row(
            plain(function.name),
            f"{function.cycles:,}",
            share(function.cycles, profile.cycles),
            f"{function.ipc:.2f}",
            f"{function.nops:,}",
            f"{function.stalls:,}",
            *(f"{count(function):,}" for count in columns.values()),
            next(iter(function.causes), ""),
        )
    return listing


def _causes(profile: ProfileData) -> Table:
    listing = table("wasted on", ">cycles", ">share")
    causes = [("nops", profile.nops), *profile.causes.items()]
    for cause, cycles in sorted(causes, key=lambda pair: -pair[1]):
        if cycles:
            listing.add_row(cause, f"{cycles:,}", share(cycles, profile.cycles))
    return listing


def _stalls(profile: ProfileData, top: int) -> Table:
    listing = table("stall at", ">cycles", ">times", "waits for", "from")
    for stall in listed(profile.stall_sites, top, listing):
        counts = f"{stall.cycles:,}", f"{stall.times:,}"
        subject = "its own work" if stall.kind == "block" else stall.subject
        listing.add_row(_place(stall.at), *counts, plain(subject), _place(stall.culprit))
    return listing


def _hazards(profile: ProfileData, top: int) -> Table:
    listing = table("hazard at", ">times", "hazard", "after")
    for hazard in listed(profile.hazards, top, listing):
        name = plain(hazard.name, "bold red")
        listing.add_row(_place(hazard.at), f"{hazard.times:,}", name, _place(hazard.culprit))
    return listing


def _place(place: CodeAddress | None) -> Text:
    return Text.assemble(plain(place.label, "dim"), " ", plain(place.text)) if place else Text()
