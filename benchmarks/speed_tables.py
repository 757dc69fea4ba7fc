"""Writes the rows of speed.json as Markdown."""

import statistics
from collections.abc import Callable

from cases import PEERS, WORKLOADS
from results import MB
from speed_targets import judge, lead, lead_with_setup, rate, seconds, usual_batch

# Beyond this share of the largest value, a peer's answer is called wrong.
PEER_TOLERANCE = 0.25

Columns = dict[str, Callable[[dict], object]]


def time_text(value: float) -> str:
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.{3 + (value >= 999)}g} s"


def timing_text(times: list[float]) -> str:
    if not times:
        return "–"
    median = statistics.median(times)
    spread = f" ± {(max(times) - min(times)) / 2 / median:.0%}" if len(times) > 1 else ""
    return time_text(median) + spread


def peer_text(record: dict | None) -> str:
    if record is None or "cannot_run" in record:
        return "cannot run" if record else "–"
    if "over_seconds" in record:
        return f"over {record['over_seconds']:g} s"
    cold, wrong = record.get("cold", False), not record["error"] <= PEER_TOLERANCE
    return timing_text(record["seconds"]) + ", first run" * cold + ", wrong" * wrong


def megabytes(field: str) -> Callable[[dict], str]:
    return lambda row: f"{row[field] / MB:,.0f} MB"


def table(title: str, rows: list[dict], columns: Columns) -> list[str]:
    """Leaves out the columns that say nothing."""
    cells = {"Work": [WORKLOADS[row["work"]] for row in rows]}
    cells |= {name: [str(cell(row) or "–") for row in rows] for name, cell in columns.items()}
    usual = {"Parties": "2", "Batch": "1×"}
    kept = [[name, *each] for name, each in cells.items() if set(each) - {"–", usual.get(name)}]
    lines = ["| " + " | ".join(line) + " |" for line in zip(*kept, strict=True)]
    return [f"### {title}", "", lines[0], "|-" * len(kept) + "|", *lines[1:], ""] if rows else []


def obstacles(rows: list[dict]) -> list[str]:
    reasons: dict[str, dict[str, None]] = {}
    for row in rows:
        for peer, record in row["peers"].items():
            if reason := record.get("cannot_run"):
                reasons.setdefault(reason, {})[PEERS[peer].title] = None
    lines = [f"- {'; '.join(peers)}: {reason}." for reason, peers in reasons.items()]
    return ["Where a peer cannot run the work:", "", *lines, ""] if lines else []


def machine_text(machine: dict, rows: list[dict]) -> str:
    def typical(name: str) -> float:
        return statistics.median(row["rates"][f"{name}_per_second"] or 0 for row in rows) / 1e9

    products = f"{typical('multiply_adds'):.0f} G multiply-adds a second, "
    return (
        f"Measured on {machine['cores']} cores ({machine['cpu']}), with Tacit's "
        f"{rows[0]['kernels']} kernels and PyTorch {machine['torch']}.\n"
        f"One core's rates: {products * (rows[0]['device'] == 'cpu')}"
        f"{typical('aes_gcm_bytes'):.1f} GB/s of AES-GCM, {typical('tcp_bytes'):.1f} GB/s of TCP."
    )


def markdown(machine: dict, rows: list[dict]) -> str:
    def verdicts(row: dict) -> str:
        return "; ".join(
            f"{v.target}: {'met' if v.met else '**missed**'}" for v in judge(row, rows)
        )

    def growth(row: dict) -> str | None:
        usual = usual_batch(row, rows)
        return usual and usual is not row and f"{seconds(row) / seconds(usual):.1f}×"

    def floor(row: dict) -> str | None:
        least = row["floor_seconds"]
        return least and f"{time_text(least)} ({seconds(row) / least:.1f}×)"

    def error(record: dict | None) -> str | None:
        return record and "error" in record and f"{record['error']:.1g}"

    def for_peers(text: Callable[[dict | None], object]) -> Columns:
        return {p.title: lambda row, n=name: text(row["peers"].get(n)) for name, p in PEERS.items()}

    setting: Columns = {"Parties": lambda r: r["parties"], "Batch": lambda r: f"{r['scale']}×"}
    if len({row["kernels"] for row in rows}) > 1:
        setting["Kernels"] = lambda r: r["kernels"]
    time: Columns = {"Tacit": lambda r: timing_text(r["seconds"])}
    costs: Columns = {
        "Online": lambda r: timing_text(r["online_seconds"]),
        "Floor": floor,
        "Rounds": lambda r: f"{r['rounds']:,}",
        "A party sends": megabytes("party_bytes"),
        "The dealer sends": megabytes("dealer_bytes"),
        "Memory": megabytes("peak_memory_bytes"),
    }
    leads: Columns = {"Lead": lead, "With set-up": lead_with_setup, "Target": verdicts}
    race = setting | time | for_peers(peer_text) | leads
    errors = setting | {"Tacit": error} | for_peers(error)
    scaling = {"Against 1×": growth, "Target": verdicts}
    kernels: Columns = {
        "Batch": setting["Batch"],
        "Kernels": lambda r: r["kernels"],
        "Time": time["Tacit"],
        "G multiply-adds a second": lambda r: f"{rate(r) / 1e9:,.0f}",
        "Of the peak": lambda r: r["floor_seconds"] and f"{r['floor_seconds'] / seconds(r):.0%}",
    }
    secure = [row for row in rows if row["parties"] > 1]
    raced = [row for row in secure if lead(row)]
    usual = [row for row in secure if row["scale"] == 1]
    unraced: Columns = {"Target": lambda r: r not in raced and verdicts(r)}
    setup: Columns = {"Set-up": lambda r: time_text(r["setup_seconds"])}
    lines = ["These rows had tiny inputs, whatever their titles say.", ""] * rows[0]["small"]
    lines += table("Against the peers", raced, race) + obstacles(secure)
    lines += table("Largest error, over the largest value", raced, errors)
    lines += table("Tacit's costs", usual, setting | time | costs | setup | unraced)
    larger = [row for row in secure if row not in usual]
    lines += table("Larger batches", larger, setting | time | costs | scaling)
    lines += table("Ring kernels", [row for row in rows if row not in secure], kernels | scaling)
    return "\n".join([*lines, machine_text(machine, rows), ""])
