"""Transformers and parallel layouts, against answers worked by hand."""

import copy
import itertools
import json
import random
import re

import pytest

import epochcast

GIB = 2**30
LLAMA3_8B = {
    "layers": 32,
    "hidden": 4096,
    "heads": 32,
    "kv_heads": 8,
    "ffn_hidden": 14336,
    "gated": True,
    "vocabulary": 128256,
    "sequence": 8192,
}
GPT3 = {"layers": 96, "hidden": 12288, "heads": 96, "vocabulary": 0, "sequence": 2048}
MIXTRAL = dict(LLAMA3_8B, vocabulary=32000, sequence=4096, experts=8, experts_per_token=2)
SMALL = {
    "layers": 8,
    "hidden": 2048,
    "heads": 16,
    "kv_heads": 4,
    "ffn_hidden": 8192,
    "gated": True,
    "vocabulary": 32000,
    "sequence": 2048,
}
SMALL_EXPERTS = dict(SMALL, experts=8, experts_per_token=2, expert_ffn=2048)


def machine(devices=8, fabric="300 GB/s", link="25 GB/s", latency="0 us", **network):
    return {
        "name": "plain",
        "nodes": 4096,
        "node": {
            "device": "h100-sxm5",
            "devices": devices,
            "nics": devices,
            "fabric": {"kind": "switch", "bandwidth": fabric, "latency": latency},
        },
        "network": {"topology": "fat-tree", "link_bandwidth": link, "latency": latency, **network},
    }


def predict(model, platform=None, **keys):
    keys = {"stack": "ideal", "precision": "bf16", "check_memory": False, "sensitivities": False, **keys}
    workload = {"name": "model", "transformer": model} if "hidden" in model else model
    return epochcast.predict(platform=platform or machine(), workload=workload, **keys)


def timed(*layers):
    layers = [dict({"op": "timed", "gradient": "0 B"}, **layer) for layer in layers]
    return {"name": "timed", "train_samples": 10**6, "sample_size": "0 B", "layers": layers}


EIGHT_LAYERS = timed({"repeat": 8, "forward": "0.5 ms", "backward": "1 ms"})


def pipeline_ms(workload, micro_batches, stages=4, **keys):
    keys = dict(nodes=stages, pipeline_parallel=stages, global_batch=micro_batches, micro_batch=1, epochs=1, **keys)
    return 1e3 * predict(workload, machine(devices=1), **keys).step_s


def test_known_answer_19_parameters_and_operations():
    run = predict(LLAMA3_8B, devices=1, global_batch=1)
    assert run.parameters == 8_030_261_248
    peak = epochcast.show("h100-sxm5")["peak"]["bf16"]
    assert run.mfu * float(peak.split()[0]) * 1e12 / run.tokens_per_s == pytest.approx(51_470_401_536, rel=1e-12)


def test_lora_trains_only_its_adapters():
    llama2_70b = {
        "layers": 80,
        "hidden": 8192,
        "heads": 64,
        "kv_heads": 8,
        "ffn_hidden": 28672,
        "gated": True,
        "vocabulary": 32000,
    }
    run = predict(dict(llama2_70b, lora_rank=16, sequence=8192), devices=2, global_batch=2)
    assert run.trained_parameters == 80 * 16 * (8192 + 10240 + 2 * 8192)
    assert run.breakdown["memory"]["weights_bytes"] == 2 * run.parameters
    assert run.sent["data_bytes"] == pytest.approx(2 * run.trained_parameters)


@pytest.mark.parametrize(("split_sequence", "sent"), [(False, 352_321_536), (True, 440_401_920)])
def test_tensor_parallel_traffic_of_a_gpt3_layer(split_sequence, sent):
    run = predict(dict(GPT3, layers=1), nodes=1, global_batch=1, tensor_parallel=8, sequence_parallel=split_sequence)
    assert run.sent["tensor_bytes"] == pytest.approx(sent)


def test_only_the_forward_all_reduces_block_and_overlap_hides_those_too():
    keys = {"nodes": 1, "global_batch": 1, "tensor_parallel": 8}
    blocking = predict(dict(GPT3, layers=1), **keys).breakdown["communication"]["tensor_s"]
    assert blocking == pytest.approx(352_321_536 / 300e9 / 2)
    assert predict(dict(GPT3, layers=1), tp_overlap=True, **keys).breakdown["step"]["communication_s"] == 0


