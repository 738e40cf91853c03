"""Every product of an ONNX model is counted, against hand counts. Models are in ONNX's text syntax."""

import math
import random
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import epochcast
from epochcast.importers import import_workload

DATA_SET = {"train_samples": 1000, "sample_size": "1 kB"}
OPSETS = '"" : 23, "com.microsoft" : 1, "mine" : 1'


def model_of(inputs, body, functions="", **weights):
    """A weight is an array, or the shape of one of floats."""
    model = onnx.parser.parse_model(
        f"<ir_version: 10, opset_import: [{OPSETS}]> net ({inputs}) => (float[] y) {{ {body} }} {functions}"
    )
    model.graph.output[0].ClearField("type")
    for name, value in weights.items():
        array = value if isinstance(value, np.ndarray) else np.ones(value, np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def described(path, warns=None, lengths=None):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        workload = import_workload(path, lengths, **DATA_SET)
    messages = [str(each.message) for each in caught if "memory traffic" not in str(each.message)]
    assert [bool(warns and re.search(warns, each)) for each in messages] == ([True] if warns else []), messages
    return epochcast.layers(workload)


@pytest.fixture
def count(tmp_path):
    """Forward FLOP for a sample, and parameters. No warning but `warns` may question them."""

    def counted(*args, warns=None, backward=False, lengths=None, **weights):
        onnx.save(model_of(*args, **weights), tmp_path / "net.onnx")
        result = described(tmp_path / "net.onnx", warns, lengths)
        assert result["frozen_parameters"] == 0
        return result["backward_flops" if backward else "forward_flops"], result["parameters"]

    return counted


def int8(*shape):
    return np.ones(shape, np.int8)


def ints(*values):
    return np.array(values, np.int64)


@pytest.mark.parametrize("batch", ["N", 1, 2, 6])
@pytest.mark.parametrize(
    ("sample", "body", "weight", "products"),
    [
        ("6,4", "y = MatMul(w, x)", (10, 6), 10 * 6 * 4),
        ("6,4", "t = Transpose(w) c = Cast<to=1>(t) y = MatMul(c, x)", (6, 10), 10 * 6 * 4),
        ("6,4", "c = CastLike(w, x) y = MatMul(x, c)", (4, 10), 6 * 4 * 10),
        ("6,4", "y = MatMul(x, w)", (4,), 6 * 4),
        ("6,4", "y = MatMul(w, x)", (6,), 6 * 4),
        ("3,6,4", "y = MatMul(x, w)", (3, 4, 5), 3 * 6 * 4 * 5),
        ("3,6,4", "y = MatMul(w, x)", (3, 5, 6), 3 * 5 * 6 * 4),
        ("1,6,4", "y = MatMul(x, w)", (7, 4, 5), 7 * 6 * 4 * 5),
        ("4", "y = Gemm<transB=1>(w, x)", (10, 4), 10 * 4),
        ("4", "y = Gemm<transA=1, transB=1>(w, x)", (4, 10), 10 * 4),
        ("4", "t = Transpose(x) y = Gemm<transA=1>(t, w)", (4, 10), 10 * 4),
        ("1", "y = MatMul(x, w)", (1, 10), 10),
        ("6,4", "t = Transpose<perm=[1,0,2]>(x) y = MatMul(t, w)", (4, 10), 6 * 4 * 10),
        ("6,4", "f = Flatten<axis=2>(x) y = MatMul(f, w)", (4, 10), 6 * 4 * 10),
        ("6,4", 'y = Einsum<equation="oi,bil->bol">(w, x)', (10, 6), 10 * 6 * 4),
        ("6,4", 'y = Einsum<equation="...i, oi">(x, w)', (10, 4), 6 * 4 * 10),
        ("6,4", 'y = Einsum<equation="bli,hid->bhld">(x, w)', (3, 4, 5), 6 * 4 * 3 * 5),
        ("4", 'y = Einsum<equation="bi,oij,bj->bo">(x, w, x)', (5, 4, 4), 4 * 5 * 4 + 5 * 4),
        ("6,4", "y = com.microsoft.FusedMatMul<transA=1, transB=1>(x, w)", (10, 6), 4 * 6 * 10),
        ("6,4", "y = com.microsoft.FusedMatMul<transBatchB=1>(w, t)", (5, 6), 5 * 6 * 4),
    ],
)
def test_a_weight_counts_on_either_side(count, batch, sample, body, weight, products):
    tokens_first = "t = Transpose<perm=[1,0,2]>(x) " if "transBatch" in body else ""
    assert count(f"float[{batch},{sample}] x", tokens_first + body, w=weight) == (2 * products, math.prod(weight))


@pytest.mark.parametrize("batch", ["N", 1, 4])
def test_heads_may_share_their_keys(count, batch):
    inputs = f"float[{batch},2,3,10,8] x, float[{batch},2,1,8,12] k"
    assert count(inputs, "y = MatMul(x, k)") == (2 * 2 * 3 * 10 * 8 * 12, 0)
    assert count(inputs, 'y = Einsum<equation="...ij,...jk->...ik">(x, k)') == (2 * 2 * 3 * 10 * 8 * 12, 0)


def test_random_products_take_as_many_multiplications_as_numpy_makes(count):
    """With factors of ones, the sum of a product's result is the number of its terms."""
    chance = random.Random(7)
    for _ in range(150):
        lengths = {label: chance.randint(2, 5) for label in "acdefg"}
        roles = {label: chance.choice(["xy", "wy", "xw", "xwy"]) for label in "cdefg"[: chance.randint(0, 5)]}
        roles |= {"a": "xw"}
        data, other, result = ([label for label in roles if side in roles[label]] for side in "xwy")
        batch, weighted = chance.choice(["N", 1, 2, 3]), chance.random() < 0.6
        terms = ["b" + "".join(chance.sample(data, len(data))), "".join(chance.sample(other, len(other)))]
        shapes = [[lengths[label] for label in term.lstrip("b")] for term in terms]
        expected = 2 * np.einsum(f"{terms[0][1:]},{terms[1]}->{''.join(result)}", *map(np.ones, shapes)).sum()
        sample, second = (",".join(map(str, [batch, *shape])) for shape in shapes)
        inputs = f"float[{sample}] x" + ("" if weighted else f", float[{second}] w")
        order = chance.choice([1, -1])
        written = ",".join([terms[0], terms[1] if weighted else "b" + terms[1]][::order])
        written += "->" + "".join(chance.sample([*result, "b"], len(result) + 1))
        body = f'y = Einsum<equation="{written}">({", ".join("xw"[::order])})'
        weights = {"w": tuple(shapes[1])} if weighted else {}
        counted = count(inputs, body, lengths=shapes[0], **weights)
        assert counted == (expected, weighted * math.prod(shapes[1])), (inputs, body)


def test_the_backward_pass_has_a_product_for_each_factor_that_learns(count):
    inputs, first, scores = "float[N,6,4] x", 2 * 6 * 4 * 4, 2 * 6 * 4 * 6
    body = "h = MatMul(x, w) t = Transpose<perm=[0,2,1]>({}) y = MatMul({}, t)"
    assert count(inputs, body.format("h", "h"), w=(4, 4), backward=True)[0] == first + 2 * scores
    assert count(inputs, body.format("x", "h"), w=(4, 4), backward=True)[0] == first + scores
    assert count(inputs, body.format("h", "x"), w=(4, 4), backward=True)[0] == first + scores


def test_computed_weights_count_as_stored_and_their_own_products_are_named(count):
    normed = "n = ReduceL2(v, axis) d = Div(v, n) w = Mul(d, g) y = MatMul(w, x)"
    assert count("float[N,6,4] x", normed, v=(10, 6), g=(10, 1), axis=ints(1)) == (2 * 10 * 6 * 4, 70)
    adapted = "low = MatMul(b, a) sum = Add(w, low) y = MatMul(x, sum)"
    weights = {"w": (4, 10), "b": (4, 2), "a": (2, 10)}
    assert count("float[N,6,4] x", adapted, **weights, warns="left out: low. They take 160 FLOP") == (480, 68)
    assert count("float[N,6000,4] x", adapted, **weights) == (480_000, 68)


@pytest.mark.parametrize("batch", [1, 2])
def test_a_stack_of_computed_weights_may_be_as_high_as_the_batch(count, batch):
    body = 'low = MatMul(a, b) y = Einsum<equation="bti,eio->bteo">(x, low)'
    result = count(f"float[{batch},6,4] x", body, a=(batch, 4, 3), b=(batch, 3, 5), warns="left out: low")
    assert result == (batch * 2 * 6 * 4 * 5, batch * 27)


def test_learnt_queries_are_projected_for_each_sample(count):
    body = "s = Shape<end=1>(x) r = Concat<axis=0>(s, same) e = Expand(q, r) p = MatMul(e, w) y = MatMul(p, x)"
    for batch in ("N", 1):
        result = count(f"float[{batch},6,4] x", body, q=(1, 3, 5), w=(5, 6), same=ints(1, 1))
        assert result == (2 * 3 * 5 * 6 + 2 * 3 * 6 * 4, 45)


def test_a_product_across_the_batch_says_so(count):
    pairs = "t = Transpose(x) y = MatMul(x, t)"
    assert count("float[N,7] x", pairs, warns="as for a batch of 1: y") == (2 * 7, 0)
    assert count("float[4,7] x", pairs, warns="as for a batch of 4: y") == (2 * 4 * 7, 0)
    mean = "m = ReduceMean(x, axis) y = MatMul(m, w)"
    assert count("float[N,7] x", mean, w=(7, 3), axis=ints(0), warns="no batch axis.*: y") == (42, 21)


@pytest.mark.parametrize("inputs", ["float[5,batch,4] x", "float[5,N,4] x"])
def test_the_batch_need_not_be_first(count, inputs):
    assert count(inputs, "y = MatMul(x, w)", w=(4, 3)) == (2 * 5 * 4 * 3, 12)


def test_a_length_of_1009_is_not_taken_for_the_batch(count):
    assert count("float[N,1009,2018] x", "y = MatMul(w, x)", w=(3, 1009)) == (2 * 3 * 1009 * 2018, 3027)


def test_an_outer_product_counts_and_an_elementwise_one_does_not(count):
    assert count("float[N,5] x", 'y = Einsum<equation="bi,o->bio">(x, w)', w=(3,)) == (2 * 5 * 3, 3)
    assert count("float[N,5] x", 'y = Einsum<equation="bi,i->bi">(x, w)', w=(5,)) == (0, 5)


def test_a_graph_that_is_out_of_order_is_refused(count):
    with pytest.raises(epochcast.InputError, match="y: reads h before it is made"):
        count("float[N,5] x", "y = MatMul(h, w) h = Relu(x)", w=(5, 3))


@pytest.mark.parametrize("batch", ["N", 1, 2])
@pytest.mark.parametrize(
    ("sample", "operator", "weight", "places"),
    [
        ("4,5,5", "ConvTranspose<strides=[2,2], output_shape=[10,10]>", (4, 6, 3, 3), 5 * 5),
        ("4,5,5", "ConvTranspose<strides=[3,3], output_shape=[16,13], group=2>", (4, 3, 2, 2), 5 * 5),
        ("4,5", 'ConvTranspose<strides=[2], auto_pad="SAME_LOWER", dilations=[2]>', (4, 6, 3), 5),
        ("4,5", 'ConvTranspose<strides=[3], auto_pad="VALID", output_padding=[2]>', (4, 6, 2), 5),
        ("4,3,4,5", "ConvTranspose<pads=[1,0,0,0,1,2], strides=[1,2,2]>", (4, 2, 3, 3, 3), 3 * 4 * 5),
        ("4,9,8", 'Conv<strides=[2,3], auto_pad="SAME_UPPER", dilations=[2,1]>', (6, 4, 3, 2), 5 * 3),
        ("4,9,8", 'Conv<strides=[2,2], auto_pad="VALID", group=4>', (8, 1, 3, 3), 4 * 3),
        ("4,9,8", "Conv<pads=[0,1,2,3]>", (6, 4, 3, 3), 9 * 10),
        ("2,4,4,4,4", "Conv", (3, 2, 2, 2, 2, 2), 3**4),
        ("4,9,8", 'com.microsoft.FusedConv<activation="Relu", strides=[2,2]>', (6, 4, 3, 3), 4 * 3),
    ],
)
def test_a_convolution_uses_each_weight_once_in_each_place(count, batch, sample, operator, weight, places):
    """The places are those of the output, or of a transposed convolution's input."""
    size = math.prod(weight)
    assert count(f"float[{batch},{sample}] x", f"c = {operator}(x, w) y = Flatten(c)", w=weight) == (
        2 * size * places,
        size,
    )


@pytest.mark.parametrize("batch", ["N", 1, 2])
@pytest.mark.parametrize(("operator", "places"), [("Conv<strides=[2,2]>", 3 * 3), ("ConvTranspose", 8 * 8)])
def test_frames_may_be_folded_into_the_batch(count, batch, operator, places):
    body = f"f = Reshape(x, s) c = {operator}(f, w) p = MaxPool<kernel_shape=[2,2]>(c) y = GlobalAveragePool(p)"
    assert count(f"float[{batch},4,4,8,8] x", body, s=ints(-1, 4, 8, 8), w=(4, 4, 3, 3)) == (2 * 144 * places * 4, 144)


def test_a_filter_may_be_an_activation(count):
    """Each sample has its own filter, so the batch goes into the groups."""
    body = "m = MatMul(z, w) k = Reshape(m, filters) i = Reshape(x, image) y = Conv<group=2>(i, k)"
    given = {"w": (5, 6 * 4 * 9), "filters": ints(12, 4, 3, 3), "image": ints(1, 8, 7, 7)}
    inputs, making, using = "float[2,4,7,7] x, float[2,5] z", 2 * 5 * 216, 2 * 216 * 5 * 5
    assert count(inputs, body, **given) == (making + using, 5 * 216)
    assert count(inputs, body, **given, backward=True)[0] == making + using
    assert count("float[N,4,3,3] x", "y = Conv(w, x)", w=(1, 4, 7, 7)) == (2 * 36 * 5 * 5, 196)


QUANTISED = {"s": np.array(1, np.float32), "z": np.array(0, np.int8), "scales": (10,), "b": np.ones(10, np.int32)}


@pytest.mark.parametrize(
    ("body", "weight", "parameters"),
    [
        ("d = DequantizeLinear(w, scales) y = MatMul(x, d)", int8(32, 10), 320),
        (
            "d = DequantizeLinear(w, scales) c = DequantizeLinear<axis=0>(b, scales) y = Gemm(x, d, c)",
            int8(32, 10),
            330,
        ),
        ("y = MatMulInteger(q, w, z, z)", int8(32, 10), 320),
        ("y = QLinearMatMul(q, s, z, w, scales, z, s, z)", int8(32, 10), 320),
        ("y = com.microsoft.QGemm<transB=1>(q, s, z, w, scales, z, b, s, z)", int8(10, 32), 330),
        ("y = com.microsoft.DynamicQuantizeMatMul(x, w, scales)", int8(32, 10), 320),
        ("y = com.microsoft.MatMulNBits<K=32, N=10, bits=4, block_size=32>(x, w, scales)", int8(10, 1, 16), 320),
        ("i = Reshape(q, image) y = ConvInteger(i, w)", int8(10, 2, 4, 4), 320),
        ("i = Reshape(q, image) y = QLinearConv(i, s, z, w, scales, z, s, z, b)", int8(10, 2, 4, 4), 330),
    ],
)
def test_quantised_products_count_without_their_scales(count, body, weight, parameters):
    body = f"q = QuantizeLinear(x, s, z) {body}"
    assert count("float[N,32] x", body, w=weight, image=ints(-1, 2, 4, 4), **QUANTISED) == (2 * 320, parameters)


@pytest.mark.parametrize(("kind", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize(("inputs", "layout"), [("7,N", 0), ("7,2", 0), ("N,7", 1)])
def test_recurrent_operators_count_each_step_and_direction(count, kind, gates, inputs, layout):
    body = f'all, h = {kind}<hidden_size=5, layout={layout}, direction="bidirectional">(x, w, r, b) y = MatMul(h, out)'
    weights = {"w": (2, gates * 5, 3), "r": (2, gates * 5, 5), "b": (2, gates * 10), "out": (5, 11)}
    step, head = 2 * gates * 5 * (3 + 5), 2 * 2 * 5 * 11
    assert count(f"float[{inputs},3] x", body, **weights) == (2 * 7 * step + head, step + 20 * gates + 55)


def test_a_long_sequence_is_listed_several_steps_at_a_time(count):
    body = "y = RNN<hidden_size=2>(x, w, r)"
    assert count("float[60001,N,3] x", body, w=(1, 2, 3), r=(1, 2, 2)) == (60001 * 2 * 10, 10)


@pytest.mark.parametrize(
    ("inputs", "operator", "keys"),
    [
        ("x 4,6,8; k 2,9,8; v 2,9,8", "Attention(x, k, v)", 9),
        ("x 6,32; k 9,16; v 9,16", "Attention<q_num_heads=4, kv_num_heads=2>(x, k, v)", 9),
        ("x 4,6,8; k 4,6,8; p 4,20,8", 'Attention<is_causal=1>(x, k, k, "", p, p)', 26),
        ("x 6,4,3,8", "com.microsoft.MultiHeadAttention<num_heads=4>(x)", 6),
        ("x 6,32; k 9,4,2,8", "com.microsoft.MultiHeadAttention<num_heads=4>(x, k)", 9),
        ("x 6,32; k 4,9,8", "com.microsoft.MultiHeadAttention<num_heads=4>(x, k, k)", 9),
        ("x 6,64", "com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>(x)", 6 / 2),
    ],
)
def test_attention_counts_in_every_layout(count, inputs, operator, keys):
    inputs = ", ".join("float[N,{1}] {0}".format(*each.split()) for each in inputs.split(";"))
    assert count(inputs, f"y = {operator}") == (2 * 2 * 4 * 6 * keys * 8, 0)


def test_a_model_as_onnx_runtime_optimises_it(count):
    body = """e, m = com.microsoft.EmbedLayerNormalization(x, "", words, places, "", g, g)
        a = com.microsoft.Attention<num_heads=2, qkv_hidden_sizes=[8,8,4]>(e, qkv, b, m)
        o = MatMul(a, out)
        n = com.microsoft.SkipLayerNormalization(o, e, g)
        u = com.microsoft.FastGelu(n)
        y = MatMul(u, head)"""
    weights = {"words": (50, 12), "places": (9, 12), "g": (12,), "qkv": (12, 20), "b": (20,), "out": (4, 12)}
    weights["head"] = (12, 3)
    flops = 2 * 6 * (12 * 20 + 6 * (8 + 4) + 4 * 12 + 12 * 3)
    assert count("int32[N,6] x", body, **weights) == (flops, sum(map(math.prod, weights.values())))


def test_arithmetic_that_cannot_be_counted_is_named(count):
    assert count("float[N,4,4] x", "y = Det(x)", warns=r"arithmetic of Det \(1\) is not counted") == (0, 0)


FUNCTIONS = f"""
<domain: "mine", opset_import: [{OPSETS}]>
Down <step: ints = [2, 2]> (a, k, bias) => (b) {{ c = Conv<strides: ints = @step>(a, k, bias) b = Relu(c) }}
<domain: "mine", opset_import: [{OPSETS}]>
Twice <second> (a, k) => (b) {{ c = mine.Down(a, k) b = mine.Down<step: ints = @second>(c, k) }}
<domain: "mine", opset_import: [{OPSETS}]>
Endless (a) => (b) {{ b = mine.Endless(a) }}
"""


def test_functions_are_written_out_with_their_attributes(count):
    body = "y = mine.Twice<second=[3,1]>(x, w)"
    assert count("float[N,2,21,21] x", body, FUNCTIONS, w=(2, 2, 3, 3)) == (2 * 36 * (10 * 10 + 3 * 8), 36)
    with pytest.raises(epochcast.InputError, match="nest deeper than 32"):
        count("float[N,2] x", "y = mine.Endless(x)", FUNCTIONS)


BRANCHES = """y = If(c)
    <then_branch = a () => (float[] t) { t = MatMul(x, w) }, else_branch = b () => (float[] e) { e = Neg(x) }>"""
LOOP = """last, all = Loop({}, x)
    <body = step (int64 i, bool c, float[] h) => (bool again, float[] next, float[] each) {{
    again = {} next = MatMul(h, w) each = Relu(next) }}> y = MatMul(all, out)"""


def test_a_branch_is_chosen_where_shapes_decide_it(count):
    wide = f"s = Shape<start=1>(x) c = Greater(s, limit) {BRANCHES}"
    assert count("float[N,4] x", wide, w=(4, 4), limit=ints(3)) == (32, 16)
    assert count("float[N,4] x", wide, w=(4, 4), limit=ints(4)) == (0, 0)


@pytest.mark.parametrize(
    ("bounds", "again", "trips"),
    [('n, ""', "Identity(c)", 5), ("n, yes", "Less(i, two)", 3), ('"", yes', "Less(i, n)", 6)],
)
def test_a_loop_counts_each_iteration_and_its_weights_once(count, bounds, again, trips):
    given = {"w": (4, 4), "out": (4, 3), "n": np.array(5), "two": np.array(2), "yes": np.array(True)}
    assert count("float[N,4] x", LOOP.format(bounds, again), **given) == (trips * 2 * 28, 28)


def test_an_endless_loop_is_refused(count):
    with pytest.raises(epochcast.InputError, match="last: this Loop runs more than 10,000 times"):
        count("float[N,4] x", LOOP.format('"", ""', "Not(c)"), w=(4, 4), out=(4, 3))


def test_a_scan_counts_each_step(count):
    body = """all = Scan(x) <num_scan_inputs=1, scan_input_axes=[1], scan_output_axes=[-1],
        body = step (float[] row) => (float[] each) {
            k = Constant<value = float[2,3] {1, 2, 3, 4, 5, 6}>() each = MatMul(row, k) }>
        y = MatMul(all, out)"""
    assert count("float[N,7,2] x", body, out=(7, 5)) == (2 * 7 * 6 + 2 * 3 * 35, 41)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"m = ReduceMax<keepdims=0>(x) c = Cast<to=9>(m) {BRANCHES}", "y: how often this If runs its MatMul cannot"),
        (
            "m = ReduceMax<keepdims=0>(x) k = Cast<to=7>(m)" + LOOP.format('k, ""', "Not(c)"),
            "last: how often this Loop",
        ),
    ],
)
def test_control_flow_that_depends_on_the_data_is_refused_by_name(count, body, message):
    with pytest.raises(epochcast.InputError, match=message):
        count("float[N,4] x", body, w=(4, 4), out=(4, 3))


