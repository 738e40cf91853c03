"""Chakra traces. The machine has a device in each node, links of 1 GB/s and no latency, so 1 MB takes 1 ms."""

import gzip
import json
import random
import struct
import subprocess

import pytest

import epochcast
from benchmarks import chakra_writer as et
from epochcast import InputError, PredictionWarning, import_workload

MB = 1_000_000
PLATFORM = {
    "name": "plain",
    "nodes": 4096,
    "node": {
        "device": {"name": "chip", "peak": {"fp32": "1 TFLOP/s"}, "memory": "16 GB", "memory_bandwidth": "100 GB/s"},
        "host_bandwidth": "10 GB/s",
    },
    "network": {"topology": "fat-tree", "link_bandwidth": "1 GB/s", "latency": "0 s"},
}


def compute(number, ms, after=(), **more):
    return et.node(number, f"kernel {number}", et.COMPUTE, after, round(ms * 1000), **more)


def collective(number, size, after=(), op=et.ALLREDUCE, **more):
    return et.node(number, f"sum {number}", et.COLLECTIVE, after, comm_type=op, comm_size=size, **more)


def send(number, to, size=MB, after=(), **more):
    return et.node(number, f"send {number}", et.SEND, after, comm_dst=to, comm_size=size, **more)


def receive(number, source, size=MB, after=(), **more):
    return et.node(number, f"receive {number}", et.RECEIVE, after, comm_src=source, comm_size=size, **more)


def process_groups(size, **groups):
    listed = [{"pg_name": name, "ranks": ranks, "group_size": len(ranks) or size} for name, ranks in groups.items()]
    return et.node(1000, "## process_group:init ##", et.METADATA, inputs=str([json.dumps(listed)]))


def predict(workload, **fields):
    return epochcast.predict(platform=PLATFORM, workload=workload, library="ideal", sensitivities=False, **fields)


def step_ms(workload, **fields):
    return pytest.approx(predict(workload, **fields).step_s * 1000, rel=1e-6)


@pytest.fixture
def trace(tmp_path):
    def imported(ranks, nodes_of, **options):
        return import_workload(et.write_trace(tmp_path / "trace", ranks, nodes_of), **options)

    return imported


def data_parallel(rank):
    """Ids differ from rank to rank, as in the files of Chakra's generator."""
    first = 10 * rank
    return [compute(first, 10), collective(first + 1, 8 * MB, [first]), compute(first + 2, 1, [first + 1])]


def pipeline(stages, width, micro_batches, stage_of, rank_of):
    """GPipe's forward passes: 2 ms each, and 1 MB to the next stage."""

    def nodes_of(rank):
        stage, place = stage_of(rank)
        for i in range(micro_batches):
            if stage > 0:
                yield receive(3 * i, rank_of(stage - 1, place), comm_tag=1000 * rank + i)
            yield compute(3 * i + 1, 2, [3 * i] * (stage > 0) + [3 * i - 2] * (i > 0))
            if stage < stages - 1:
                to = rank_of(stage + 1, place)
                yield send(3 * i + 2, to, after=[3 * i + 1], comm_tag=1000 * to + i)
        yield collective(900, 4 * MB, [3 * micro_batches - 2], pg_name=f"stage {stage}")

    return stages * width, nodes_of


def test_a_data_parallel_trace_folds_and_replays_at_any_size(trace):
    workload = trace(4, data_parallel)
    assert [each["ranks"] for each in workload["trace"]["classes"]] == ["0-3"]
    result = predict(workload)
    assert (result.devices, result.trace.simulated_ranks) == (4, 1)
    assert result.breakdown.step == pytest.approx({"compute_s": 0.011, "allreduce_s": 0.012})
    assert result.bottleneck == "allreduce: NIC"
    assert step_ms(workload, exhaustive=True) == 23
    for nodes in (1, 2, 7, 1000):
        assert step_ms(workload, nodes=nodes) == 11 + 16 * (nodes - 1) / nodes


def test_an_allreduce_overlaps_what_does_not_wait_for_it(trace):
    nodes = [compute(0, 5), collective(1, 8 * MB, [0]), compute(2, 5, [0]), collective(3, 2 * MB, [2])]
    assert step_ms(trace(2, lambda _: nodes)) == 5 + 8 + 2  # The second waits for the first, which ends at 13.


