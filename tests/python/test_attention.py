"""Fused attention, recomputation and narrow precisions in lists of layers. The answers are worked out by hand."""

import pytest

import epochcast

DEVICE = {
    "peak": {"fp32": "10 TFLOP/s", "bf16": "100 TFLOP/s", "fp8": "200 TFLOP/s", "fp4": "400 TFLOP/s"},
    "memory": "80 GB",
    "memory_bandwidth": "10 TB/s",
}
TOKENS, HEADS, WIDTH = 4096, 8, 64
TENSOR = TOKENS * HEADS * WIDTH  # The elements of the query, key, value or output.
SCORES = HEADS * TOKENS * TOKENS
PROJECTIONS = [{"name": name, "op": "dense", "features": WIDTH, "from": "input"} for name in "qkv"]
WRITTEN_OUT = [
    {"op": "matmul", "from": ["q", "k"], "transpose": True, "then": ["scale", "softmax"]},
    {"name": "weights", "op": "dropout"},
    {"name": "core", "op": "matmul", "from": ["weights", "v"]},
]


def layers(entries, shape=(HEADS, TOKENS, WIDTH), **options):
    workload = {"train_samples": 1, "sample_size": "1 B", "input": shape, "layers": entries}
    return epochcast.layers(workload, **{"device": DEVICE, "precision": "bf16", "ideal": True, **options})


def attention(**keys):
    return [*PROJECTIONS, {"name": "core", "op": "attention", "from": ["q", "k", "v"], **keys}]


@pytest.mark.parametrize(("causal", "share"), [(False, 1), (True, 0.5)])
def test_fused_attention_has_its_products_and_no_scores_in_memory(causal, share):
    core = layers(attention(fused=True, causal=causal), batch=3)["layers"][-1]
    assert core["forward_flops"] == 3 * share * 4 * SCORES * WIDTH
    assert core["backward_flops"] == 2.5 * core["forward_flops"]
    assert core["forward_s"] == pytest.approx(core["forward_flops"] / 100e12)
    assert (core["forward_bytes"], core["backward_bytes"]) == (3 * 4 * 2 * TENSOR, 3 * 8 * 2 * TENSOR)
    assert core["kept_bytes"] == 3 * (2 * TENSOR + 4 * HEADS * TOKENS)
    assert core["kernels"] == 2


def test_a_mask_saves_unfused_attention_nothing():
    core = layers(attention(causal=True))["layers"][-1]
    assert (core["forward_flops"], core["backward_flops"]) == (4 * SCORES * WIDTH, 8 * SCORES * WIDTH)
    assert core["kept_bytes"] == 2 * SCORES


def test_the_option_overrides_the_layers_either_way():
    assert layers(attention(), attention="fused") == layers(attention(fused=True))
    assert layers(attention(fused=True), attention="unfused") == layers(attention())


def test_heads_may_share_keys_and_have_wider_values():
    entries = [
        {"name": name, "op": "dense", "features": features, "from": "input"}
        for name, features in (("q", 8 * 16), ("k", 2 * 16), ("v", 2 * 32))
    ]
    entries.append({"op": "attention", "from": ["q", "k", "v"], "heads": 8, "kv_heads": 2, "fused": True})
    core = layers(entries, (100, 7))["layers"][-1]
    assert core["output_shape"] == [100, 8 * 32]
    assert core["forward_flops"] == 2 * 8 * 100 * 100 * (16 + 32)
    assert core["forward_bytes"] == 2 * 100 * (128 + 32 + 64 + 256)


@pytest.mark.parametrize(
    ("shape", "keys", "message"),
    [
        ((10, 16), {}, "heads: is missing"),
        ((10, 16), {"heads": 4, "kv_heads": 3}, "3 kv_heads do not divide 4 heads"),
        ((10, 16), {"heads": 4, "kv_heads": 2}, "do not join up"),
        ((4, 10, 16), {"heads": 4}, r"`heads` needs \[tokens, features\]"),
    ],
)
def test_heads_that_do_not_fit_are_refused(shape, keys, message):
    with pytest.raises(epochcast.InputError, match=message):
        layers([{"op": "attention", **keys}], shape)


def test_attention_that_is_written_out_fuses_to_the_same_as_the_layer():
    fused, whole = layers(PROJECTIONS + WRITTEN_OUT, attention="fused"), layers(attention(fused=True))
    for figure in ("forward_flops", "backward_flops", "kernel_s", "memory_bytes"):
        assert fused[figure] == whole[figure]
    assert layers(PROJECTIONS + WRITTEN_OUT)["memory_bytes"] > 4 * 2 * SCORES > 20 * fused["memory_bytes"]