@pytest.mark.parametrize(
    ("keys", "milliseconds"),
    [
        ({"pipeline_schedule": "1f1b"}, 33),
        ({"pipeline_schedule": "gpipe"}, 33),
        ({"pipeline_schedule": "interleaved", "virtual_stages": 2}, 28.5),
        ({"pipeline_schedule": "zero-bubble"}, 27),
    ],
)
def test_known_answer_18_pipelines(keys, milliseconds):
    assert pipeline_ms(EIGHT_LAYERS, 8, **keys) == pytest.approx(milliseconds)


def test_a_long_update_is_its_passes_and_one_bubble():
    """Only a few of these micro-batches are listed, so this tests how the rest are counted."""
    layers = timed({"repeat": 24, "forward": "1 ms", "backward": "2 ms"})
    for stages, batches in itertools.product((2, 3, 4), (12, 101, 1200)):
        each = 72 / stages
        bubbles = {"1f1b": (stages - 1) * each, "gpipe": (stages - 1) * each, "zero-bubble": (stages - 1) * each / 3}
        for schedule, bubble in bubbles.items():
            assert pipeline_ms(layers, batches, stages, pipeline_schedule=schedule) == pytest.approx(
                batches * each + bubble
            )
        interleaved = pipeline_ms(layers, batches, stages, virtual_stages=2)
        assert interleaved == pytest.approx(batches * each + (stages - 1) * each / 2)


def test_the_slowest_of_uneven_stages_sets_the_pace():
    layers = timed({"repeat": 3, "forward": "1 ms", "backward": "2 ms"}, {"forward": "2 ms", "backward": "4 ms"})
    assert pipeline_ms(layers, 100) == pytest.approx(3 * 3 + 100 * 6)
    # Two stages cut them into 9 and 6 ms, or 6 and 9, and never into 3 and 12.
    assert pipeline_ms(layers, 100, stages=2, pipeline_schedule="gpipe") == pytest.approx(6 + 100 * 9)


def test_no_schedule_deadlocks_whatever_its_sizes():
    layers = timed({"repeat": 15, "forward": "1 ms", "backward": "2 ms"})
    for stages, chunks, batches in itertools.product((2, 3, 5), (1, 2, 3), (1, 2, 4, 7, 9, 23)):
        assert pipeline_ms(layers, batches, stages, virtual_stages=chunks) >= batches * 45 / stages


@pytest.mark.parametrize(
    ("sharding", "gigabytes"), [("none", 120), ("optimizer", 31.40625), ("gradients", 16.640625), ("full", 1.875)]
)
def test_memory_of_zero_stages(sharding, gigabytes):
    # 7.5e9 parameters, in a list whose gradients are stated in fp32.
    layers = timed({"repeat": 30, "forward": "1 ms", "backward": "2 ms", "gradient": "1 GB"})
    run = predict(SMALL, nodes=8, global_batch=64, sharding=sharding)
    parts = run.breakdown["memory"]
    state = parts["weights_bytes"] + parts["gradients_bytes"] + parts["optimizer_bytes"]
    assert state / run.parameters * 7.5 == pytest.approx(gigabytes)
    assert sum(parts.values()) == pytest.approx(run.memory_bytes)
    # A list of layers adds up its gradients in fp32.
    of_list = predict(dict(layers, optimizer="adam"), nodes=8, local_batch=1, sharding=sharding, epochs=1)
    held = {"none": 1, "optimizer": 1}.get(sharding, 1 / 64)
    assert of_list.breakdown["memory"]["gradients_bytes"] == pytest.approx(30e9 * held)


@pytest.mark.parametrize(
    ("keys", "layer_bytes", "first_stage_gib"),
    [
        ({}, 2_868_903_936, None),
        ({"tensor_parallel": 8}, 578_813_952, 66.84375),
        ({"tensor_parallel": 8, "sequence_parallel": True, "recompute": "selective"}, 106_954_752, 12.3515625),
    ],
)
def test_activations_of_gpt3(keys, layer_bytes, first_stage_gib):
    def activations(layers, **more):
        run = predict(dict(GPT3, layers=layers), attention="unfused", micro_batch=1, **keys, **more)
        return run.breakdown["memory"]["activations_bytes"]

    assert activations(1, devices=keys.get("tensor_parallel", 1), global_batch=1) == layer_bytes
    if first_stage_gib:
        assert activations(96, nodes=8, global_batch=64, pipeline_parallel=8, virtual_stages=3) == first_stage_gib * GIB