def test_the_slowest_rank_sets_the_pace_at_every_size(trace):
    workload = trace(4, lambda rank: [compute(0, 30 if rank == 2 else 10), collective(1, 8 * MB, [0])])
    assert [each["ranks"] for each in workload["trace"]["classes"]] == ["0-1,3", "2"]
    assert step_ms(workload) == 30 + 12
    assert step_ms(workload, nodes=8) == 30 + 14


def test_times_within_the_tolerance_fold_into_the_slowest(trace):
    def nodes_of(rank):
        return [compute(0, 10 + 0.01 * rank)]

    assert len(trace(4, nodes_of)["trace"]["classes"]) == 1
    assert step_ms(trace(4, nodes_of)) == 10.03
    assert len(trace(4, nodes_of, tolerance=0)["trace"]["classes"]) == 4


@pytest.mark.parametrize(
    "layout",
    [
        (lambda rank: divmod(rank, 4), lambda s, i: 4 * s + i),
        (lambda rank: divmod(rank, 5)[::-1], lambda s, i: s + 5 * i),
    ],
    ids=["stages in blocks", "stages interleaved"],
)
def test_a_pipeline_fills_and_drains(trace, layout):
    workload = trace(*pipeline(5, 4, 6, *layout))
    assert len(workload["trace"]["classes"]) == 3  # The first, the middle and the last.
    assert predict(workload).trace.simulated_ranks == 5
    # The passes, four messages, and the last all-reduce. Each stage's last message shares its link with an all-reduce.
    expected = (6 + 4) * 2 + 4 * 2 + 6
    assert step_ms(workload) == expected
    assert step_ms(workload, exhaustive=True) == expected
    with pytest.raises(InputError, match=r'nodes: asks for 40 devices.* own 20.*node 2 "send 2" of rank 0 is a send'):
        predict(workload, nodes=40)


def test_a_ring_whose_ranks_all_send_first_is_one_class(trace):
    def nodes_of(rank):
        return [send(0, (rank + 1) % 7, 3 * MB), receive(1, (rank - 1) % 7, 3 * MB, [0]), compute(2, 1, [1])]

    workload = trace(7, nodes_of)
    assert predict(workload).trace.simulated_ranks == 1
    assert step_ms(workload) == 4


def test_rings_side_by_side(trace):
    def nodes_of(rank):
        first = rank // 3 * 3
        return [
            send(0, first + (rank + 1) % 3),
            compute(1, rank % 3),
            receive(2, first + (rank - 1) % 3),
            compute(3, 1, [1, 2]),
        ]

    workload = trace(12, nodes_of)
    assert predict(workload).trace.simulated_ranks == 3
    assert step_ms(workload) == 3


def test_every_message_of_too_many_collectives_is_refused(trace):
    workload = trace(1, lambda _: [collective(i, i + MB, op=et.ALLTOALL) for i in range(8)])
    with pytest.raises(InputError, match="--exhaustive: its collectives have more than the limit"):
        predict(workload, nodes=1024, exhaustive=True)


def test_messages_share_the_link_of_their_receiver(trace):
    workload = trace(3, lambda rank: [send(0, 0, 4 * MB)] if rank else [receive(0, 1, 4 * MB), receive(1, 2, 4 * MB)])
    assert step_ms(workload) == 8
    assert step_ms(workload, exhaustive=True) == 8


def test_tags_say_which_message_is_which(trace):
    sender = [send(0, 1, MB, comm_tag=7), send(1, 1, 5 * MB, comm_tag=3)]
    receiver = [receive(0, 0, 5 * MB, comm_tag=3), receive(1, 0, MB, comm_tag=7), compute(2, 10, [1])]
    assert step_ms(trace(2, [sender, receiver].__getitem__)) == 11


