"""A sweep's points a second, its gain from a second core, and its memory."""

import harness
import jobs


def sweep(cores: int, arguments: harness.Arguments, memory: bool = False) -> harness.Timing:
    with harness.on_cores(cores):
        timing = harness.run(*arguments, repeats=1, memory=memory)
    if any("error" in row for row in timing.result):
        raise SystemExit("some points did not run")
    return timing


def main() -> None:
    one = sweep(1, jobs.grid_sweep(10_000))
    two = sweep(2, jobs.grid_sweep(10_000), memory=True)
    longer = sweep(2, jobs.grid_sweep(40_000), memory=True)
    distinct = sweep(1, jobs.DISTINCT_SWEEP)
    alone = 1 / harness.run(*jobs.SWEEP_POINT, memory=False).seconds

    rate, gain = len(one.result) / one.seconds, one.seconds / two.seconds
    baseline = f"{alone:.0f}/s by one predict each"
    harness.report("10,000 points on one core", f"{rate:.0f}/s", baseline, "200/s", rate >= 200)
    harness.report("on two cores", f"{gain:.2f} times as fast", "one core", "1.7 times", gain >= 1.7)
    same = two.result == one.result
    harness.report("rows on two cores", "the same" if same else "different", "one core", "the same", same)
    memory, baseline = f"{longer.megabytes:.0f} MB", f"{two.megabytes:.0f} MB for 10,000"
    harness.report("memory for 40,000 points", memory, baseline, "no growth", longer.megabytes < 1.1 * two.megabytes)
    harness.report("256 points, no two with one node count", f"{len(distinct.result) / distinct.seconds:.0f}/s")


if __name__ == "__main__":
    main()