@pytest.mark.parametrize(("fp32_gradients", "sent"), [(False, 1_145_088_000), (True, 1_526_784_000)])
def test_traffic_of_a_fully_sharded_llama_block(fp32_gradients, sent):
    stack = {"name": "textbook", "ideal": True, "fp32_gradients": fp32_gradients}
    one, two = (
        predict(dict(LLAMA3_8B, layers=layers), stack=stack, nodes=1, global_batch=8, sharding="full").sent[
            "data_bytes"
        ]
        for layers in (1, 2)
    )
    assert two - one == pytest.approx(sent)


def test_prefetching_leaves_only_the_first_gather_and_the_last_scatter():
    # Each layer's weights take 2 ms to gather over two nodes, and its gradients 4 ms to scatter.
    layers = timed({"repeat": 12, "forward": "10 ms", "backward": "20 ms", "gradient": "200 MB"})
    keys = {"nodes": 2, "local_batch": 1, "sharding": "full", "epochs": 1}
    assert predict(layers, machine(devices=1), **keys).step_s == pytest.approx(0.360 + 0.002 + 0.004)
    serial = predict(layers, machine(devices=1), sync={"overlap": False}, **keys)
    assert serial.step_s == pytest.approx(0.360 + 12 * (0.002 + 0.002 + 0.004))


def test_hybrid_sharding_sends_only_shards_between_nodes():
    keys = {"nodes": 4, "global_batch": 32, "sharding": "full"}
    hybrid = predict(SMALL, machine(link="2 GB/s"), shard_group=8, **keys)
    weights = 2 * hybrid.parameters
    assert hybrid.sent["data_bytes"] == pytest.approx(3 * weights * 7 / 8 + 2 * weights / 8 * 3 / 4)
    assert hybrid.step_s < predict(SMALL, machine(link="2 GB/s"), **keys).step_s


def test_ring_attention_traffic():
    run = predict(dict(LLAMA3_8B, layers=1), devices=4, global_batch=1, context_parallel=4, sequence_length=32768)
    # Backward it sends the keys and values again, and their gradients.
    assert run.sent["context_bytes"] == pytest.approx(3 * 100_663_296)


def test_all_to_all_attention_must_deal_the_key_value_heads_evenly():
    model = dict(LLAMA3_8B, layers=1, hidden=6144, heads=48, kv_heads=12)
    with pytest.raises(epochcast.InputError, match="to 8 ranks, which neither divides the 12 key-value heads"):
        predict(model, machine(devices=8), devices=8, global_batch=1, context_parallel=8, context_exchange="all-to-all")


@pytest.mark.parametrize(("ranks", "kv_heads"), [(4, 8), (16, 16)])
def test_all_to_all_attention_blocks_for_its_traffic_and_does_the_work_of_a_ring(ranks, kv_heads):
    keys = {"devices": ranks, "global_batch": 1, "context_parallel": ranks, "sequence_length": 32768}
    model, node = dict(LLAMA3_8B, layers=1), machine(devices=ranks)
    run = predict(model, node, context_exchange="all-to-all", sync={"overlap": False}, **keys)
    # Queries, keys, values and the output, in each pass. Sixteen ranks need two copies of the eight heads of keys.
    sent = 2 * (32768 / ranks) * (2 * 32 + 2 * kv_heads) * 128 * 2 * (ranks - 1) / ranks
    assert run.sent["context_bytes"] == pytest.approx(sent)
    assert run.breakdown["communication"]["context_s"] == pytest.approx(sent / 300e9)
    ring = predict(model, node, **keys)
    assert run.breakdown["step"]["compute_s"] == pytest.approx(ring.breakdown["step"]["compute_s"], rel=0.01)


def test_expert_traffic():
    run = predict(dict(MIXTRAL, layers=1), nodes=1, global_batch=8, expert_parallel=8, sync={"overlap": False})
    assert run.sent["expert_bytes"] == pytest.approx(234_881_024)
    assert run.breakdown["communication"]["expert_s"] == pytest.approx(234_881_024 / 300e9)
    # Each rank's one expert gets 8,192 tokens, as much work as a dense layer of twice the width has on its own 4,096.
    dense = predict(dict(LLAMA3_8B, layers=1, vocabulary=32000, sequence=4096, ffn_hidden=2 * 14336), devices=1)
    assert run.breakdown["step"]["compute_s"] == pytest.approx(dense.breakdown["step"]["compute_s"], rel=0.05)