@pytest.mark.parametrize("stated_by", ["use", "metadata", "attribute"])
def test_process_groups(trace, stated_by):
    def nodes_of(rank):
        row, column = [rank // 2 * 2, rank // 2 * 2 + 1], list(range(rank % 2, 8, 2))
        inner, outer = {
            "use": ({"pg_name": f"row {rank // 2}"}, {"pg_name": f"column {rank % 2}"}),
            "metadata": ({"pg_name": "row"}, {"pg_name": "column"}),
            "attribute": ({"pg_ranks": row}, {"pg_ranks": column}),
        }[stated_by]
        yield from [process_groups(8, row=row, column=column)] * (stated_by == "metadata")
        yield collective(0, 8 * MB, **inner)
        yield collective(1, 8 * MB, [0], **outer)

    workload = trace(8, nodes_of)
    assert workload["trace"]["groups"] == [["0-1", "2-3", "4-5", "6-7"], ["0-6:2", "1-7:2"]]
    assert step_ms(workload) == 8 + 12
    with pytest.raises(InputError, match="collective of only 2 ranks"):
        predict(workload, nodes=16)


def test_a_slow_rank_delays_only_its_own_group(trace):
    def nodes_of(rank):
        first, last = (20 if rank == 0 else 1), (30 if rank == 3 else 1)
        return [compute(0, first), collective(1, MB, [0], pg_name=str(rank % 2)), compute(2, last, [1])]

    assert step_ms(trace(4, nodes_of)) == 1 + 1 + 30


def test_a_group_of_uneven_ranks_runs_as_a_ring(trace):
    workload = trace(5, lambda rank: [collective(0, 3 * MB, pg_name="odd")] * (rank in (0, 1, 4)))
    assert step_ms(workload) == 4
    assert any("plain ring" in warning for warning in predict(workload).warnings)


@pytest.mark.parametrize(
    ("op", "ms"),
    [(et.ALLGATHER, 12), (et.GATHER, 12), (et.REDUCE_SCATTER, 3), (et.REDUCE_SCATTER_BLOCK, 3), (et.SCATTER, 3)],
)
def test_a_size_is_that_of_the_input(trace, op, ms):
    assert step_ms(trace(4, lambda _: [collective(0, 4 * MB, op=op)])) == ms


def test_an_uneven_alltoall_takes_its_largest_size(trace):
    assert step_ms(trace(4, lambda rank: [collective(0, (rank + 1) * MB, op=et.ALLTOALL)])) == 3


def test_a_barrier_needs_no_size_and_holds_every_rank(trace):
    barrier = et.node(1, "barrier", et.COLLECTIVE, [0], comm_type=et.BARRIER)
    assert step_ms(trace(2, lambda rank: [compute(0, 1 + 9 * rank), barrier, compute(2, 10 - 9 * rank, [1])])) == 20


def test_independent_kernels_share_the_device_and_a_stream_takes_turns(trace):
    def follower(**stream):
        return [compute(0, 2, **stream), compute(1, 6, **stream), collective(2, 10 * MB, [0])]

    assert step_ms(trace(2, lambda _: follower())) == 4 + 10
    assert step_ms(trace(2, lambda _: follower(stream=7))) == 2 + 10


def test_work_is_costed_on_the_device(trace):
    nodes = [
        compute(0, 0, num_ops=4 * 10**9, tensor_size=MB),
        compute(1, 0, [0], num_ops=10, tensor_size=200 * MB),
        compute(2, 8, [1], num_ops=10**9),
        et.node(3, "load", et.LOAD, [2], tensor_size=30 * MB),
    ]
    workload = trace(1, lambda _: nodes)
    assert step_ms(workload) == 4 + 2 + 8 + 3
    assert step_ms(workload, set={"workload.trace.efficiency": 0.5, "workload.trace.speedup": 4}) == 8 + 4 + 2 + 3
    assert step_ms(workload, set={"workload.trace.compute": "roofline"}) == 4 + 2 + 1 + 3


def pytorch_rank(_):
    """As PyTorch's converter writes it: a tree of host calls, each of which may launch a kernel."""
    host = {"is_cpu_op": True, "tid": 1, "stream": 0}
    device = {"is_cpu_op": False, "tid": 1}
    return [
        et.node(2, "[pytorch|profiler|execution_trace|thread]", et.COMPUTE, control=[1], **host),
        process_groups(4, **{"0": []}),
        et.node(3, "aten::mm", et.COMPUTE, micros=1000, control=[2], **host),
        et.node(4, "gemm", et.COMPUTE, micros=5000, control=[3], stream=7, **device),
        et.node(5, "c10d::allreduce_", et.COLLECTIVE, [3], 2000, control=[2], **host),
        collective(6, 8 * MB, control=[5], micros=999_000, stream=20, pg_name="0", **device),
        et.node(7, "Memcpy HtoD (Pinned -> Device)", et.COMPUTE, micros=4000, control=[3], stream=9, **device),
        compute(8, 10, control=[5], stream=7, **device),
    ]


def test_the_host_launches_and_the_device_follows(trace):
    result = predict(trace(4, pytorch_rank))
    assert result.step_s == pytest.approx(0.016)  # The all-reduce ends at 1 + 2 + 12 ms, and stream 7 at 1 + 5 + 10.
    assert result.breakdown.step == pytest.approx({"compute_s": 0.015, "host_s": 0.001, "copy_s": 0, "allreduce_s": 0})


def test_one_file_stands_for_a_data_parallel_job(tmp_path):
    folder = et.write_trace(tmp_path, 3, pytorch_rank)
    with pytest.raises(InputError, match="of 4 ranks, there is no file for rank 3"):
        import_workload(folder)
    workload = import_workload(folder / "job.2.et")
    assert predict(workload).devices == 4
    assert step_ms(workload, nodes=16) == 3 + 15


def test_a_lost_caller_is_a_warning(trace):
    with pytest.warns(PredictionWarning, match=r"job.0.et: 1 control dependencies"):
        assert step_ms(trace(1, lambda _: [compute(0, 1, control=[77])])) == 1


def test_a_trace_without_communication_says_so(trace):
    with pytest.warns(PredictionWarning, match="the network plays no part"):
        trace(2, lambda _: [et.node(0, "gloo:all_reduce", et.COLLECTIVE, micros=50, is_cpu_op=True)])


def test_nodes_may_come_in_any_order(trace):
    assert step_ms(trace(2, lambda rank: data_parallel(rank)[::-1])) == 19


@pytest.mark.parametrize(
    "size",
    [
        *(et.field(number, 8 * MB) for number in (7, 9, 11, 13)),
        *(et.field(number, 16 * MB) for number in (15, 17)),  # Zigzag.
        *(et.varint(number << 3 | 5) + struct.pack("<i", 8 * MB) for number in (19, 23)),
        *(et.varint(number << 3 | 1) + struct.pack("<q", 8 * MB) for number in (21, 25)),
        8e6,
        "8000000",
    ],
)
def test_a_number_may_have_any_type(trace, size):
    assert trace(2, lambda _: [collective(0, size)])["trace"]["classes"][0]["nodes"][0]["size"] == "8000000 B"


def test_files_as_they_are_saved(tmp_path):
    folder = et.write_trace(tmp_path, 3, data_parallel)
    plain = import_workload(folder)
    (folder / "job.0.et").write_bytes(gzip.compress((folder / "job.0.et").read_bytes()))
    (folder / "job.1.et.gz").write_bytes(gzip.compress((folder / "job.1.et").read_bytes()))
    (folder / "job.1.et").unlink()
    (folder / "job.2.et").rename(folder / "job.002.et")
    (folder / "._job.0.et").write_bytes(b"\0\5\26\7")
    (folder / "notes.txt").write_text("run 4")
    assert import_workload(folder) == plain
    et.write_trace(folder, 2, data_parallel, prefix="other")
    with pytest.raises(InputError, match=r"holds 2 traces \(job, other\)"):
        import_workload(folder)
    assert import_workload(folder / "job") == plain


@pytest.mark.parametrize(
    ("ranks", "message"),
    [
        (
            [[compute(1, 1, [3]), compute(2, 1, [1]), compute(3, 1, control=[2])]],
            r'job.0.et: node 1 "kernel 1" is in a cycle: it waits for node 3 .* for node 2 .* for node 1',
        ),
        ([[compute(1, 1, [1])]], r'node 1 "kernel 1" is in a cycle'),
        ([[compute(1, 1)], [compute(1, 1, [9])]], r'job.1.et: node 1 "kernel 1" waits for node 9, which is not in'),
        ([[compute(1, 1), compute(1, 2)]], "has the same id"),
        ([[et.node(4, "grads", et.COLLECTIVE, comm_type=0)]], r'node 4 "grads" is a collective without a size'),
        ([[et.node(4, "grads", et.COLLECTIVE, comm_size=8)]], r'node 4 "grads" is a collective without a comm_type'),
        ([[collective(4, 8, op=10)]], "unknown comm_type 10"),
        ([[collective(4, -8)]], r'node 4 "sum 4" has the comm_size -8'),
        ([[collective(4, float("nan"))]], "has the comm_size nan"),
        ([[et.node(4, "odd", 12)]], "unknown type 12"),
        ([[send(5, 1)], [compute(0, 1)]], r'node 5 "send 5" of rank 0 is an unmatched send: rank 1 has no receive'),
        ([[compute(0, 1)], [receive(5, 0)]], r'node 5 "receive 5" of rank 1 is an unmatched receive'),
        ([[send(5, 1, comm_tag=1)], [receive(6, 0, comm_tag=2)]], r'"send 5" of rank 0 is an unmatched send'),
        ([[send(5, 2)], []], r'node 5 "send 5" is an unmatched send: its peer, rank 2, has no file'),
        ([[et.node(5, "out", et.SEND, comm_size=1)], []], r'node 5 "out" is an unmatched send: it has no comm_dst'),
        ([[send(5, 1, 9)], [receive(6, 0, 8)]], r'"send 5" of rank 0 sends 9 B, but node 6 .* has room for 8 B'),
        ([[collective(1, 8)], [collective(2, 9)]], r'"sum 1" of rank 0 is allreduce of 8 B, but node 2 .* of 9 B'),
        ([[collective(1, 8)], [collective(2, 8, op=et.BCAST)]], r'"sum 2" of rank 1 is bcast'),
        ([[collective(1, 8), collective(2, 8)], [collective(1, 8)]], r'"sum 2" of rank 0 is an unmatched collective'),
        ([[collective(1, 8, pg_ranks=[1])], []], "that rank 0 does not belong to"),
        (
            [[receive(0, 1), send(1, 1, after=[0])], [receive(0, 0), send(1, 0, after=[0])]],
            r'deadlock in a cycle: .*node 0 "receive 0"',
        ),
        (
            [[collective(1, 8), send(2, 1, after=[1])], [receive(3, 0), collective(4, 8, [3])]],
            r'deadlock in a cycle: .*"receive 3" of rank 1',
        ),
        ([[process_groups(1)]], "has no node that computes"),
    ],
)
def test_a_refusal_names_the_node(trace, tmp_path, ranks, message):
    with pytest.raises(InputError, match=message):
        trace(len(ranks), ranks.__getitem__, output=tmp_path / "out.json")
    assert not (tmp_path / "out.json").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-3], r'job.1.et: is cut short after node 11 "sum 11"'),
        (lambda content: gzip.compress(content)[:-12], "job.1.et: is cut short"),
        (lambda _: b"", "job.1.et: is empty"),
        (lambda _: b'{"nodes": []}', "job.1.et: is not a Chakra trace"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, damage, message):
    file = et.write_trace(tmp_path, 3, data_parallel) / "job.1.et"
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(InputError, match=message):
        import_workload(tmp_path)


