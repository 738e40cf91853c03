"""What it costs to simulate asynchronous training and stragglers, and how far folding moves the answer."""

import jobs
from harness import Timing, report, run


def means(timing: Timing) -> list[float]:
    result = timing.result
    return [result["train_epoch_s"], result["step_s"], result["minibatch"]["mean"], result["staleness"]["mean"]]


def main() -> None:
    for name, method in jobs.ASYNC_METHODS.items():
        large = run(*jobs.resnet(1024, *method))
        monte_carlo = large.result["monte_carlo"]
        figure = f"{large.seconds:.2f} s, {large.megabytes:.0f} MB, settled to {monte_carlo['error']:.2%}"
        met = large.seconds < 5 and large.megabytes < 500 and monte_carlo["settled"]
        report(f"ResNet-50 on 4,096 workers, {name}", figure, "", "5 s, 500 MB, 1%", met)

        small = jobs.resnet(16, *method)
        folded = run(*small, repeats=1, memory=False)
        exhaustive = run(*small, "--exhaustive", repeats=1, memory=False)
        apart = max(abs(a / b - 1) for a, b in zip(means(folded), means(exhaustive), strict=True))
        figure = f"{folded.seconds:.2f} s, means within {apart:.2%}"
        report("the same on 64 workers", figure, f"--exhaustive: {exhaustive.seconds:.2f} s", "2%", apart < 0.02)

    jittered, steady = run(*jobs.JITTERED, memory=False), run(*jobs.STEADY, memory=False)
    report(
        "a synchronous step with jitter on 16,384 ranks", f"{jittered.seconds:.2f} s", f"none: {steady.seconds:.2f} s"
    )


if __name__ == "__main__":
    main()
