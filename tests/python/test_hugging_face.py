"""Hugging Face configs as workloads, and the catalog's transformers."""

import gzip
import json
import subprocess

import pytest

import epochcast
from epochcast.importers import import_workload

JOB = {"platform": "selene", "nodes": 1, "global_batch": 8, "check_memory": False, "sensitivities": False}


def config(model_type, layers, hidden, heads, ffn, vocabulary, **more):
    keys = ("num_hidden_layers", "hidden_size", "num_attention_heads", "intermediate_size", "vocab_size")
    return {"model_type": model_type, **dict(zip(keys, (layers, hidden, heads, ffn, vocabulary), strict=True)), **more}


LLAMA = config("llama", 32, 4096, 32, 14336, 128256, num_key_value_heads=8, max_position_embeddings=131072)
MISTRAL = config("mistral", 32, 4096, 32, 14336, 32000, num_key_value_heads=8)
LATENT = {"q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}
DEEPSEEK = config("deepseek_v3", 61, 7168, 128, 18432, 129280, head_dim=64, first_k_dense_replace=3, **LATENT)
DEEPSEEK |= {"n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8, "moe_intermediate_size": 2048}
QWEN = config("qwen3_moe", 48, 2048, 32, 6144, 151936, head_dim=128, num_key_value_heads=4, mlp_only_layers=[])
QWEN |= {"num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768, "sliding_window": None}
GPT_OSS = config("gpt_oss", 36, 2880, 64, 2880, 201088, num_key_value_heads=8, head_dim=64, sliding_window=128)
GPT_OSS |= {"num_local_experts": 128, "num_experts_per_tok": 4}
GPT_OSS |= {"layer_types": ["sliding_attention", "full_attention"] * 18}
GPT2 = {"model_type": "gpt2", "n_layer": 12, "n_embd": 768, "n_head": 12, "n_inner": None, "n_positions": 1024}
GPT2 |= {"vocab_size": 50257, "resid_pdrop": 0.1}


def transformer(source):
    return dict(epochcast.show(source)["transformer"])


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("llama3-8b", LLAMA),
        ("mistral-7b", MISTRAL),
        ("mixtral-8x7b", MISTRAL | {"model_type": "mixtral", "num_local_experts": 8, "num_experts_per_tok": 2}),
        ("qwen3-30b-a3b", QWEN),
        ("deepseek-v3", DEEPSEEK),
        ("gpt-oss-120b", GPT_OSS),
        ("gpt2", GPT2),
        ("vit-b16", config("vit", 12, 768, 12, 3072, None, image_size=224, patch_size=[16, 16], hidden_dropout_prob=0)),
        ("esm2-650m", config("esm", 33, 1280, 20, 5120, 33, position_embedding_type="rotary", hidden_dropout_prob=0)),
    ],
)
def test_a_config_gives_the_catalogs_model(name, source):
    expected = transformer(name)
    expected = {"kv_heads": expected["heads"], "head_dim": expected["hidden"] // expected["heads"]} | expected
    if "positions" not in expected:  # The longest sequence that a model serves is not the one that it was trained on.
        del expected["sequence"]
    assert transformer(source) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (LLAMA | {"num_key_value_heads": None, "head_dim": None}, {"kv_heads": 32, "head_dim": 128}),
        (MISTRAL | {"sliding_window": None}, {"sliding_window": None}),
        (
            LLAMA | {"model_type": "qwen2", "sliding_window": 4096, "use_sliding_window": False},
            {"sliding_window": None},
        ),
        (
            LLAMA | {"model_type": "qwen2", "sliding_window": 512, "use_sliding_window": True, "max_window_layers": 28},
            {"sliding_window": 512, "sliding_layers": 4},
        ),
        (
            config("qwen3", 28, 1024, 16, 3072, 151936, tie_word_embeddings=True),
            {"head_dim": 128, "tied_embeddings": True},
        ),
        (QWEN | {"decoder_sparse_step": 2, "mlp_only_layers": [0, 1]}, {"dense_layers": 25, "ffn_hidden": 6144}),
        (QWEN | {"model_type": "qwen2_moe", "shared_expert_intermediate_size": 5632}, {"shared_expert_ffn": 5632}),
        (DEEPSEEK | {"q_lora_rank": None, "n_shared_experts": 2}, {"q_lora_rank": None, "shared_expert_ffn": 4096}),
        (DEEPSEEK | {"n_routed_experts": None}, {"experts": None, "dense_layers": None, "ffn_hidden": 18432}),
        (config("gpt_neox", 6, 512, 8, 2048, 50304), {"gated": False, "biases": True, "tied_embeddings": False}),
        (config("falcon", 32, 4544, 71, None, 65024, num_kv_heads=71), {"kv_heads": 1, "ffn_hidden": 18176}),
        (config("roberta", 12, 768, 12, 3072, 50265, max_position_embeddings=514), {"causal": False, "sequence": 512}),
        (LLAMA | {"model_type": None, "architectures": ["GemmaForCausalLM"]}, {"head_dim": 256}),
        (LLAMA | {"model_type": "mine", "hidden_act": "silu", "rms_norm_eps": 1e-5}, {"gated": True, "kv_heads": 8}),
        (
            {
                "model_type": "gemma3",
                "text_config": config("gemma3_text", 34, 2560, 8, 10240, 262208, sliding_window=1024),
            },
            {"kv_heads": 4, "head_dim": 256, "tied_embeddings": True, "sliding_window": 1024, "sliding_layers": 29},
        ),
        (
            config("llama4_text", 48, 5120, 40, 8192, 202048, intermediate_size_mlp=16384, num_local_experts=128)
            | {"num_experts_per_tok": 1, "interleave_moe_layer_step": 2},
            {"expert_ffn": 8192, "shared_expert_ffn": 8192, "ffn_hidden": 16384, "dense_layers": 24},
        ),
    ],
)
def test_each_family_is_read_in_its_own_way(source, expected):
    read = transformer(source)
    assert {key: read.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"model_type": "t5", "is_encoder_decoder": True}, "is_encoder_decoder: an encoder-decoder model"),
        ({"model_type": "mamba", "state_size": 16}, "state_size: a state-space or recurrent model"),
        (LLAMA | {"layer_types": ["linear_attention"] * 32}, 'layer_types.0: a layer of the type "linear_attention"'),
        (LLAMA | {"layer_types": ["full_attention"]}, "has 1 items for 32 layers"),
        ({"model_type": "resnet", "depths": [3, 4]}, 'model_type: "resnet" is not a known transformer'),
        (LLAMA | {"model_type": "mine", "hidden_act": "silu", "rms_norm_eps": 1e-5, "moe_k": 2}, "not a known"),
        (DEEPSEEK | {"v_head_dim": 256}, "v_head_dim: differs"),
        (QWEN | {"hidden_size": None}, "hidden_size: is missing"),
        (QWEN | {"num_experts_per_tok": 129}, "num_experts_per_tok: "),
        (LLAMA | {"num_hidden_layers": 10**12}, "num_hidden_layers: "),
        (LLAMA | {"num_attention_heads": 33}, "33 heads do not divide a width of 4096"),
        (LLAMA | {"text_config": 1}, "text_config: must be an object"),
    ],
)
def test_what_cannot_be_represented_is_refused_by_file_and_field(source, message, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(source))
    with pytest.raises(epochcast.InputError, match=rf"config\.json: .*{message}"):
        import_workload(tmp_path, output=tmp_path / "out.json")
    assert not (tmp_path / "out.json").exists()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my-llama").mkdir()
    (tmp_path / "my-llama/config.json").write_text(json.dumps(LLAMA, indent=2), "utf-8-sig", newline="\r\n")
    return tmp_path / "my-llama"