def test_narrow_precisions_speed_up_only_the_linear_layers():
    platform = copy.deepcopy(machine())
    platform["node"]["device"] = "b200"
    step = {each: predict(LLAMA3_8B, platform, devices=1, precision=each).step_s for each in ("bf16", "fp8", "fp4")}
    assert step["bf16"] / 2 < step["fp8"] < step["bf16"]
    assert step["bf16"] / 4 < step["fp4"] < step["fp8"]
    platform["node"]["device"] = "a100-sxm4-80gb"
    assert any("no higher peak" in each for each in predict(LLAMA3_8B, platform, devices=1, precision="fp8").warnings)


def test_traffic_of_different_axes_contends():
    """Experts and sharded weights both cross the one slow NIC, which has to carry all their bytes."""
    run = predict(SMALL_EXPERTS, machine(devices=1, link="1 GB/s"), nodes=4, expert_parallel=4, sharding="full")
    sent = run.sent["expert_bytes"], run.sent["data_bytes"]
    assert run.step_s >= sum(sent) / 1e9 > 1.1 * max(sent) / 1e9


def test_the_host_limits_a_small_model_and_graphs_lift_that():
    small = {"layers": 12, "hidden": 512, "heads": 8, "vocabulary": 8000, "sequence": 128}
    keys = {"stack": "megatron-24.08", "devices": 1, "global_batch": 1}
    eager = predict(small, **keys)
    assert eager.bottleneck.startswith("overhead")
    assert predict(small, graphs=True, **keys).step_s < eager.step_s / 2


def random_layout(rng):
    while True:
        t, c, p, x, d = (rng.choice(each) for each in ([1, 2, 4], [1, 1, 2], [1, 2, 4], [1, 1, 2, 4], [1, 2, 4]))
        if t * c * p * d in (8, 16, 32) and t * c * d % x == 0:
            break
    schedule = rng.choice(["1f1b", "interleaved", "gpipe", "zero-bubble"])
    return {
        "model": SMALL_EXPERTS if x > 1 else SMALL,
        "platform": machine(devices=4, latency="1 us", nodes_per_leaf=2, oversubscription=rng.choice([1, 2])),
        "stack": rng.choice(["ideal", "megatron-24.08"]),
        "devices": t * c * p * d,
        "global_batch": d * rng.choice([2, 5, 14]),
        "micro_batch": 1,
        "tensor_parallel": t,
        "context_parallel": c,
        "pipeline_parallel": p,
        "expert_parallel": x,
        "pipeline_schedule": schedule,
        "virtual_stages": 2 if schedule == "interleaved" else 1,
        "sharding": rng.choice(["none", "optimizer", "gradients", "full"]),
        "sequence_parallel": rng.random() < 0.5,
        "tp_overlap": rng.random() < 0.5,
        "recompute": rng.choice(["none", "selective", "full"]),
        "context_exchange": rng.choice(["ring", "all-to-all"]),
    }


@pytest.mark.parametrize("seed", range(40))
def test_combined_layouts_agree_with_every_rank_and_message(seed):
    layout = random_layout(random.Random(seed))
    folded = predict(**layout)
    assert folded.step_s == pytest.approx(predict(**layout, exhaustive=True).step_s, rel=0.05)
    assert sum(folded.breakdown["step"].values()) == pytest.approx(folded.step_s)


def test_a_cnn_can_be_sharded_and_pipelined():
    keys = {
        "platform": "abci",
        "workload": "resnet50",
        "nodes": 2,
        "global_batch": 256,
        "epochs": 1,
        "sensitivities": False,
    }
    whole = epochcast.predict(**keys)
    assert epochcast.predict(**keys, sharding="full").memory_bytes < whole.memory_bytes
    keys.update(pipeline_parallel=4, micro_batch=8, sharding="optimizer")
    staged = epochcast.predict(**keys)
    assert staged.breakdown["step"]["bubble_s"] > 0
    assert staged.step_s == pytest.approx(epochcast.predict(**keys, exhaustive=True).step_s, rel=0.05)


