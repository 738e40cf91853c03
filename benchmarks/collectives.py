"""How the cost of predicting one all-reduce grows with the job."""

import jobs
from harness import Timing, report, run


def cost(timing: Timing) -> str:
    return f"{timing.seconds:.2f} s, {timing.megabytes:.0f} MB"


def main() -> None:
    for what, commands in jobs.WHOLE_AND_TENTH.items():
        whole, small = (run(*arguments) for arguments in commands)
        met = whole.seconds < 2 and whole.megabytes < 500
        report(f"32 MB all-reduce on {what}", cost(whole), "", "2 s, 500 MB", met)
        slower, larger = whole.seconds / small.seconds, whole.megabytes / small.megabytes
        growth = f"{slower:.1f} x the time, {larger:.1f} x the memory"
        report("the same against a tenth of the ranks", growth, cost(small), "15 x", max(slower, larger) <= 15)

    for what, arguments in jobs.ALLREDUCE_16384.items():
        scattered = run(*arguments, *jobs.AT_RANDOM)
        baseline = f"block: {cost(run(*arguments))}"
        report(f"16,384 ranks placed at random on {what}", cost(scattered), baseline, "10 s", scattered.seconds < 10)

    folded, exhaustive = run(*jobs.RING_512), run(*jobs.RING_512, "--exhaustive", repeats=1)
    error = abs(folded.result["time_s"] / exhaustive.result["time_s"] - 1)
    figure = f"{cost(folded)}, differing by {error:.0e}"
    report("ring on 512 Fugaku nodes", figure, f"--exhaustive: {cost(exhaustive)}", "1e-6", error < 1e-6)


if __name__ == "__main__":
    main()