def test_a_branch_without_products_passes_the_samples_on(count):
    body = """m = ReduceMax<keepdims=0>(x) c = Cast<to=9>(m) h = If(c)
        <then_branch = a () => (float[] t) { t = Abs(x) }, else_branch = b () => (float[] e) { e = Neg(x) }>
        y = MatMul(h, w)"""
    assert count("float[N,4] x", body, w=(4, 3)) == (24, 12)


def test_only_small_external_tensors_are_read(tmp_path):
    model = model_of("float[N,10,10] x", "f = Reshape(x, s) y = MatMul(f, w)", s=ints(-1, 100), w=(100, 70))
    path = tmp_path / "net.onnx"
    onnx.save(model, path, save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0)
    (tmp_path / "w").unlink()
    assert described(path)["forward_flops"] == 2 * 100 * 70
    (tmp_path / "s").unlink()
    with pytest.raises(epochcast.InputError, match=r"after this Reshape .* external data, s, is missing"):
        described(path)


def test_a_sparse_weight_is_multiplied_in_full(tmp_path):
    model = model_of("float[N,6,4] x", "y = MatMul(w, x)")
    values = helper.make_tensor("w", TensorProto.FLOAT, [2], [1, 1])
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(ints(0, 7)), [5, 6])
    )
    onnx.save(model, tmp_path / "net.onnx")
    result = described(tmp_path / "net.onnx")
    assert (result["forward_flops"], result["parameters"]) == (2 * 5 * 6 * 4, 30)