def test_every_way_to_name_a_config_gives_the_same_model(folder, tmp_path):
    (tmp_path / "mine.json").write_text('{"schema": 1, "extends": "my-llama/config.json"}')
    (tmp_path / "packed.json.gz").write_bytes(gzip.compress(json.dumps(LLAMA).encode()))
    subprocess.run(["epochcast", "import", folder / "config.json", "-o", tmp_path / "imported.json"], check=True)
    files = [tmp_path / name for name in ("mine.json", "packed.json.gz", "imported.json")]
    sources = [folder, folder / "config.json", *files, LLAMA, {"extends": LLAMA}]
    results = [epochcast.predict(**JOB, workload=source, sequence_length=2048) for source in sources]
    assert {(result.parameters, result.step_s) for result in results} == {(8_030_261_248, results[0].step_s)}
    assert results[0].workload == "my-llama"
    (tmp_path / "runs.csv").write_text(
        "platform,workload,nodes,global_batch,check_memory,sequence_length\nselene,my-llama,1,8,no,2048\n"
    )
    assert epochcast.predict(table=tmp_path / "runs.csv").step_s[0] == pytest.approx(results[0].step_s)


def test_a_config_can_be_changed_and_swept(folder):
    block = 218_112_000
    for source in (folder, LLAMA):
        rows = epochcast.sweep(
            platform="selene", workload=source, nodes=1, check_memory=False, vary="workload.transformer.layers=1,2"
        )
        assert list(rows["parameters"]) == [8_030_261_248 - 31 * block, 8_030_261_248 - 30 * block]


