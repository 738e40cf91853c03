"""The commands that more than one benchmark times."""

import json
from pathlib import Path

from harness import ROOT, Arguments


def setting(*fields: str) -> Arguments:
    return tuple(word for field in fields for word in ("--set", field))


def job(platform: str, workload: str) -> Arguments:
    return ("--platform", platform, "--workload", workload)


def predict(platform: str, workload: str, nodes: int, *fields: str) -> Arguments:
    return ("predict", *job(platform, workload), "--nodes", nodes, *setting(*fields))


def allreduce(platform: str, nodes: int, *fields: str) -> Arguments:
    options = ("--platform", platform, "--op", "allreduce", "--size", "32MB", "--nodes", nodes)
    return ("collective", *options, *setting(*fields))


def resnet(nodes: int, *fields: str) -> Arguments:
    """ResNet-50 on ABCI, which has four GPUs a node."""
    return (*predict("abci", "resnet50", nodes, *fields), "--sensitivities", "no")


def sweep(*axes: str) -> Arguments:
    return ("sweep", *job("abci", "cosmoflow"), *(f"--vary={axis}" for axis in axes))


def grid_sweep(points: int) -> Arguments:
    """40 node counts, by as many link bandwidths as make up the points."""
    return sweep("nodes=22..256:+6", f"platform.network.link_bandwidth=10Gbit/s..2500Gbit/s:n{points // 40}")


def ring_step(folder: Path, nodes: int) -> Arguments:
    """A step of 50 layers and 4 ring all-reduces. Its scenario is written to `folder`."""
    scenario = folder / "step.json"
    scenario.write_text(json.dumps(_RING_STEP))
    return ("predict", scenario, "--nodes", nodes)


_RING_STEP = {
    "schema": 1,
    "platform": {
        "nodes": 4096,
        "node": {"device": "v100-sxm2"},
        "network": {"topology": "fat-tree", "link_bandwidth": "200 Gbit/s", "latency": "1 us", "nodes_per_leaf": 8},
    },
    "workload": {
        "name": "fifty-layers",
        "train_samples": 1000000,
        "eval_samples": 0,
        "sample_size": "1 kB",
        "layers": [{"op": "timed", "repeat": 50, "forward": "0.5 ms", "backward": "1 ms", "gradient": "2 MB"}],
    },
    "stack": "ideal",
    "local_batch": 1,
    "epochs": 1,
    "sync": {"algorithm": "ring", "bucket": "25 MB"},
}

_INSTANCES = predict("fugaku", "cosmoflow", 128, "compression=gzip", "broadcast_staging=yes")
FUGAKU_SMALL = predict("fugaku", "cosmoflow", 512)
FUGAKU_LARGE = {
    "16,384 nodes": predict("fugaku", "cosmoflow", 16384),
    "16,384 nodes, 4 to a sample": predict("fugaku", "cosmoflow", 16384, "model_parallel=4"),
}
FUGAKU_INSTANCES = {
    "637 instances of 128 nodes": (*_INSTANCES, *setting("instances=637")),
    "1,242 instances, the whole machine": (*_INSTANCES, *setting("instances=1242")),
}

DISTINCT_SWEEP = sweep("nodes=1..256")
SWEEP_POINT = (*predict("abci", "cosmoflow", 136), "--sensitivities", "no")

_SUMMIT_SIZED = ("platform.nodes=4608", "platform.node.devices=6")
WHOLE_AND_TENTH = {
    "158,976 Fugaku nodes": (allreduce("fugaku", 158976), allreduce("fugaku", 15840)),
    "27,648 GPUs in a fat tree": (allreduce("abci", 4608, *_SUMMIT_SIZED), allreduce("abci", 460, *_SUMMIT_SIZED)),
}
"""An all-reduce on a whole machine, and on a tenth of it or just under."""
ALLREDUCE_16384 = {"Fugaku": allreduce("fugaku", 16384), "a fat tree": allreduce("abci", 4096, "platform.nodes=4608")}
AT_RANDOM = ("--placement", "random")
RING_512 = (*allreduce("fugaku", 512), "--algorithm", "ring", "--library", "ideal")

ASYNC_METHODS = {
    "async-allreduce": ("sync.method=async-allreduce",),
    "64 server shards": ("sync.method=parameter-server", "sync.servers=64"),
}
JITTERED = resnet(4096, "platform.nodes=4096", "jitter.distribution=gamma", "jitter.cv=0.1")
STEADY = resnet(4096, "platform.nodes=4096", "jitter.distribution=constant")

_XTR2SORT = ROOT / "studies/published/data_movement/xtr2sort.json"
PIPELINE = ("predict", _XTR2SORT, *setting("workload.program.constants.chunk=20MB"), "--sensitivities", "no")
"""A program whose loop takes 10,000 chunks through seven phases."""
