"""Each reader's time and memory on a large input, and on ten times as much."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import ROOT, report, run

SAMPLES = ROOT / "tests/studies/readers/samples"


def repeated(name: str) -> Callable[[int], str]:
    return lambda count: (SAMPLES / name).read_text() * count


def table(rows: int) -> str:
    return "id,op,nodes,ranks,bytes,time_us\n" + "".join(f"r{i},allreduce,4,16,{i + 8},{i}.5\n" for i in range(rows))


def mlperf_log(epochs: int) -> str:
    keys = ("epoch_start", "eval_start", "eval_stop", "epoch_stop")
    events = [("run_start", 0), *((key, epoch) for epoch in range(epochs) for key in keys), ("run_stop", 0)]
    records = ({"time_ms": i, "key": key, "metadata": {"epoch_num": epoch}} for i, (key, epoch) in enumerate(events))
    return "".join(f":::MLLOG {json.dumps(record)}\n" for record in records)


def fio_report(groups: int) -> str:
    sample = json.loads((SAMPLES / "fio.json").read_text())
    return json.dumps(sample | {"jobs": [sample["jobs"][0] | {"groupid": group} for group in range(groups)]})


def trace(steps: int) -> str:
    step = json.loads((SAMPLES / "kineto.json").read_text())["traceEvents"]
    events = []
    for index in range(steps):
        for event in step:
            counters = event["args"].keys() & {"correlation", "Sequence number"}
            args = event["args"] | {key: event["args"][key] + 100 * index for key in counters}
            events.append(event | {"ts": event["ts"] + 1000 * index, "args": args})
    return json.dumps({"traceEvents": events})


def megatron_log(steps: int) -> str:
    line = " iteration {}/ 9999999 | elapsed time per iteration (ms): 1460.8 | global batch size: 64 |\n"
    return "".join(line.format(step) for step in range(1, steps))


def progress_bar(steps: int) -> str:
    drawing = "Epoch 0:  50%|#####     | {}/9999999 [{}:{:02}:{:02}<10:00,  1.00it/s, loss=0.3]\r"
    return "".join(drawing.format(step, step // 3600, step // 60 % 60, step % 60) for step in range(steps))


def wandb_history(steps: int) -> str:
    return "_step,_runtime,train/loss\n" + "".join(f"{10 * step},{step}.5,0.3\n" for step in range(steps))


INPUTS = {
    "table.csv": (table, 25_000),
    "mlperf.txt": (mlperf_log, 2500),
    "nccl.log": (repeated("nccl.log"), 1000),
    "imb_n2.out": (repeated("imb.out"), 1000),
    "osu_n2_ppn4.out": (repeated("osu.out"), 1000),
    "ior.txt": (repeated("ior.txt"), 1000),
    "mdtest.txt": (repeated("mdtest.txt"), 1000),
    "fio.json": (fio_report, 1000),
    "fio-text.txt": (repeated("fio-text.txt"), 1000),
    "fio-terse.csv": (repeated("fio-terse.csv"), 1000),
    "kineto.json": (trace, 1000),
    "megatron.log": (megatron_log, 25_000),
    "tqdm.out": (progress_bar, 25_000),
    "wandb.csv": (wandb_history, 25_000),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name, (make, count) in INPUTS.items():
            path = Path(scratch) / name
            timings = []
            for scale in (1, 10):
                path.write_text(make(scale * count))
                timings.append(run("read", path))
            usual, large = timings
            report(
                f"read {name}, {path.stat().st_size / 1e6:.0f} MB",
                f"{large.seconds:.2f} s, {large.megabytes:.0f} MB",
                f"a tenth of it: {usual.seconds:.2f} s, {usual.megabytes:.0f} MB",
                "15 times the tenth",
                large.seconds <= 15 * usual.seconds and large.megabytes <= 15 * usual.megabytes,
            )


if __name__ == "__main__":
    main()
