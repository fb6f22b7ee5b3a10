"""Results as a table, CSV or JSON."""

import csv
import json
from dataclasses import asdict
from typing import TextIO

from driver.catalog import DEVMALLOC, GIB, KIB, MIB, PHASE_COLUMN_GROUPS, Case
from driver.workers import Result

Device = dict[str, str | int]


def format_bytes(count: int) -> str:
    """The count in the largest unit that divides it."""
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if count % unit == 0:
            return f"{count // unit} {name}"
    return f"{count} B"


def format_size(case: Case) -> str:
    """The case's size or range of sizes."""
    ends = dict.fromkeys((case.low, case.high))
    return " to ".join(format_bytes(end) if case.in_bytes else str(end) for end in ends)


def format_pool(case: Case) -> str:
    """The size of the case's pool, and how full it is."""
    size = format_bytes(case.pool_bytes) if case.pool_bytes else "default"
    return f"{size} {case.percent_full}%" if case.percent_full else size


def _format_figure(value: float | None, unit: str) -> str:
    return "" if value is None else f"{value:,.1f} {unit}"


def _format_cell(result: Result, reference: Result | None) -> str:
    if result.problem:
        return "[failed]" if result.error else f"[{result.problem}]"
    text = _format_figure(result.median, result.unit)
    if (
        reference
        and reference is not result
        and reference.median
        and result.median
        and result.unit == "us"
    ):
        ratio = result.median / reference.median
        text += f" ({ratio:,.{0 if ratio >= 100 else 2 if ratio >= 0.2 else 3}f}x)"
    return text


def _create_group_rows(results: list[Result]) -> list[list[str]]:
    """Returns the header and the rows of one group's table."""
    by_phase = results[0].case.group in PHASE_COLUMN_GROUPS
    lines: dict[tuple[Case, str], dict[str, Result]] = {}
    for result in results:
        label, column = ("", result.phase) if by_phase else (result.phase, result.allocator)
        lines.setdefault((result.case, label), {})[column] = result
    columns = list(dict.fromkeys(column for line in lines.values() for column in line))
    shows_first_run = len(columns) == 1
    rows = [["workload", "size", "threads", "pool", *columns, *["first run"] * shows_first_run]]
    for (case, label), line in lines.items():
        reference = next(iter(line.values())) if by_phase else line.get(DEVMALLOC)
        reference = None if reference and reference.problem else reference
        row = [
            f"{case.workload} {label}".strip(),
            format_size(case),
            f"{case.threads:,}" + (f" ({case.lanes}/warp)" if case.lanes != 32 else ""),
            format_pool(case),
            *(_format_cell(line[name], reference) if name in line else "" for name in columns),
        ]
        if shows_first_run:
            row.append(_format_figure(line[columns[0]].first, line[columns[0]].unit))
        rows.append(row)
    return rows


def write_table(results: list[Result], device: Device, out: TextIO) -> None:
    """One table for each group, with a column for each allocator or phase."""
    print(
        f"{device['gpu']}, CUDA {device['cuda']}. Medians; "
        "(Nx) is N times devmalloc's time, or the first phase's.",
        file=out,
    )
    for group in dict.fromkeys(result.case.group for result in results):
        rows = _create_group_rows([result for result in results if result.case.group == group])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        print(f"\n{group}", file=out)
        for name, *cells in rows:
            aligned = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
            print("  ".join(["", name.ljust(widths[0]), *aligned]).rstrip(), file=out)
    for result in results:
        if result.error:
            where = f"{result.case.group}/{result.case.workload} {format_size(result.case)}"
            print(f"\n{result.allocator} failed on {where}: {result.error}", file=out)


def _flatten_result(result: Result) -> dict[str, object]:
    fields = asdict(result)
    return {**fields.pop("case"), **fields}


def write_csv(results: list[Result], device: Device, out: TextIO) -> None:
    """A row for each result, each with the hardware."""
    records = [{**_flatten_result(result), **device} for result in results]
    writer = csv.DictWriter(out, records[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)


def write_json(results: list[Result], device: Device, out: TextIO) -> None:
    """The hardware and a list of results."""
    json.dump({"device": device, "results": list(map(_flatten_result, results))}, out, indent=1)
    print(file=out)


def read_json(source: TextIO) -> tuple[list[Result], Device]:
    """The inverse of write_json."""
    saved = json.load(source)
    results = []
    for record in saved["results"]:
        case = Case(**{name: record.pop(name) for name in Case.__dataclass_fields__})
        results.append(Result(case, **record))
    return results, saved["device"]


WRITERS = {"table": write_table, "csv": write_csv, "json": write_json}
