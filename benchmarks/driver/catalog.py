"""The cases that the benchmark runs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
MILLION = 1 << 20
QUARTER = 1 << 18
DEVMALLOC = "devmalloc"
# Other ways to call devmalloc. Every other worker is a baseline.
VARIANTS = ("malloc", "new", "devmalloc-rdc", "malloc-rdc", "new-rdc", "devmalloc-checked")
LAYOUTS = ("rows", "interleaved", "on-chip", "local")
SOLVERS = ("invert", "cholesky", "qr")
# Groups whose table has a column for each phase, and not for each allocator.
PHASE_COLUMN_GROUPS = ("scratch", "capacity", "holes", "fragmented", "cache")

# Workloads whose size counts something other than the bytes of a block.
MATRIX_WORKLOADS = {"rows", "invert", "double-fill"} | {
    f"{real}-{form}" for real in ("float", "double") for form in LAYOUTS + SOLVERS
}
ELEMENT_COUNT_WORKLOADS = {"graph", "jagged", "jagged-per-row", "flat"}
# Workloads in which all the threads' blocks are live at once, and how many each has.
LIVE_BLOCKS_PER_THREAD = {
    "hold": 1,
    "handoff": 1,
    "cycle": 1,
    "lifetimes": 4,
    "vectors": 3,
    "realloc": 3,
    "calloc": 1,
    "aligned": 2,
    "stats": 1,
    "reset": 1,
}


@dataclass(frozen=True)
class Case:
    """One line of the report."""

    group: str
    workload: str
    low: int
    high: int
    threads: int
    lanes: int = 32
    pool_bytes: int = 8 * GIB  # 0 for a self-sizing pool
    percent_full: int = 0

    @property
    def in_bytes(self) -> bool:
        """Whether low and high are block sizes."""
        return self.workload not in MATRIX_WORKLOADS | ELEMENT_COUNT_WORKLOADS

    def fit_to_pool(self) -> "Case":
        """The case with its threads halved until its blocks take at most half the free pool."""
        mean = (self.low + self.high) / (2 if self.high < 4 * self.low else 4)
        bytes_per_thread = LIVE_BLOCKS_PER_THREAD.get(self.workload, 0) * max(mean, 16)
        available_bytes = (self.pool_bytes or Case.pool_bytes) * (100 - self.percent_full) / 200
        if self.threads > 1 and self.threads * bytes_per_thread > available_bytes:
            return replace(self, threads=self.threads // 2).fit_to_pool()
        return self


def is_run_on(case: Case, allocator: str) -> bool:
    """Returns whether `allocator` runs `case`. Baselines run only the comparison groups."""
    if allocator in VARIANTS:
        return case.group == "calls"
    return allocator == DEVMALLOC or case.group in ("compare", "pool-size")


def _generate_comparisons() -> Iterator[Case]:
    group = "compare"
    yield Case(group, "rows", 6, 6, MILLION)
    yield Case(group, "rows", 2, 16, QUARTER)
    yield Case(group, "invert", 6, 6, MILLION)
    for low, high in ((16, 16), (48, 48), (512, 512), (4096, 4096), (16, 4096)):
        yield Case(group, "hold", low, high, MILLION)
    yield Case(group, "hold", 16 * KIB, 4 * MIB, 2048, lanes=1)
    yield Case(group, "handoff", 48, 48, MILLION)
    yield Case(group, "cycle", 48, 48, QUARTER)
    yield Case(group, "cycle", 16, 1024, QUARTER)
    yield Case(group, "cycle", 48, 48, 8192, lanes=1)
    yield Case(group, "cycle", 48, 48, 1)
    yield Case(group, "lifetimes", 16, 1024, QUARTER)
    yield Case(group, "vectors", 16, 1024, MILLION)
    yield Case(group, "graph", 1, 32, MILLION)
    yield Case(group, "lifetimes", 16, 256, 256, pool_bytes=8 * MIB, percent_full=80)
    for low, high in ((48, 48), (16, 4096)):
        yield Case(group, "fill", low, high, 256, pool_bytes=8 * MIB)
    for pool in (32 * MIB, 256 * MIB, 2 * GIB, 16 * GIB):
        yield Case("pool-size", "rows", 6, 6, 4096, pool_bytes=pool)


def _generate_interface_cases() -> Iterator[Case]:
    yield Case("calls", "rows", 6, 6, MILLION)
    yield Case("calls", "invert", 6, 6, MILLION)
    yield Case("calls", "hold", 48, 48, MILLION)
    yield Case("calls", "cycle", 48, 48, QUARTER)
    yield Case("calls", "lifetimes", 16, 1024, QUARTER)
    for workload in ("calloc", "aligned"):
        for size in (48, 256, 4096, MIB):
            yield Case("api", workload, size, size, MILLION)
    for low, high, threads in ((16, 1024, MILLION), (16 * KIB, 256 * KIB, 1024)):
        for workload in ("realloc", "vectors"):
            yield Case("api", workload, low, high, threads)
    for pool in (256 * MIB, 8 * GIB):
        for workload in ("stats", "reset", "pool"):
            yield Case("api", workload, 16, 256, MILLION, pool_bytes=pool)
    for size in (48, MIB):
        yield Case("api", "from-host", size, size, 1)
    for size in (48, 4096):
        yield Case("api", "refusals", size, size, MILLION, pool_bytes=GIB)
    for real in ("double", "float"):
        for low, high in ((3, 3), (6, 6), (12, 12), (3, 12)):
            if real == "double":  # the same matrices, allocated row by row
                yield Case("matrices", "invert", low, high, MILLION)
            for form in LAYOUTS:
                yield Case("matrices", f"{real}-{form}", low, high, MILLION)
    for workload in ("jagged", "jagged-per-row"):
        yield Case("transfers", workload, 1, 32, 100_000)
    yield Case("transfers", "jagged", 3, 9, 10)
    yield Case("transfers", "jagged", 16, 1024, 100_000)
    yield Case("transfers", "flat", 4096, 4096, 4096)


def _generate_scratch_cases() -> Iterator[Case]:
    for workload in ("double-fill", "double-invert"):
        yield Case("scratch", workload, 6, 6, MILLION)
    for workload in (f"{real}-{solver}" for real in ("double", "float") for solver in SOLVERS):
        sides = range(3, 17) if workload == "double-invert" else (3, 6, 9, 12, 16)
        for low, high in (*zip(sides, sides, strict=True), (3, 12)):
            yield Case("scratch", workload, low, high, QUARTER, pool_bytes=4 * GIB)


def _generate_self_sizing_cases() -> Iterator[Case]:
    for pool in (8 * GIB, 0):
        for workload in ("invert", "rows"):
            yield Case("self-sizing", workload, 6, 6, MILLION, pool_bytes=pool)
        yield Case("self-sizing", "invert", 6, 6, 32 * KIB, pool_bytes=pool)
        yield Case("self-sizing", "hold", 16, 4096, MILLION, pool_bytes=pool)
        yield Case("self-sizing", "hold", 16 * KIB, 4 * MIB, 2048, lanes=1, pool_bytes=pool)
        yield Case("self-sizing", "cycle", 48, 48, QUARTER, pool_bytes=pool)
        yield Case("self-sizing", "lifetimes", 16, 1024, QUARTER, pool_bytes=pool)


def _generate_sweeps() -> Iterator[Case]:
    for workload in ("hold", "cycle"):
        for size in (4, 17, 100, 250, 5000, 8 * MIB):
            yield Case("sizes", workload, size, size, QUARTER)
        for edge in (KIB, 2 * KIB, 16 * KIB, 32 * KIB, 64 * KIB, MIB):
            # The sizes around one edge have equal thread counts, so that their times compare.
            largest = Case("sizes", workload, edge + 1, edge + 1, QUARTER).fit_to_pool()
            for size in (edge - 16, edge, edge + 1):
                yield replace(largest, low=size, high=size)
        for threads in (1, 7, 32, 1024, 32 * KIB, QUARTER, MILLION, 4 * MILLION):
            yield Case("threads", workload, 48, 48, threads)
        for lanes in (1, 2, 7, 16, 31):
            yield Case("lanes", workload, 16, 256, 8192 * lanes, lanes=lanes)
    for pool in (MIB, 8 * MIB, 64 * MIB, 256 * MIB):
        yield Case("small-pools", "cycle", 48, 48, QUARTER, pool_bytes=pool)
        yield Case("small-pools", "lifetimes", 16, 256, QUARTER, pool_bytes=pool)
    for pool in (256 * MIB, GIB, 8 * GIB):
        yield Case("small-pools", "rows", 6, 6, MILLION, pool_bytes=pool)
    for workload in ("hold", "cycle", "lifetimes"):
        for percent in (0, 50, 80, 90, 95, 97):
            yield Case("full", workload, 16, 256, 32 * KIB, pool_bytes=GIB, percent_full=percent)
    for low, high in ((48, 48), (100, 100), (16, 4096), (20_000, 20_000), (16, MIB)):
        yield Case("usable", "fill", low, high, 64 * KIB, pool_bytes=GIB)


def _generate_worst_cases() -> Iterator[Case]:
    for size in (16, 3000, 17_000, 20_000, 40_000, 300_000):
        yield Case("capacity", "churn", size, size, 4096, pool_bytes=(32 if size > 16 else 8) * MIB)
    yield Case("capacity", "churn", 3_000_000, 3_000_000, 256, pool_bytes=GIB)
    for high, pool in ((4096, 32 * MIB), (256 * KIB, 256 * MIB)):
        yield Case("capacity", "churn", 16, high, 4096, pool_bytes=pool)
    for percent in (0, 50):
        yield Case("holes", "alignments", 128, 128, 32 * KIB, pool_bytes=GIB, percent_full=percent)
    for pool in (16 * MIB, 160 * MIB, 1600 * MIB):
        yield Case("fragmented", "first-refusal", 64 * KIB, 64 * KIB, 1, pool_bytes=pool)
    for pool in (GIB, 192 * MIB, 128 * MIB):
        yield Case("half-used", "overcommit", 16, 4096, 32 * KIB, pool_bytes=pool)
    # The live blocks need 93 MiB: 0.36, 1.05, 2 and 8 times these pools.
    for pool in (256 * MIB, 88 * MIB, 46 * MIB, 12 * MIB):
        yield Case("too-small", "overcommit", 16, 4096, 32 * KIB, pool_bytes=pool)
    for threads in (32 * KIB, QUARTER):
        yield Case("cache", "cached-loads", 48, 48, threads, pool_bytes=GIB)


def get_all_cases() -> list[Case]:
    """Every case, in the order of the report."""
    return [
        *_generate_comparisons(),
        *_generate_interface_cases(),
        *_generate_scratch_cases(),
        *_generate_self_sizing_cases(),
        *_generate_sweeps(),
        *_generate_worst_cases(),
    ]