def test_constants_are_weights_where_they_are_used_as_such(count):
    body = """k = Constant<value = float[3,2] {1, 2, 3, 4, 5, 6}>() b = Constant<value = float[4] {1, 2, 3, 4}>()
        mask = Constant<value = float[3,1] {0, 0, 1}>()
        p = MatMul(k, x) h = Add(p, b) m = Mul(h, mask) y = MatMul(m, w)"""
    assert count("float[N,2,4] x", body, w=(4, 5)) == (2 * 3 * 2 * 4 + 2 * 3 * 4 * 5, 6 + 4 + 20)


@pytest.mark.parametrize("batch", ["N", 1, 6])
def test_weights_may_be_inputs(count, batch):
    inputs = f"float[{batch},2,5] x, float[6,2,3] k, float[6] b, float[3,7] w, float[7] shift"
    body = "c = Conv(x, k, b) p = MatMul(c, w) y = Add(p, shift)"
    assert count(inputs, body) == (2 * 36 * 3 + 2 * 6 * 21, 36 + 6 + 21 + 7)
    assert count("float[5,2] w, float[N,2,3] x", "y = MatMul(w, x)") == (2 * 5 * 2 * 3, 10)


def test_a_stated_shape_with_a_named_batch_serves_an_unknown_operator(tmp_path):
    model = model_of("float[N,4] x", "h = mine.Swirl(x) y = MatMul(h, w)", w=(9, 2))
    model.graph.value_info.append(helper.make_tensor_value_info("h", TensorProto.FLOAT, ["N", 9]))
    onnx.save(model, tmp_path / "net.onnx")
    assert described(tmp_path / "net.onnx")["forward_flops"] == 36