@pytest.mark.parametrize(
    "entries",
    [
        [*WRITTEN_OUT, {"op": "dense", "from": "weights", "features": 1}],
        [*WRITTEN_OUT, {"op": "matmul", "from": ["weights", "k"]}],
        [{**WRITTEN_OUT[0], "then": ["relu"]}, *WRITTEN_OUT[1:]],
    ],
    ids=["a layer reads the scores", "two products read them", "no softmax"],
)
def test_other_products_do_not_fuse(entries):
    assert layers(PROJECTIONS + entries, attention="fused") == layers(PROJECTIONS + entries)


def test_a_learnt_bias_on_the_scores_keeps_its_parameters():
    bias = {"op": "generic", "type": "bias", "parameters": 1000}
    entries = [*PROJECTIONS, {**WRITTEN_OUT[0], "then": []}, bias, {"op": "softmax"}, *WRITTEN_OUT[1:]]
    result = layers(entries, attention="fused")
    assert sum(layer["parameters"] for layer in result["layers"]) == 3 * (WIDTH + 1) * WIDTH + 1000
    assert result["layers"][-1]["fused"]


@pytest.mark.parametrize(("core", "kept"), [(attention(), 1), (PROJECTIONS + WRITTEN_OUT, 2)])
def test_selective_recomputation_holds_the_scores_of_one_layer_at_a_time(core, kept):
    stack = [{"repeat": 5, "layers": core}]
    plain, selective = layers(stack), layers(stack, recompute="selective")
    assert plain["memory_bytes"] - selective["memory_bytes"] == 4 * kept * 2 * SCORES
    assert selective["backward_flops"] - plain["backward_flops"] == 5 * 4 * SCORES * WIDTH
    assert layers(stack, recompute="selective", attention="fused") == layers(stack, attention="fused")


BLOCK = [{"op": "dense", "features": 400, "then": ["gelu"]}, {"op": "dense", "features": 100}]


def bytes_of_a_sample(entries, **options):
    one, two = (layers(entries, (100,), batch=batch, **options)["memory_bytes"] for batch in (1, 2))
    return two - one


def test_full_recomputation_keeps_the_input_of_each_block_and_runs_it_again():
    stack = [{"repeat": 10, "layers": BLOCK}]
    # Beside what is kept, there are two gradients of 400.
    assert bytes_of_a_sample(stack) == 2 * (10 * 900 + 800)
    assert bytes_of_a_sample(stack, recompute="full") == 2 * (10 * 100 + 800 + 800)
    plain, full = layers(stack, (100,)), layers(stack, (100,), recompute="full")
    assert full["backward_flops"] == plain["backward_flops"] + plain["forward_flops"]
    own = [{**stack[0], "recompute": True}]
    assert layers(own, (100,)) == full
    assert layers(own, (100,), recompute="none") == plain


