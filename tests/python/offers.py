"""Small offers and a small workload, on which `choose` is quick and a full sweep is possible."""

import copy

NET = {
    "schema": 1,
    "name": "net",
    "input": [3, 128, 128],
    "layers": [
        {"op": "conv", "channels": 64, "kernel": 3, "then": ["batchnorm", "relu"]},
        {"op": "conv", "channels": 128, "kernel": 3, "stride": 2, "then": ["relu"]},
        {"op": "maxpool", "kernel": 4},
        {"op": "dense", "features": 512},
    ],
    "train_samples": 2_000_000,
    "eval_samples": 50_000,
    "sample_size": "400 kB",
    "defaults": {"local_batch": 4},
    "convergence": {
        "points": [
            {"global_batch": 16, "epochs": 10},
            {"global_batch": 48, "epochs": 12},
            {"global_batch": 96, "epochs": 19},
        ]
    },
}

MACHINE = {
    "schema": 1,
    "nodes": 8,
    "node": {
        "device": "a100-sxm4-40gb",
        "devices": 2,
        "nics": 1,
        "cores": 32,
        "memory": "256 GB",
        "fabric": {"kind": "switch", "bandwidth": "200 GB/s", "latency": "1 us"},
        "host_bandwidth": "25 GB/s",
        "power": "1.5 kW",
        "price": 50_000,
    },
    "network": {"topology": "fat-tree", "link_bandwidth": "100 Gbit/s", "latency": "2 us"},
    "storage": {
        "shared": {"read_bandwidth": "20 GB/s", "client_bandwidth": "5 GB/s"},
        "local": {"capacity": "2 TB", "read_bandwidth": "3 GB/s", "write_bandwidth": "2 GB/s"},
    },
}


def offer(name, **changes):
    """In the name of a change, two underscores stand for a dot."""
    platform = copy.deepcopy(MACHINE) | {"name": name}
    for path, value in changes.items():
        *parents, key = path.split("__")
        section = platform
        for parent in parents:
            section = section[parent]
        section[key] = value
    return platform