def test_a_malformed_product_is_named(tmp_path):
    model = model_of("float[2,4] x", "y = MatMul(x, w)", w=(5, 3))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", TensorProto.FLOAT, [2, 3]))
    onnx.save(model, tmp_path / "net.onnx")
    with pytest.raises(epochcast.InputError, match=r"net\.onnx: y: .*\[2, 4\], \[5, 3\] cannot be multiplied"):
        described(tmp_path / "net.onnx")


TOKENS_FIRST = """h = MatMul(x, w) q = Transpose<perm=[1,0,2]>(h) k = Transpose<perm=[1,2,0]>(h) y = MatMul(q, k)"""


@pytest.mark.parametrize("batch", [1, 2, 6, 9])
@pytest.mark.parametrize(
    ("body", "weight", "products"),
    [
        (TOKENS_FIRST, (4, 5), 6 * 4 * 5 + 6 * 5 * 6),
        ("t = Transpose<perm=[1,2,0]>(x) y = Conv(t, w)", (5, 4, 3), 5 * 4 * 3 * 4),
        ("m = ReduceMean<keepdims=0>(x, first) y = MatMul(m, w)", (4, 5), 4 * 5),
        ('y = Einsum<equation="tbd,ts->sbd">(x, w)', (6, 5), 6 * 4 * 5),
    ],
)
def test_a_fixed_batch_is_the_axis_that_nothing_mixes(count, batch, body, weight, products):
    inputs, given = f"float[6,{batch},4] x", {"w": weight, "first": ints(0)}
    # Nothing mixes the features in the last case either, and the earlier axis is taken.
    assert count(inputs, body, **given, warns="taken to be axis 1") == (2 * products, math.prod(weight))
    if batch != 6:
        assert count(inputs, body, **given, lengths=[6, 4]) == (2 * products, math.prod(weight))


