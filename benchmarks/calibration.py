"""Time and memory of the whole calibration from its priors, and how they grow with the rows."""

import csv
import random
import tempfile
from pathlib import Path

from harness import DATA, Timing, report, run_watched

RUNS = ["mlperf-training/recorded.csv", "mlperf-hpc/recorded.csv"]
OTHERS = [
    "layers/conv.csv",
    "layers/gemm.csv",
    "layers/neusight-conv.csv",
    "layers/neusight-linear.csv",
    "networks/throughput.csv",
    "collectives/recorded.csv",
    "collectives/cloud.csv",
    "layers/transformer-kernels.csv",
    "transformers/recorded.csv",
]


def fitted(tables: list[Path], scratch: Path) -> tuple[Timing, int]:
    """The fit of these tables from the priors, and how many rows it used."""
    timing = run_watched("calibrate", *tables, "--from-scratch", "-o", scratch / "fitted.json")
    return timing, sum(table["rows"] for table in timing.result["tables"])


def on_more_machines(table: Path, copies: int, scratch: Path) -> Path:
    """The table's runs, repeated with 3% of noise on machines of other names, so the parameters multiply too."""
    noise = random.Random(0)
    with table.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if not row["workload"].endswith(".json")]
    path = scratch / f"{table.parent.name}-{copies}.csv"
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, [*rows[0], "platform.calibrated_as"])
        writer.writeheader()
        for copy in range(copies):
            for row in rows:
                machine = row["platform"]
                field = "step_s" if "step_s" in row else "train_epoch_s"
                changes = {
                    "id": f"{row['id']}-{copy}",
                    "source": f"{row['source']}-{copy}",
                    "platform": str(table.parent / machine) if machine.endswith(".json") else machine,
                    "platform.calibrated_as": f"{Path(machine).stem}-{copy}",
                    field: str(float(row[field]) * noise.lognormvariate(0, 0.03)),
                }
                writer.writerow(row | changes)
    return path


def described(timing: Timing) -> str:
    return f"{timing.seconds:.0f} s, {timing.megabytes:.0f} MB"


def main(scratch: Path) -> None:
    whole, rows = fitted([DATA / table for table in OTHERS + RUNS], scratch)
    met = whole.seconds < 120 and whole.megabytes < 2000
    report(f"every table, {rows:,} rows", described(whole), "", "120 s, 2 GB", met)
    (small, few), (large, many) = (
        fitted([on_more_machines(DATA / table, copies, scratch) for table in RUNS], scratch) for copies in (1, 10)
    )
    growth = max(large.seconds / small.seconds, large.megabytes / small.megabytes)
    figure = f"{described(large)}: {growth:.1f} times"
    report(f"{many:,} runs", figure, f"{few} runs: {described(small)}", "15 times", growth <= 15)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
