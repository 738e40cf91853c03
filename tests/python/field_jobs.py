"""Small jobs, each bound by something else, on which test_fields.py changes one field at a time."""

DEVICE = {
    "name": "plain",
    "peak": {"fp64": "10 TFLOP/s", "fp32": "20 TFLOP/s", "tf32": "150 TFLOP/s", "bf16": "300 TFLOP/s",
             "mixed-fp16": "300 TFLOP/s", "fp8": "600 TFLOP/s", "mxfp8": "600 TFLOP/s", "fp4": "1200 TFLOP/s"},
    "memory": "80 GB", "memory_bandwidth": "2 TB/s", "units": 108, "power": "400 W",
}  # fmt: skip
TIER = {"capacity": "1 PB", "read_bandwidth": "10 GB/s", "write_bandwidth": "10 GB/s", "client_bandwidth": "5 GB/s",
        "metadata_rate": "100000 /s"}  # fmt: skip
MACHINE = {
    "name": "plain",
    "nodes": 64,
    "node": {"device": DEVICE, "devices": 4, "nics": 1, "cores": 32, "memory": "512 GB", "host_bandwidth": "25 GB/s",
             "fabric": {"kind": "switch", "bandwidth": "100 GB/s", "latency": "1 us"}, "price": 100000},
    "network": {"topology": "fat-tree", "link_bandwidth": "25 Gbit/s", "latency": "2 us", "nodes_per_leaf": 2,
                "nodes_per_group": 4},
    "storage": {"shared": TIER, "burst_buffer": TIER, "local": {"capacity": "2 TB", "read_bandwidth": "1 GB/s"}},
}  # fmt: skip
TORUS = {"topology": "torus", "dimensions": [4, 4, 4], "link_bandwidth": "25 Gbit/s", "latency": "2 us"}
DRAGONFLY = {"topology": "dragonfly", "link_bandwidth": "25 Gbit/s", "latency": "2 us", "nodes_per_group": 4}

DATA_SET = {"name": "plain", "train_samples": 200000, "eval_samples": 20000, "sample_size": "200 kB"}
CONVOLUTION = {"op": "conv", "channels": 64, "kernel": 3, "then": ["batchnorm", "relu"]}
NETWORK = DATA_SET | {
    "input": [16, 64, 64],
    "layers": [CONVOLUTION | {"repeat": 4}, {"op": "avgpool", "kernel": 8, "then": ["flatten"]},
               {"op": "dense", "features": 4096, "repeat": 2}],
}  # fmt: skip
TRANSFORMER = {"layers": 8, "hidden": 1024, "heads": 16, "vocabulary": 32000, "sequence": 2048}
EXPERTS = TRANSFORMER | {"experts": 8, "experts_per_token": 2, "expert_ffn": 2048}
LATENT = TRANSFORMER | {"kv_lora_rank": 256, "q_lora_rank": 512, "rope_head_dim": 32}
STACK = {"name": "plain"}
POINTS = [{"global_batch": 256, "epochs": 10, "sd": 1}, {"global_batch": 4096, "epochs": 20, "sd": 1}]

CNN = {"platform": MACHINE, "workload": NETWORK, "stack": STACK, "nodes": 8, "local_batch": 32, "staging": "ram",
       "precision": "mixed-fp16", "epochs": 10}  # fmt: skip
STREAMED = CNN | {"staging": "none", "workload": NETWORK | {"sample_size": "20 MB"}}
CONVERGING = CNN | {"epochs": None, "workload": NETWORK | {"convergence": {"points": POINTS}}}
LLM = {"platform": MACHINE, "workload": {"name": "plain", "transformer": TRANSFORMER}, "stack": STACK, "nodes": 4,
       "global_batch": 64, "micro_batch": 1, "precision": "bf16"}  # fmt: skip
MOE = LLM | {"workload": {"name": "plain", "transformer": EXPERTS}}
SERVED = CNN | {
    "nodes": 2,
    "sync": {"method": "parameter-server", "servers": 1, "tolerance": 0.05},
    "jitter": {"cv": 0.3},
}


def program(*phases, **keys):
    return {"platform": MACHINE, "nodes": 4, "workload": {"name": "plain", "program": {"phases": list(phases), **keys}}}


def trace(*nodes, **keys):
    section = {"ranks": 8, "classes": [{"ranks": "0-7", "nodes": list(nodes)}], **keys}
    return {"platform": MACHINE, "workload": {"name": "plain", "trace": section}}


def layers(shape, *items, **keys):
    return CNN | {"workload": DATA_SET | {"input": shape, "layers": list(items), **keys}}