def test_a_fixed_batch_that_nothing_shows_is_stated_by_the_user(count):
    model = "float[6,2,4] x", "y = MatMul(x, w)"
    assert count(*model, w=(4, 5), warns="may be the second") == (2 * 2 * 20, 20)
    assert count(*model, w=(4, 5), lengths=[2, 4]) == (2 * 2 * 20, 20)
    assert count(*model, w=(4, 5), lengths=[6, 4]) == (2 * 6 * 20, 20)
    with pytest.raises(epochcast.InputError, match="needs 2 lengths"):
        count(*model, w=(4, 5), lengths=[6, 2, 4])


def test_samples_may_be_columns(count):
    assert count("float[4,3] x", "y = MatMul(w, x)", w=(5, 4), warns="taken to be axis 1") == (2 * 20, 20)


@pytest.mark.parametrize(
    ("second", "spread", "rows", "mixing"),
    [
        ("float[10,10] e", "MatMul(e, h)", 10, 10 * 10 * 5),
        ("int64[30] e", "Gather(h, e)", 30, 0),
        ("int64[30,1] e", "GatherND(h, e)", 30, 0),
    ],
)
def test_a_graph_without_a_batch_is_one_sample(count, second, spread, rows, mixing):
    model = f"float[10,4] x, {second}", f"h = MatMul(x, w) m = {spread} y = MatMul(m, v)"
    expected = (2 * (10 * 20 + mixing + rows * 15), 35)
    assert count(*model, w=(4, 5), v=(5, 3), warns="is taken to be one sample") == expected
    assert count(*model, w=(4, 5), v=(5, 3), lengths=[10, 4]) == expected