def test_any_changed_byte_is_read_or_refused(tmp_path):
    file = et.write_trace(tmp_path, 4, pytorch_rank) / "job.1.et"
    whole, draw, refused = file.read_bytes(), random.Random(1), 0
    for _ in range(300):
        place = draw.randrange(len(whole))
        file.write_bytes(whole[:place] + draw.randbytes(1) + whole[place + 1 :])
        try:
            import_workload(tmp_path)
        except InputError:
            refused += 1
    assert 0 < refused < 300


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("ranks", 5, "classes: none has rank 4"),
        ("classes.0.ranks", "0-4", "rank 4 is not among"),
        ("classes.0.ranks", "3-0", "not in rising order"),
        ("classes.0.ranks", "all", "not a list of ranks"),
        ("classes.0.nodes.0.after", [1], "must name earlier nodes"),
        ("classes.0.nodes.1.size", None, r'size: is missing \(in the allreduce "sum 1"\)'),
        ("classes.0.nodes.1.group", 0, "is not a family"),
        ("classes", [{"ranks": "0-3", "like": 0, "times_us": []}], "like: must name an earlier class"),
        ("classes", [{"ranks": "0", "nodes": []}, {"ranks": "1-3", "like": 0, "times_us": [1]}], "1 times for 0 nodes"),
        ("groups", [["0-1", "1-2"]], "rank 1 is listed twice"),
    ],
)
def test_an_edited_workload_is_checked(trace, path, value, message):
    with pytest.raises(InputError, match=message):
        predict(trace(4, data_parallel), set={f"workload.trace.{path}": value})


