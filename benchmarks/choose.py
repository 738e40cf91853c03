"""How long `choose` takes on the three shared offers, and with --sweep whether a full sweep finds better settings."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import harness

OFFERS = sorted((harness.DATA.parent / "cases/offers").glob("*.json"))
BATCHES = {"cosmoflow": (32, 1024), "deepcam": (128, 2048), "opencatalyst": (256, 2048)}
AXES = ("local_batch=1..8,12,16,32,64", "model_parallel=1..8:x2", "staging=none,ram,local-ssd,ram-cache,gpu-cache")
GOALS = {
    "fastest": ("time_to_train_s", ("--minimize", "time_to_train_s")),
    "full_machine": ("models_per_min", ("--scaling", "throughput", "--maximize", "models_per_min")),
}


def against_every_count_of_nodes(offer: Path, row: dict[str, Any]) -> None:
    """`search` finds what a full sweep of its axes would. OpenFold is left out, since that would take an hour."""
    for workload, (least, most) in BATCHES.items():
        job = ["--platform", offer, "--workload", workload, "--where", f"global_batch>={least}"]
        job += ["--where", f"global_batch<={most}", "--vary", f"nodes=1..{row['nodes']}"]
        job += [word for axis in AXES for word in ("--vary", axis)]
        for run, (field, objective) in GOALS.items():
            swept = harness.run("search", *job, *objective, repeats=1, memory=False)
            chosen, best = row["mix"][workload][run][field], swept.result[0][field]
            behind = chosen / best if run == "fastest" else best / chosen
            baseline = f"{best:.5g} of {swept.result[0]['searched']['points']:,} points, in {swept.seconds:.0f} s"
            what = f"{field} of {workload} on {row['offer']}"
            harness.report(what, f"{chosen:.5g}", baseline, "not beaten", behind < 1 + 1e-5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweep", action="store_true", help="also search every count of nodes, which takes long")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, harness.on_cores(2):
        question = ("choose", *OFFERS, "--mix", "mlperf-hpc")
        whole = harness.run(*question, "-o", Path(folder) / "report.html", repeats=1)
        ranking = harness.run(*question, "--advice", "no", repeats=1, memory=False)
        at_once = harness.run("compare", *OFFERS, "--mix", "mlperf-hpc", "--budget", 41e6, repeats=1, memory=False)
    baseline = f"{at_once.seconds:.0f} s for `compare --budget`, with one setting each"
    harness.report("three offers, with the page", f"{whole.seconds:.0f} s", baseline, "60 s", whole.seconds < 60)
    harness.report(
        "its memory, with the page's process", f"{whole.megabytes:.0f} MB", "", "1 GB", whole.megabytes < 1000
    )
    harness.report("the ranking alone", f"{ranking.seconds:.0f} s")
    for offer in OFFERS if arguments.sweep else ():
        against_every_count_of_nodes(offer, next(row for row in whole.result if row["offer"].startswith(offer.stem)))


if __name__ == "__main__":
    main()