def test_micro_batches_are_the_passes_of_one_step():
    keys = {"platform": "abci", "workload": "resnet50", "nodes": 2, "epochs": 1, "sensitivities": False}
    passes = epochcast.predict(**keys, local_batch=16, grad_accumulation=4)
    update = epochcast.predict(**keys, local_batch=64, micro_batch=16)
    assert (update.global_batch, update.step_s) == (4 * passes.global_batch, pytest.approx(4 * passes.step_s))
    with pytest.raises(epochcast.InputError, match="does not go with grad_accumulation"):
        epochcast.predict(**keys, micro_batch=16, grad_accumulation=4)


def test_a_data_set_turns_the_step_into_a_run():
    keys = {"nodes": 1, "global_batch": 8, "sharding": "full"}
    assert "train_epoch_s" not in predict(LLAMA3_8B, **keys)
    run = predict(LLAMA3_8B, train_tokens=1000 * 8 * 8192, **keys)
    assert run.time_to_train_s == pytest.approx(1000 * run.step_s)


def settings_in(advice):
    return {key: int(value) if value.isdigit() else value for key, value in re.findall(r"(\w+)=([\w-]+)", advice)}


@pytest.mark.parametrize(
    "keys",
    [
        {"model": LLAMA3_8B, "nodes": 1, "global_batch": 8, "sharding": "none"},
        {"model": LLAMA3_8B, "nodes": 1, "local_batch": 16, "sharding": "full"},
        {"model": LLAMA3_8B, "nodes": 1, "global_batch": 8, "sequence_length": 262144},
        {"model": GPT3, "nodes": 1, "global_batch": 8},
        {
            "model": GPT3,
            "nodes": 8,
            "global_batch": 512,
            "tensor_parallel": 4,
            "pipeline_parallel": 2,
            "attention": "unfused",
        },
        {"model": dict(MIXTRAL, experts=64), "nodes": 4, "global_batch": 64},
    ],
)
def test_the_advice_for_a_job_that_does_not_fit_works(keys):
    keys = dict(keys, stack="megatron-24.08")
    assert not predict(**keys).fits
    with pytest.raises(epochcast.InputError, match="it fits with") as refusal:
        predict(**keys, check_memory=True)
    for advice in str(refusal.value).split("it fits with")[1].split(", or with"):
        assert predict(**{**keys, **settings_in(advice)}, check_memory=True).fits


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"tensor_parallel": 3}, "tensor_parallel 3 x context_parallel 1 x pipeline_parallel 1 = 3 does not divide"),
        ({"nodes": 3, "global_batch": 48, "tensor_parallel": 6}, "6 does not divide the 32 heads"),
        ({"tensor_parallel": 4, "pipeline_parallel": 3}, "does not divide the 32 devices"),
        ({"global_batch": 12, "tensor_parallel": 4}, "12 does not divide among the 8 replicas"),
        ({"micro_batch": 4}, "4 does not divide the local batch of 2"),
        (
            {"nodes": 8, "tensor_parallel": 8, "context_parallel": 8, "context_exchange": "all-to-all"},
            "8 does not divide the 4 heads of a tensor rank",
        ),
        ({"expert_parallel": 3}, "3 does not divide the 8 experts"),
        ({"pipeline_parallel": 16, "virtual_stages": 4}, "more than the 32 layers"),
        ({"sharding": "full", "shard_group": 12}, "12 does not divide the 32 ranks"),
    ],
)
def test_degrees_that_do_not_divide_are_named_with_layouts_that_work(keys, named):
    keys = {"nodes": 4, "global_batch": 64, **keys}
    with pytest.raises(epochcast.InputError, match=named) as refusal:
        predict(MIXTRAL, **keys)
    nearest = re.split(", or |; or take", str(refusal.value).split("the nearest layouts that work:")[1])
    for advice in nearest:
        assert predict(MIXTRAL, **{**keys, **settings_in(advice)}).step_s > 0


def test_a_timeline_has_every_stage_and_changes_no_figure(tmp_path):
    keys = {"nodes": 2, "global_batch": 40, "tensor_parallel": 2, "pipeline_parallel": 4, "stack": "megatron-24.08"}
    with_timeline = predict(SMALL, timeline=tmp_path / "step.json", **keys)
    assert with_timeline.step_s == pytest.approx(predict(SMALL, **keys).step_s, rel=1e-12)
    events = [each for each in json.loads((tmp_path / "step.json").read_text())["traceEvents"] if each["ph"] == "X"]
    streams = {f"stage {stage} {stream}" for stage in range(4) for stream in ("compute", "sends", "gradients")}
    assert streams <= {each["cat"] for each in events}
    assert "backward 20 chunk 1" in {each["name"] for each in events}
