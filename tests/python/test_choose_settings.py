"""`choose` finds the settings that a full sweep finds."""

import random

import pytest
from offers import NET, offer

import epochcast

PLACES = ["none", "ram", "local-ssd", "ram-cache", "gpu-cache"]


def random_offer(seed):
    draw = random.Random(seed).choice
    return offer(
        "drawn",
        nodes=draw([3, 5, 7, 10]),
        node__devices=draw([1, 2, 4]),
        node__device=draw(["v100-sxm2", "a100-sxm4-80gb", "h100-sxm5", "mi300x"]),
        node__memory=draw(["64 GB", "256 GB", "2 TB"]),
        node__cores=draw([4, 64]),
        network__link_bandwidth=draw(["10 Gbit/s", "100 Gbit/s", "400 Gbit/s"]),
        storage__shared__read_bandwidth=draw(["1 GB/s", "20 GB/s", "500 GB/s"]),
        storage__local__capacity=draw(["100 GB", "2 TB"]),
    )


def full_sweep(machine, nodes=None, **keys):
    """Every count of nodes with every batch that converges, in every split and place."""
    rows = []
    for split in (1, 2, 4, 8, 16):
        for count in nodes or range(1, machine["nodes"] + 1):
            replicas, left = divmod(count * machine["node"]["devices"], split)
            batches = [size for size in range(1, 97) if 16 <= size * replicas <= 96]
            if batches and not left:
                job = {"platform": machine, "workload": NET, "nodes": count, "model_parallel": split}
                rows.append(epochcast.sweep(**job, vary={"local_batch": batches, "staging": PLACES}, **keys))
    return rows


def runs_of(machine, **options):
    (row,) = epochcast.choose(machine, advice=False, **{"workload": NET} | options).to_dict("records")
    return {key.removeprefix("mix.net."): value for key, value in row.items()}


def best_of(tables, field, pick):
    return pick(pick(rows[field].dropna()) for rows in tables if field in rows)


@pytest.mark.parametrize("seed", range(3))
def test_no_chosen_setting_is_beaten_by_a_full_sweep(seed):
    machine = random_offer(seed)
    chosen = runs_of(machine)
    assert chosen["fastest.time_to_train_s"] == pytest.approx(
        best_of(full_sweep(machine), "time_to_train_s", min), 1e-5
    )
    filled = full_sweep(machine, scaling="throughput")
    assert chosen["full_machine.models_per_min"] == pytest.approx(best_of(filled, "models_per_min", max), 1e-5)


def test_the_best_count_of_nodes_is_found_between_those_of_the_ladder():
    machine = offer("large", nodes=90, node__devices=1)
    keys = {"local_batch": 1, "model_parallel": 1, "staging": "ram"}
    rows = epochcast.sweep(platform=machine, workload=NET, vary={"nodes": "16..90"}, **keys)
    assert runs_of(machine, **keys)["fastest.time_to_train_s"] == pytest.approx(rows["time_to_train_s"].min())


@pytest.mark.parametrize("run", ["fastest", "full_machine"])
def test_predict_gives_the_same_for_the_chosen_keys(run):
    machine = offer("a")
    chosen = runs_of(machine)
    keys = {key.split(".")[-1]: value for key, value in chosen.items() if key.startswith(f"{run}.chosen.")}
    again = epochcast.predict(platform=machine, workload=NET, sensitivities=False, **keys)
    assert again.time_to_train_s == chosen[f"{run}.time_to_train_s"]
    assert again.fits
    assert not [warning for warning in again.warnings if "extrapolation" in warning]


def test_a_stated_key_is_held():
    chosen = runs_of(offer("a"), global_batch=192, staging="none")
    assert chosen["fastest.global_batch"] == chosen["full_machine.global_batch"] == 192
    assert chosen["fastest.staging"] == chosen["full_machine.staging"] == "none"
    chosen = runs_of(offer("a"), devices=6, sync={"overlap": False})
    assert 'For net these are held: devices=6 sync={"overlap":false}.' in chosen["assumptions"]
    assert (chosen["fastest.nodes"], chosen["full_machine.instances"]) == (3, 2)


def test_a_small_device_reaches_a_converging_batch_in_several_passes():
    device = {"like": "a100-sxm4-40gb", "name": "small", "memory": "100 MB"}
    chosen = runs_of(offer("a", nodes=1, node__devices=1, node__device=device), model_parallel=1)
    assert chosen["fastest.global_batch"] >= 16 > chosen["fastest.chosen.micro_batch"]


def test_a_list_of_layers_that_fits_no_device_is_divided():
    layers = [{"op": "dense", "features": 16384, "repeat": 16}]
    workload = NET | {"input": [16384], "layers": layers}
    chosen = runs_of(offer("a"), workload=workload)
    assert chosen["fastest.memory_bytes"] < 43e9 < 16 * 16384**2 * 12
    assert chosen["fastest.chosen.pipeline_parallel"] > 1 or chosen["fastest.chosen.sharding"] != "none"


def test_without_convergence_points_an_epoch_keeps_a_hundred_steps():
    workload = {key: value for key, value in NET.items() if key != "convergence"} | {"train_samples": 20_000}
    with pytest.warns(epochcast.PredictionWarning, match="any up to 200 is taken"):
        rows = epochcast.choose(offer("a"), workload=workload, epochs=500, advice=False)
    assert 100 < rows["mix.net.fastest.global_batch"][0] <= 200


def test_under_a_deadline_the_full_machine_runs_the_most_models_that_are_in_time():
    machine = offer("a")
    free = runs_of(machine)
    deadline = (free["fastest.time_to_train_s"] * free["full_machine.time_to_train_s"]) ** 0.5
    chosen = runs_of(machine, deadline=f"{deadline} s")
    assert chosen["full_machine.time_to_train_s"] <= deadline < free["full_machine.time_to_train_s"]
    filled = full_sweep(machine, nodes=range(2, 9), scaling="throughput", failures=True)
    in_time = [rows[rows["time_to_train_s"] <= deadline] for rows in filled if "time_to_train_s" in rows]
    best = best_of([rows for rows in in_time if len(rows)], "models_per_min", max)
    assert chosen["full_machine.models_per_min"] >= best * (1 - 1e-5)


def test_a_transformer_gets_the_layout_of_tune():
    machine = offer("a", nodes=4)
    job = {"workload": "llama2-7b", "global_batch": 32, "train_tokens": 10**9}
    row = epochcast.choose(machine, **job, advice=False).iloc[0]
    tuned = epochcast.sweep(platform=machine, **job, vary={"nodes": "1..4"}, tune=True)
    assert row["time_to_train_s"] == pytest.approx(tuned["time_to_train_s"].min())
    filled = tuned["models_per_min"] * (4 // tuned["nodes"])
    assert row["models_per_min"] == pytest.approx(filled.max(), rel=0.01)


def test_a_transformer_without_a_data_set_is_given_one():
    with pytest.warns(epochcast.PredictionWarning, match="20 for each parameter"):
        row = epochcast.choose(offer("a", nodes=3), workload="gpt2", advice=False).iloc[0]
    assert row["mix.gpt2.fastest.chosen.train_tokens"] == pytest.approx(20 * 124e6, rel=0.01)
    assert (row["mix.gpt2.fastest.nodes"], row["mix.gpt2.fastest.global_batch"]) == (3, 3 * 1024)