def test_an_import_takes_a_data_set_and_invents_none(folder):
    assert "train_samples" not in import_workload(folder)
    workload = import_workload(LLAMA, train_samples=1000, optimizer="lamb")
    assert (workload["train_samples"], workload["optimizer"]) == (1000, "lamb")


def test_a_calibration_holds_the_model_and_not_its_path(folder, tmp_path):
    row = {"platform": "selene", "workload": str(folder), "nodes": 4, "global_batch": 32, "sharding": "full"}
    epochcast.calibrate([row | {"sequence_length": 2048, "step_s": 1.0}], output=tmp_path / "fit.json")
    (folder / "config.json").unlink()
    assert "14336" in (tmp_path / "fit.json").read_text()
    assert epochcast.predict(**JOB, workload="gpt2", calibration=tmp_path / "fit.json").step_s > 0


@pytest.mark.parametrize(
    ("name", "published", "tolerance"),
    [
        ("gpt2", 124_439_808, 0),
        ("llama2-7b", 6_738_415_616, 0),
        ("llama2-13b", 13_015_864_320, 0),
        ("llama2-70b", 68_976_648_192, 0),
        ("llama3-8b", 8_030_261_248, 0),
        ("llama3-70b", 70_553_706_496, 0),
        ("llama3.1-405b", 405_853_388_800, 0),
        ("llama3-405b", 405_853_388_800, 0),
        ("mistral-7b", 7_241_732_096, 0),
        ("mixtral-8x7b", 46_702_792_704, 0),
        ("mixtral-8x22b", 140_620_634_112, 0),
        # These have small parts that a `transformer` does not describe, such as norms on the queries and keys.
        ("qwen3-8b", 8_190_735_360, 1e-5),
        ("qwen3-30b-a3b", 30_532_122_624, 1e-5),
        ("qwen3-235b-a22b", 235_093_634_560, 1e-5),
        ("deepseek-v3", 671_026_404_352, 1e-5),
        ("gpt-oss-120b", 116_829_156_672, 1e-3),
        ("gpt3-175b", 175e9, 3e-3),
        ("vit-b16", 86e6, 0.01),
        ("esm2-650m", 650e6, 0.01),
    ],
)
def test_the_catalog_has_the_published_parameters(name, published, tolerance):
    result = epochcast.layers(name)
    assert result.parameters == pytest.approx(published, rel=tolerance, abs=0)
    assert sum(part["repeat"] * part["parameters"] for part in result["parts"]) == result.parameters
    assert epochcast.predict(**JOB, workload=name).parameters == result.parameters


def test_adapters_are_all_that_fine_tuning_trains():
    result = epochcast.layers("llama2-70b-lora")
    assert result.frozen_parameters == 68_976_648_192
    assert result.parameters == 80 * 16 * ((8192 + 10240) + (8192 + 8192))  # On qkv_proj and o_proj.
    assert "in sequences of 8192" in repr(result)
