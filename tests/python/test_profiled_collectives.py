"""Real profiles of two gloo ranks. profiled_ranks.py has the network and each way of training it."""

import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import epochcast
from epochcast.importers import import_workload

WEIGHTS = 32 * 64 + 64 * 48 + 48 * 8
PARAMETERS = WEIGHTS + 64 + 48 + 8
ACTIVATIONS = 4 * 16 * 64
LAYER_BYTES = [4 * 33 * 64, 4 * 65 * 48, 4 * 49 * 8]
NO_REDUCTION = "none of the recorded collectives reduces them"


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profiles")
    subprocess.run([sys.executable, Path(__file__).with_name("profiled_ranks.py"), folder], check=True, timeout=600)
    return folder


def imported(traces, name):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        workload = import_workload(traces / f"{name}.json", train_samples=100_000, sample_size="1 kB")
    return workload, [str(warning.message) for warning in caught]


def number(quantity):
    return float(quantity.split()[0])


def total(workload, key):
    return sum(number(layer.get(key, "0")) for layer in workload["layers"])


def collectives(workload):
    listed = [each for layer in workload["layers"] for each in layer.get("collectives", [])]
    return sorted((each["kind"], number(each["size"]), each["pass"]) for each in listed)


def in_both_passes(kind, *sizes):
    return [(kind, size, direction) for size in sizes for direction in ("forward", "backward")]


# The bytes of the gradients, the other collectives, and the warning.
EXPECTED = {
    "ddp": (4 * PARAMETERS, [], None),
    "small_buckets": (4 * PARAMETERS, [], None),
    "without_shapes": (0, [], "gives no gradient sizes"),
    "unused_parameters": (4 * (PARAMETERS + 1000), [("allreduce", 4 * 7, "update")], "recorded allreduce has 26496 B"),
    "accumulation": (3 * 4 * PARAMETERS, [], None),
    "no_sync": (4 * PARAMETERS, [], "67488 B in a step's 3 passes, but the recorded allreduce has 22496 B"),
    "accumulation_alone": (4 * PARAMETERS, [], "taken to accumulate into the same 22496 B"),
    "reentrant": (4 * PARAMETERS, [], None),
    "reentrant_alone": (4 * PARAMETERS, [], None),
    "not_reentrant": (4 * PARAMETERS, [], None),
    "fp16_hook": (2 * PARAMETERS, [], "the shapes give 22496 B, but the recorded allreduce has 11248 B"),
    # The biases whole, and a column and a row for each matrix.
    "power_sgd": (4 * (120 + (64 + 48 + 8) + (32 + 64 + 48)), [], "the recorded allreduce has 1536 B"),
    "bf16_weights": (2 * PARAMETERS, [], None),
    "bf16_weights_alone": (2 * PARAMETERS, [], None),
    "autocast": (4 * WEIGHTS, [], None),
    "buffers": (4 * PARAMETERS, [("bcast", 1000, "forward")], None),
    "loss_reduced": (4 * PARAMETERS, [("allreduce", 4, "update")], None),
    "only_loss_reduced": (4 * PARAMETERS, [("allreduce", 4, "update")], NO_REDUCTION),
    "reduced_by_hand": (4 * PARAMETERS, [("allreduce", 4, "update")], None),
    "zero": (4 * PARAMETERS, [("bcast", 4 * size, "update") for size in (2048, 3072, 384, 64, 48, 8)], None),
    "fsdp1": (4 * PARAMETERS, in_both_passes("allgather", *LAYER_BYTES), None),
    "fsdp2": (4 * PARAMETERS, in_both_passes("allgather", *LAYER_BYTES), None),
    "tensor_parallel": (
        4 * PARAMETERS,
        [("allreduce", 4 * 16 * 8, "forward"), ("allreduce", ACTIVATIONS, "backward")],
        NO_REDUCTION,
    ),
    "all_to_all": (4 * PARAMETERS, in_both_passes("alltoall", ACTIVATIONS), None),
    "activations_reduced": (4 * PARAMETERS, in_both_passes("allreduce", ACTIVATIONS), None),
    "gathered": (4 * PARAMETERS, in_both_passes("allgather", 2 * ACTIVATIONS), None),
    "functional_collectives": (
        4 * PARAMETERS,
        in_both_passes("allgather", 2 * ACTIVATIONS) + in_both_passes("reduce-scatter", 2 * ACTIVATIONS),
        None,
    ),
    "send_and_receive": (
        4 * PARAMETERS,
        in_both_passes("send", ACTIVATIONS) + in_both_passes("receive", ACTIVATIONS),
        None,
    ),
    "barrier": (4 * PARAMETERS, [("barrier", 0, "update")], None),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_every_collective_has_its_recorded_size(traces, name):
    gradients, others, warning = EXPECTED[name]
    workload, said = imported(traces, name)
    assert total(workload, "gradient") == gradients
    assert collectives(workload) == sorted(others)
    assert [warning in message for message in said] == ([True] if warning else [])


@pytest.mark.parametrize("name", ["fp16_hook", "bf16_weights", "bf16_weights_alone"])
def test_narrow_gradients_are_as_many_parameters(traces, name):
    assert epochcast.layers(imported(traces, name)[0])["parameters"] == PARAMETERS


@pytest.mark.parametrize("name", ["fsdp1", "fsdp2"])
def test_fsdp_scatters_its_gradients(traces, name):
    assert imported(traces, name)[0]["gradient_reduction"] == {"kind": "reduce-scatter"}


@pytest.mark.parametrize(("name", "precision"), [("autocast", "bf16"), ("fp16_hook", "fp32"), ("power_sgd", "fp32")])
@pytest.mark.filterwarnings("ignore:.*gradients")
def test_the_precision_is_that_of_the_products(traces, name, precision):
    assert set(epochcast.read(traces / f"{name}.json", device="knl-7250")["precision"]) == {precision}


def test_waiting_for_another_rank_is_no_compute(traces):
    workload, _ = imported(traces, "late_peer")
    waits = epochcast.read(traces / "late_peer.json", device="knl-7250")["trace_step_s"].iloc[0]
    work = (total(workload, "forward") + total(workload, "backward") + number(workload["optimizer_time"])) / 1e6
    assert work < waits / 5  # The shortest of the three waits is a quarter of their sum.


@pytest.mark.parametrize("name", ["fsdp2", "all_to_all", "send_and_receive", "zero"])
@pytest.mark.filterwarnings("ignore::epochcast.errors.PredictionWarning")
def test_the_collectives_move_with_the_network(traces, name):
    workload, _ = imported(traces, name)
    for layer in workload["layers"]:
        layer.pop("gradient", None)

    def step(bandwidth):
        network = {"platform.network.link_bandwidth": bandwidth}
        return epochcast.predict(
            platform="abci", workload=workload, nodes=2, local_batch=1, epochs=1, set=network
        ).step_s

    # At 1 MB/s, one tensor of activations takes 4 ms.
    assert step("1 MB/s") - step("10 GB/s") > ACTIVATIONS / 1e6
