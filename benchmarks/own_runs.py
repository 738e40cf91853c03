"""Time to calibrate on ten runs of one's own, and to suggest the next."""

import math
import tempfile
from pathlib import Path

from harness import ROOT, report, run

JOB = ROOT / "examples/job.json"


def ten_runs(path: Path) -> Path:
    """Invented epochs of the example job, whose step grows by 4% with every doubling of the nodes."""
    lines = ["platform,workload,stack,precision,staging,nodes,local_batch,train_epoch_s"]
    job = f"{ROOT}/examples/heron.json,{ROOT}/examples/storm-net.json,our-pytorch,mixed-fp16,local-ssd"
    for local_batch in (16, 32):
        for nodes in (2, 4, 8, 16, 32):
            step_s = (0.05 + 0.0006 * local_batch) * 1.04 ** math.log2(nodes)
            lines.append(f"{job},{nodes},{local_batch},{step_s * 2e6 / (4 * nodes * local_batch):.4g}")
    path.write_text("\n".join(lines) + "\n")
    return path


def main(scratch: Path) -> None:
    table, own, pooled = ten_runs(scratch / "runs.csv"), scratch / "own.json", scratch / "pooled.json"
    fit = run("calibrate", table, "-o", own)
    baseline = run("calibrate", table, "--pool", "-o", pooled)
    figure, beside = (
        f"{timing.seconds:.2f} s, a file of {file.stat().st_size / 1e3:,.0f} kB"
        for timing, file in ((fit, own), (baseline, pooled))
    )
    report("calibrate on ten runs", figure, f"with --pool: {beside}", "2 s", fit.seconds < 2)
    for what, question in {
        "192 nodes": (JOB, "--nodes", 192),
        "16,384 nodes of Fugaku": ("--platform", "fugaku", "--workload", "cosmoflow", "--nodes", 16384),
    }.items():
        one = run("predict", *question, "--calibration", own)
        advice = run("suggest", *question, "--field", "time_to_train_s", "--calibration", own)
        figure = f"{advice.seconds:.2f} s"
        report(f"suggest, for {what}", figure, f"one prediction: {one.seconds:.2f} s", "5 s", advice.seconds < 5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