def test_a_sum_over_a_fixed_batch_is_named(count):
    assert count("float[5,3] x", "y = Gemm<transA=1>(x, x)", warns="though y mixes it") == (2 * 3 * 3, 0)


@pytest.mark.parametrize(
    ("inputs", "body", "products", "parameters"),
    [
        ("float[3,6,4] x, float[3,4] w", "t = Transpose(w) y = MatMul(x, t)", 6 * 12, 12),
        ("float[3,6,4] x, float[3,4] w", 'y = Einsum<equation="bti,oi->bto">(x, w)', 6 * 12, 12),
        ("float[3,6,4] x, float[3,4,5] w", 'y = Einsum<equation="bti,eio->bteo">(x, w)', 6 * 60, 60),
        ("float[3,3,6,4] x, float[3,4,5] w", "y = MatMul(x, w)", 6 * 60, 60),
        ("float[3,3,4] x, float[3,4] p, float[4,5] w", "h = Add(x, p) y = MatMul(h, w)", 3 * 20, 32),
        ("float[3,6,4] x, float[4,3] w, float[3] g", "h = MatMul(x, w) y = Mul(h, g)", 6 * 12, 15),
        ("int64[3] x, float[3,4] t, float[4,5] w", "h = Gather(t, x) y = MatMul(h, w)", 20, 32),
        ("float[3,2,5] x, float[3,2,2] v, float[3,1,1] g", "k = Mul(v, g) y = Conv(x, k)", 12 * 4, 15),
        ("float[5,6] w, float[3,6,4] x", "y = MatMul(w, x)", 30 * 4, 30),
        # These second inputs do hold samples.
        ("float[3,4] x, float[4,5] w, float[3,5] z", "h = MatMul(x, w) y = Add(h, z)", 20, 20),
        ("float[3,6,4] x, float[3,4,5] z, float[5,2] w", "h = MatMul(x, z) y = MatMul(h, w)", 120 + 60, 10),
    ],
)
def test_a_weight_among_the_inputs_may_be_as_long_as_the_batch(count, inputs, body, products, parameters):
    assert count(inputs, body) == (2 * products, parameters)


