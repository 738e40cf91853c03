"""Whole-process time and memory of a large transformer's prediction, beside a small one and --exhaustive."""

from harness import Arguments, report, run


def llama(workload: str, nodes: int, stages: int) -> Arguments:
    keys = {"platform.nodes": 2048, "global_batch": nodes, "tensor_parallel": 8, "pipeline_parallel": stages}
    settings = (word for key, value in keys.items() for word in ("--set", f"{key}={value}"))
    return ("predict", "--platform", "eos", "--workload", workload, "--nodes", nodes, *settings)


if __name__ == "__main__":
    small = llama("llama3-70b", 32, 4)
    folded = run(*small, "--sensitivities", "no", repeats=9)
    full = run(*small, "--exhaustive", repeats=1, memory=False)
    gap = abs(folded.result["step_s"] / full.result["step_s"] - 1)
    baseline = f"--exhaustive: {full.seconds:.1f} s, differing by {gap:.1%}"
    report("Llama 3 70B on 256 devices", f"{folded.seconds:.2f} s, {folded.megabytes:.0f} MB", baseline)
    for what, options in {"with intervals": ("--sensitivities", "no"), "and with sensitivities": ()}.items():
        timing = run(*llama("llama3.1-405b", 2048, 16), *options, repeats=9)
        figure = f"{timing.seconds:.2f} s, {timing.megabytes:.0f} MB"
        met = timing.seconds < 0.5 and timing.megabytes < 300
        report(f"Llama 3.1 405B on 16,384 devices, {what}", figure, "", "0.5 s, 300 MB", met)
