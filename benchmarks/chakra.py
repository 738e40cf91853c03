"""Imports and simulates Chakra traces of 1,024 ranks and 100 nodes each, beside a simulation of every rank."""

import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

import chakra_writer as et
import jobs
from harness import PROGRAM, report, run

RANKS, NODES = 1024, 100
TARGET_S = 2


def data_parallel(rank: int, noise: float = 0) -> Iterator[bytes]:
    """50 kernels, each with an all-reduce behind it. Ids count on from rank to rank, so no two files are equal."""
    draw = random.Random(rank)
    for layer in range(NODES // 2):
        own = rank * NODES + 2 * layer
        micros = round((2000 + 10 * layer) * draw.gauss(1, noise))
        yield et.node(own, f"backward {layer}", et.COMPUTE, [own - 2] * (layer > 0), micros, is_cpu_op=False)
        size = (1 if layer == 0 else 4) << 20
        yield et.node(own + 1, f"bucket {layer}", et.COLLECTIVE, [own], comm_type=et.ALLREDUCE, comm_size=size)


def three_way(rank: int) -> Iterator[bytes]:
    """Tensor-parallel groups of 8 in a pipeline of 4 stages: 12 micro batches forward and back, then the gradients."""
    per_stage = RANKS // 4
    work: list[tuple[str, int, dict[str, Any]]] = []
    tensor = {"comm_type": et.ALLREDUCE, "comm_size": 1 << 25, "pg_name": f"tensor {rank // 8}"}
    for name, step in [("forward", per_stage)] * 12 + [("backward", -per_stage)] * 12:
        message = {"comm_size": 1 << 22}
        receives, sends = 0 <= rank - step < RANKS, 0 <= rank + step < RANKS
        work.append(("in", et.RECEIVE, message | {"comm_src": rank - step}) if receives else ("in", et.COMPUTE, {}))
        work += [(name, et.COMPUTE, {"micros": 5000}), ("partial sums", et.COLLECTIVE, tensor)]
        work.append(("out", et.SEND, message | {"comm_dst": rank + step}) if sends else ("out", et.COMPUTE, {}))
    data = {"comm_type": et.ALLREDUCE, "comm_size": 1 << 27, "pg_name": f"data {rank // per_stage} {rank % 8}"}
    work += [("gradients", et.COLLECTIVE, data)] * 4
    for place, (name, kind, fields) in enumerate(work):
        own = rank * NODES + place
        yield et.node(own, name, kind, [own - 1] * (place > 0), **fields)


def _processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(what: str, nodes_of: Callable[[int], Iterator[bytes]], scratch: Path) -> None:
    folder = et.write_trace(scratch / "trace", RANKS, nodes_of)
    workload = scratch / "trace.json"
    predict = ("predict", *jobs.job("selene", str(workload)))
    walls, processors = [], []
    for _ in range(3):
        start, used = perf_counter(), _processor_seconds()
        subprocess.run([PROGRAM, "import", folder, "-o", workload], check=True)
        folded = run(*predict, repeats=1, memory=False)
        walls.append(perf_counter() - start)
        processors.append(_processor_seconds() - used)
    wall = statistics.median(walls)
    figure = (
        f"{wall:.2f} s ({statistics.median(processors):.2f} s of CPU), of which predict {folded.seconds:.2f} s; "
        f"simulated ranks: {folded.result['trace']['simulated_ranks']}"
    )
    full = run(*predict, "--exhaustive", repeats=1, memory=False)
    gap = abs(folded.result["step_s"] / full.result["step_s"] - 1)
    report(
        what, figure, f"--exhaustive: {full.seconds:.1f} s, differing by {gap:.1%}", f"{TARGET_S} s", wall < TARGET_S
    )


if __name__ == "__main__":
    os.environ.setdefault("EPOCHCAST_PYTHON", sys.executable)
    with tempfile.TemporaryDirectory() as scratch:
        measure("data-parallel", data_parallel, Path(scratch))
        measure("tensor, pipeline and data parallel", three_way, Path(scratch))
        measure("data-parallel, each time with 5% of noise", lambda rank: data_parallel(rank, 0.05), Path(scratch))