def test_an_input_that_may_be_a_weight_is_named(count):
    inputs, body = "float[1,6,4] x, float[1,6,4] p, float[4,5] w", "h = Add(x, p) y = MatMul(h, w)"
    assert count(inputs, body, warns="weights of 24 parameters: p") == (240, 20)
    body = "h = MatMul(x, w) y = MatMul(h, v)"
    assert count("float[2,4] x, float[5,3] v", body, w=(4, 5), warns="weights of 15 parameters: v") == (70, 20)


def test_a_stored_mask_is_no_weight(count):
    body = "h = MatMul(x, w) off = Equal(mask, zero) y = Where(off, zero, h)"
    assert count("float[N,6,4] x", body, w=(4, 5), mask=(6, 5), zero=()) == (240, 20)


def test_no_gradient_goes_through_a_hard_choice(tmp_path, count):
    weights = {"w": (4, 5), "v": (5, 3), "depth": np.array(5), "values": np.array([0, 1], np.int64)}
    body = "s = MatMul(x, w) i = ArgMax<axis=1, keepdims=0>(s) o = OneHot(i, depth, values) f = Cast<to=1>(o)"
    onnx.save(model_of("float[N,4] x", f"{body} y = MatMul(f, v)", **weights), tmp_path / "net.onnx")
    result = described(tmp_path / "net.onnx", warns="get no backward pass: s")
    assert [result[key] for key in ("backward_flops", "parameters", "frozen_parameters")] == [30, 15, 20]
    assert count("float[N,4] x", "s = MatMul(x, w) y = ArgMax<axis=1>(s)", w=(4, 5), backward=True) == (40, 20)


