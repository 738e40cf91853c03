"""Times each published study, and a long pipeline against its exhaustive run."""

import subprocess
import sys
import tempfile
import time

from harness import ROOT, report, run
from jobs import PIPELINE

TARGET_S = 180


def main() -> None:
    total = 0.0
    for folder in sorted(file.parent for file in ROOT.glob("studies/published/*/study.py")):
        with tempfile.TemporaryDirectory() as results:
            start = time.perf_counter()
            command = [sys.executable, "-m", "studies.published", folder.name, "--output", results]
            subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
            seconds = time.perf_counter() - start
        total += seconds
        report(f"the study {folder.name}", f"{seconds:.1f} s")
    report("all published studies", f"{total:.0f} s", target=f"{TARGET_S} s", met=total <= TARGET_S)

    folded, listed = run(*PIPELINE, memory=False), run(*PIPELINE, "--exhaustive", repeats=1, memory=False)
    apart = abs(folded.result["time_s"] / listed.result["time_s"] - 1)
    report("a pipeline of 10,000 chunks", f"{1e3 * folded.seconds:.0f} ms", f"--exhaustive: {listed.seconds:.2f} s")
    report("its difference from --exhaustive", f"{apart:.2%}", target="2%", met=apart <= 0.02)


if __name__ == "__main__":
    main()