def test_layers_without_blocks_are_cut_where_they_are_narrow():
    result = layers(BLOCK * 8, (100,), recompute="full")
    assert [layer["recompute_group"] for layer in result["layers"]] == [1 + place // 3 for place in range(24)]


def test_a_chain_of_n_layers_keeps_about_twice_the_root_of_n():
    chain = [{"op": "dense", "features": 100, "repeat": 400}]
    assert bytes_of_a_sample(chain) == 2 * 100 * (400 + 2)
    assert bytes_of_a_sample(chain, recompute="full") == pytest.approx(2 * 100 * (2 * 20 + 2), rel=0.05)


def test_layers_that_name_one_group_are_recomputed_together():
    named = [{**layer, "recompute_group": f"block {number}"} for number in range(10) for layer in BLOCK]
    assert bytes_of_a_sample(named) == bytes_of_a_sample([{"repeat": 10, "layers": BLOCK, "recompute": True}])


def test_a_timed_layer_runs_its_forward_pass_again():
    timed = [{"op": "timed", "forward": "1 ms", "backward": "2 ms", "repeat": 3}]
    assert layers(timed, recompute="full")["kernel_s"] == pytest.approx(12e-3)


@pytest.mark.parametrize("name", ["resnet50", "densenet121", "deepcam", "unet3d", "bert-large", "opencatalyst"])
def test_full_recomputation_trades_time_for_memory_in_real_networks(name):
    plain, full = (
        epochcast.layers(name, device="h100-sxm5", batch=256, recompute=recompute) for recompute in ("none", "full")
    )
    assert full["memory_bytes"] < 0.75 * plain["memory_bytes"]
    assert 1.1 < full["kernel_s"] / plain["kernel_s"] < 1.5


def test_openfolds_attention_fuses():
    plain, fused = (epochcast.layers("openfold", device=DEVICE, attention=kind) for kind in ("unfused", "fused"))
    assert fused["forward_flops"] == pytest.approx(plain["forward_flops"])
    assert fused["memory_bytes"] < plain["memory_bytes"]
    assert fused["kernel_s"] < 0.95 * plain["kernel_s"]


@pytest.mark.parametrize(("precision", "peak"), [("fp8", 200e12), ("mxfp8", 200e12), ("fp4", 400e12)])
def test_only_the_products_of_dense_layers_run_in_a_narrow_precision(precision, peak):
    entries = [{"op": "dense", "features": 4096, "bias": False}, {"op": "attention", "heads": 8, "then": ["gelu"]}]
    wide, narrow = (layers(entries, (4096, 4096), precision=each) for each in ("bf16", precision))
    assert narrow["layers"][0]["forward_s"] == pytest.approx(2 * 4096**3 / peak)
    assert narrow["layers"][1:] == wide["layers"][1:]
    assert (narrow["memory_bytes"], narrow["optimizer_s"]) == (wide["memory_bytes"], wide["optimizer_s"])


def test_fitted_products_gain_from_fp8_only_where_the_device_has_it():
    def gain(device):
        entries = [{"op": "dense", "features": 8192, "bias": False}]
        wide, narrow = (
            layers(entries, (8192, 8192), device=device, precision=each, ideal=False)["layers"][0]["forward_s"]
            for each in ("bf16", "fp8")
        )
        return wide / narrow

    assert 1.3 < gain("h100-sxm5") <= 2
    assert gain("a100-sxm4-80gb") == pytest.approx(1)


def vision_transformer(**attention):
    """Of 176 million parameters, on 16,200 patches."""
    block = [
        {"op": "layernorm"},
        {"op": "dense", "features": 3072},
        {"op": "slice", "shape": [16200, 1024]},
        {"op": "attention", "heads": 16, **attention},
        {"op": "dense", "features": 1024},
        {"name": "attended", "op": "add", "from": ["previous", "input"], "then": ["layernorm"]},
        {"op": "dense", "features": 4096, "then": ["gelu"]},
        {"op": "dense", "features": 1024},
        {"op": "add", "from": ["previous", "attended"]},
    ]
    data = {"train_samples": 1000, "sample_size": "1 MB", "optimizer": "adam"}
    return {**data, "input": [16200, 1024], "layers": [{"repeat": 14, "layers": block}]}


def test_a_scenarios_keys_make_a_vision_transformer_fit():
    job = {"platform": "eos", "nodes": 2, "local_batch": 1, "epochs": 1, "precision": "bf16", "sensitivities": False}
    with pytest.raises(epochcast.InputError, match="128 GB"):
        epochcast.predict(**job, workload=vision_transformer())
    fused = epochcast.predict(**job, workload=vision_transformer(), attention="fused")
    assert fused.memory_bytes < 12e9
    assert fused.step_s == epochcast.predict(**job, workload=vision_transformer(fused=True)).step_s
    full = epochcast.predict(**job, workload=vision_transformer(), attention="fused", recompute="full")
    assert full.memory_bytes < fused.memory_bytes / 2
    assert 1.2 < full.step_s / fused.step_s < 4 / 3
    narrow = epochcast.predict(**job | {"precision": "fp8"}, workload=vision_transformer(), attention="fused")
    assert 0.7 < narrow.step_s / fused.step_s < 0.95


def test_the_stages_of_a_pipeline_hold_less_with_recomputation():
    job = {"platform": "eos", "nodes": 1, "workload": vision_transformer(fused=True), "epochs": 1, "precision": "bf16"}
    job |= {"pipeline_parallel": 2, "global_batch": 16, "micro_batch": 1, "sensitivities": False}
    plain, full = (epochcast.predict(**job, recompute=recompute).memory_bytes for recompute in ("none", "full"))
    # The first stage holds two micro-batches of 7 blocks. Each block keeps 16 times its input, or else its input alone.
    tensor = 2 * 16200 * 1024
    assert plain - full == pytest.approx((2 * 7 - 1) * 15 * tensor, rel=0.1)