@pytest.mark.parametrize(
    ("body", "products"),
    [
        ("l = SplitToSequence<axis=1>(x, four) p = SequenceAt(l, one)", 2),
        ("l = SplitToSequence<axis=1, keepdims=0>(x) p = SequenceAt(l, one)", 1),
        ("l = SequenceConstruct(x, x) m = SequenceInsert(l, x) p = ConcatFromSequence<axis=1, new_axis=1>(m)", 18),
        ("l = SplitToSequence<axis=1>(x) m = SequenceErase(l) p = ConcatFromSequence<axis=1>(m)", 5),
    ],
)
def test_lists_of_tensors_are_followed(count, body, products):
    given = {"w": (4, 5), "four": np.array(4), "one": np.array(1)}
    assert count("float[N,6,4] x", f"{body} y = MatMul(p, w)", **given) == (2 * products * 20, 20)


def as_dynamo_exports(path, body, parameters, buffers=(), folded=None, calls="", **weights):
    """With the notes that torch.onnx.export(dynamo=True) leaves."""
    model = model_of("float[N,6,4] x", body, **weights)
    lines = [f"p_{name}: PARAMETER target='{name}'" for name in parameters]
    lines += [f"b_{name}: BUFFER target='{name}' persistent=True" for name in buffers]
    model.graph.metadata_props.add(key="pkg.torch.export.ExportedProgram.graph_signature", value="\n".join(lines))
    model.graph.node[-1].metadata_props.add(key="pkg.torch.onnx.fx_node", value=f"%y = call_function(args = ({calls}))")
    for name, sources in (folded or {}).items():
        value = helper.make_tensor_value_info(name, TensorProto.FLOAT, weights[name])
        value.metadata_props.add(key="pkg.onnxscript.optimizer.folded_from", value=repr(sources))
        model.graph.value_info.append(value)
    onnx.save(model, path / "net.onnx")
    return path / "net.onnx"


def test_an_exporters_notes_tell_parameters_from_buffers_and_copies(tmp_path):
    body = "a = MatMul(edges, x) r = Mul(a, turns) h = MatMul(r, w) y = MatMul(h, back)"
    weights = {"edges": (6, 6), "turns": (6, 4), "w": (4, 5), "back": (5, 4)}
    folded = {"turns": ["arange", "speeds"], "back": ["w"]}
    result = described(as_dynamo_exports(tmp_path, body, ["w", "tied"], ["edges", "speeds"], folded, **weights))
    assert [result[key] for key in ("forward_flops", "backward_flops", "parameters")] == [288 + 480, 3 * 240, 20]


@pytest.mark.parametrize(
    ("notes", "warns"),
    [
        ({"calls": "%p_g, %p_other"}, "may be off: other. .*optimize=False"),
        ({"folded": {"part": ["other", "start"]}}, "may be off: other"),
        ({"calls": "%detach_1"}, "detaches a tensor"),
    ],
)
def test_what_an_exporter_has_lost_is_named(tmp_path, notes, warns):
    body = "h = Add(x, part) y = Mul(h, g)"
    described(as_dynamo_exports(tmp_path, body, ["g", "other"], **notes, g=(4,), part=(4,)), warns)
