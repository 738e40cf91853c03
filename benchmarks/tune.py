"""How long `tune` takes, beside simulating every layout that fits."""

import itertools
import json
import os
import pty
import subprocess
import tempfile
import time
from pathlib import Path

import harness

JOB = {"platform": "eos", "workload": "gpt3-175b", "nodes": 128, "global_batch": 2048}
# Few enough layouts to simulate them all.
PART = ("tensor_parallel=8", "context_parallel=1", "pipeline_parallel=8", "sequence_parallel=yes", "recompute=none")


def longest_silence(job: Path) -> float:
    """The longest time for which a terminal shows nothing new."""
    terminal, screen = pty.openpty()
    times = [time.perf_counter()]
    with subprocess.Popen([harness.PROGRAM, "tune", job], stdout=screen, stderr=screen) as process:
        os.close(screen)
        while process.poll() is None:
            try:
                os.read(terminal, 4096)
            except OSError:  # It has ended.
                break
            times.append(time.perf_counter())
    os.close(terminal)
    return max(later - earlier for earlier, later in itertools.pairwise(times))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, harness.on_cores(2):
        job = Path(folder) / "gpt3.json"
        job.write_text(json.dumps({"schema": 1} | JOB))
        whole = harness.run("tune", job, repeats=1)
        silence = longest_silence(job)
        part = ("tune", job, *(word for setting in PART for word in ("--set", setting)))
        pruned = harness.run(*part, repeats=1, memory=False)
        full = harness.run(*part, "--prune", "no", repeats=1, memory=False)

    counts, all_of_part = whole.result[0]["searched"], full.result[0]["searched"]
    each = full.seconds / all_of_part["simulated"]
    harness.report(
        f"GPT-3 on 1,024 H100s: {counts['layouts']:,} layouts, {counts['simulated']} simulated",
        f"{whole.seconds:.1f} s, {whole.megabytes:.0f} MB",
        f"{each * counts['fit']:.0f} s to simulate only the {counts['fit']:,} that were found to fit",
        "10 s",
        whole.seconds < 10,
    )
    harness.report("longest wait for progress", f"{silence:.1f} s", "", "2 s", silence < 2)
    baseline = f"{full.seconds:.1f} s for all {all_of_part['simulated']} that fit"
    harness.report("with its degrees stated", f"{pruned.seconds:.1f} s", baseline)
    same = [row["chosen"] for row in pruned.result] == [row["chosen"] for row in full.result]
    harness.report("the ten fastest of those", "the same" if same else "different", "without pruning", "the same", same)


if __name__ == "__main__":
    main()