@pytest.mark.parametrize("seed", range(6))
def test_folding_agrees_with_every_rank_on_a_real_machine(trace, seed):
    draw = random.Random(seed)
    tensor, data, stages = draw.choice([2, 4, 8]), draw.choice([2, 4]), draw.choice([2, 3])
    width, slow = tensor * data, draw.randrange(tensor * data * stages)

    def nodes_of(rank):
        stage = rank // width
        for i in range(0, 16, 4):
            yield from [receive(i, rank - width, 8 * MB)] * (stage > 0)
            yield compute(i + 1, 3 if rank == slow else 2, [i] * (stage > 0) + [i - 2] * (i > 0))
            yield collective(i + 2, 16 * MB, [i + 1], pg_name=f"tensor {rank // tensor}")
            yield from [send(i + 3, rank + width, 8 * MB, [i + 2])] * (stage < stages - 1)
        yield collective(16, 64 * MB, [14], pg_name=f"data {stage} {rank % tensor}")

    job = {"platform": "selene", "workload": trace(width * stages, nodes_of), "sensitivities": False}
    assert epochcast.predict(**job).step_s == pytest.approx(epochcast.predict(**job, exhaustive=True).step_s, rel=0.05)


@pytest.mark.parametrize("seed", range(40))
def test_random_jobs_end_when_a_clock_for_each_rank_says(trace, seed):
    """Messages of one byte take next to no time, so only who waits for whom matters."""
    draw = random.Random(seed)
    ranks = draw.choice([2, 4, 6, 12, 24])
    nodes, clocks = [[] for _ in range(ranks)], [0] * ranks

    def add(rank, make, *what, **more):
        place = len(nodes[rank])
        nodes[rank].append(make(place, *what, after=[place - 1] * (place > 0), **more))

    for turn in range(12):
        period = draw.choice([n for n in range(1, ranks + 1) if ranks % n == 0])
        some = [rank for rank in range(ranks) if rank % period <= turn % period]
        for rank in some:
            add(rank, compute, turn + 1)
            clocks[rank] += turn + 1
        if draw.random() < 0.5:
            shift, sent = draw.randrange(ranks), list(clocks)
            for rank in some:
                add(rank, send, (rank + shift) % ranks, 1)
            for rank in some:
                add((rank + shift) % ranks, receive, rank, 1)
                clocks[(rank + shift) % ranks] = max(clocks[(rank + shift) % ranks], sent[rank])
            continue
        order = draw.sample(range(ranks), ranks) if draw.random() < 0.1 else range(ranks)
        for i in range(period):
            group = order[i::period] if turn % 2 else order[i * ranks // period : (i + 1) * ranks // period]
            latest = max(clocks[rank] for rank in group)
            for rank in group:
                add(rank, collective, 1, pg_name=f"{turn} {i}")
                clocks[rank] = latest
    workload = trace(ranks, nodes.__getitem__, tolerance=0)
    for exhaustive in (False, True):
        assert predict(workload, exhaustive=exhaustive).step_s == pytest.approx(max(clocks) / 1000, rel=1e-4)


def test_the_commands(tmp_path):
    def run(*words):
        return subprocess.run(["epochcast", *words], cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    folder = et.write_trace(tmp_path / "trace", *pipeline(2, 3, 2, lambda r: divmod(r, 3), lambda s, i: 3 * s + i))
    run("import", "trace", "-o", "job.json")
    assert json.loads((tmp_path / "job.json").read_text()) == json.loads(run("import", "trace"))
    assert json.loads(run("import", "trace")) == import_workload(folder)
    text = run("predict", "--platform", "abci", "--workload", "job.json", "--nodes", "2", "--timeline", "step.json")
    assert "Where the step goes" in text
    events = json.loads((tmp_path / "step.json").read_text())["traceEvents"]
    kernels = [event for event in events if event.get("cat") == "ranks 3-5 compute"]
    assert [(event["name"], event["dur"]) for event in kernels] == [("kernel 1", 2000), ("kernel 4", 2000)]


def test_a_sweep_replays_a_trace(trace):
    table = epochcast.sweep(
        platform=PLATFORM, workload=trace(4, data_parallel), library="ideal", vary={"nodes": [2, 8]}
    )
    assert list(table["step_s"]) == pytest.approx([0.019, 0.025])
