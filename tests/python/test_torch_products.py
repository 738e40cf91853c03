"""Every product of a PyTorch module is counted, against PyTorch's own count and against the module's ONNX export."""

import random
import warnings

import onnx
import pytest
import torch
from torch import nn
from torch.distributed._composable import checkpoint as composable_checkpoint
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.nn import functional
from torch.nn.utils import parametrizations, parametrize
from torch.utils import checkpoint, flop_counter

import epochcast
from epochcast.importers import import_workload

DATA_SET = {"train_samples": 1000, "sample_size": "1 kB"}


class Calls(nn.Module):
    """A function of the input and of weights with these shapes. The input has a gradient, through `gain`."""

    def __init__(self, function, *shapes, frozen=()):
        super().__init__()
        self.function, self.gain = function, nn.Parameter(torch.ones(1))
        self.weights = nn.ParameterList(
            nn.Parameter(torch.ones(shape), requires_grad=place not in frozen) for place, shape in enumerate(shapes)
        )

    def forward(self, x):
        return self.function(x * self.gain, *self.weights)


def described(source, sample=None, warns=None):
    """No warning but `warns` may question the counts."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        workload = import_workload(source, sample, **DATA_SET)
    ours = [str(each.message) for each in caught if each.category is epochcast.PredictionWarning]
    messages = [each for each in ours if "memory traffic" not in each]
    assert [bool(warns) and warns in each for each in messages] == ([True] if warns else []), messages
    return epochcast.layers(workload, attention="unfused")


def counts(result):
    return [result[key] for key in ("forward_flops", "backward_flops", "parameters", "frozen_parameters")]


def pytorchs_counts(module, sample):
    """For one sample of a batch of two."""
    with flop_counter.FlopCounterMode(display=False) as forward:
        output = module(torch.ones(2, *sample))
    with flop_counter.FlopCounterMode(display=False) as backward:
        output.sum().backward()
    sizes = [
        sum(each.numel() for each in module.parameters() if each.requires_grad is wanted) for wanted in (True, False)
    ]
    return [forward.get_total_flops() / 2, backward.get_total_flops() / 2, *sizes]


def frames(x, w):
    return functional.max_pool2d(functional.conv2d(x.flatten(0, 1), w, stride=2), 2).mean((2, 3))


def written_into_zeros(x, w):
    rows, matrix = torch.zeros(len(x), 2, 4, device=x.device), torch.zeros(4, 5, device=x.device)
    rows[:, 0], matrix[:2] = x, w
    return rows @ matrix


PRODUCTS = {
    "written into zeros": (written_into_zeros, (4,), (2, 5)),
    "bmm": (lambda x, w: torch.bmm(x, w.expand(x.shape[0], -1, -1)), (6, 4), (4, 5)),
    "bmm on the left": (lambda x, w: torch.bmm(w.repeat(len(x), 1, 1), x), (6, 4), (5, 6)),
    "bmm of experts": (lambda x, w: torch.bmm(x.transpose(0, 1), w), (6, 4), (6, 4, 5)),
    "baddbmm": (lambda x, w, b: torch.baddbmm(b, w, x.permute(1, 2, 0)), (6, 4), (6, 5, 4), (6, 5, 1)),
    "baddbmm of activations": (lambda x, b: torch.baddbmm(b, x, x.mT), (6, 4), (6, 6)),
    "mm on the left": (lambda x, w: torch.mm(w, x.T), (4,), (5, 4)),
    "addmm on the left": (lambda x, w, b: torch.addmm(b, w, x.T), (4,), (5, 4), (5, 1)),
    "addmm to an activation": (lambda x, w: torch.addmm(x, x, w), (4,), (4, 4)),
    "matmul on the left": (lambda x, w: w @ x, (3, 6, 4), (5, 6)),
    "matmul for each head": (lambda x, w: x @ w, (3, 6, 4), (3, 4, 5)),
    "matmul with shared keys": (lambda x: x @ x[:, :1].mT, (3, 6, 4)),
    "einsum": (lambda x, w: torch.einsum("oi,bil->bol", w, x), (6, 4), (5, 6)),
    "einsum of three": (lambda x, u, v: torch.einsum("bhi,hij,jk->bk", x, u, v), (6, 4), (6, 4, 5), (5, 3)),
    "tensordot": (lambda x, w: torch.tensordot(w, x, ([0, 2], [1, 2])), (6, 4), (6, 5, 4)),
    "inner": (lambda x, w: torch.inner(w, x), (6, 4), (5, 4)),
    "linear": (functional.linear, (6, 4), (5, 4), (5,)),
    "linear of the weight": (lambda x, w: functional.linear(w, x), (4,), (5, 4)),
    "fixed matrix": (lambda x: torch.eye(6, device=x.device) @ x, (6, 4)),
    "fixed factor": (lambda x: x @ x.detach().mT, (6, 4)),
    "convolution": (lambda x, w, b: functional.conv1d(x, w, b, padding="same", dilation=2), (4, 9), (6, 4, 3), (6,)),
    "transposed": (lambda x, w: functional.conv_transpose3d(x, w, None, 2, 1, 1), (2, 3, 4, 5), (2, 3, 3, 3, 3)),
    "frames": (frames, (4, 4, 9, 9), (4, 4, 3, 3)),
}


@pytest.mark.parametrize("frozen", [(), (0,), (1,)])
@pytest.mark.parametrize("case", PRODUCTS)
def test_a_product_has_pytorchs_counts(case, frozen):
    function, sample, *shapes = PRODUCTS[case]
    module = Calls(function, *shapes, frozen=frozen)
    assert counts(described(module, sample)) == pytorchs_counts(module, sample)


def test_random_products_have_pytorchs_counts():
    chance = random.Random(3)
    for _ in range(40):
        lengths = {label: chance.randint(2, 5) for label in "acdef"}
        roles = {label: chance.choice(["xy", "wy", "xw", "xwy"]) for label in "cdef"[: chance.randint(0, 4)]}
        roles |= {"a": "xw"}
        data, other, result = ([label for label in roles if side in roles[label]] for side in "xwy")
        data, other, result = ("".join(chance.sample(each, len(each))) for each in (data, other, [*result, "b"]))
        order = chance.choice([1, -1])
        equation = ",".join(["b" + data, other][::order]) + "->" + result
        module = Calls(
            lambda *factors, equation=equation, order=order: torch.einsum(equation, *factors[::order]),
            [lengths[label] for label in other],
            frozen=chance.choice([(), (0,)]),
        )
        module.gain.requires_grad_(chance.random() < 0.5 or not module.weights[0].requires_grad)
        sample = [lengths[label] for label in data]
        assert counts(described(module, sample)) == pytorchs_counts(module, sample), equation


def own_filters(x, w):
    filters = (x.mean((2, 3)) @ w).view(-1, 4, 3, 3)
    return functional.conv2d(x.flatten(0, 1)[None], filters, groups=len(x))


def grouped(x, w):
    ends = torch.tensor([16, 2 * len(x)], dtype=torch.int32, device=x.device)
    return torch._grouped_mm(x.flatten(0, 1).bfloat16(), w.bfloat16(), ends)


def scaled(x, w):
    one, short = torch.ones((), device=x.device), torch.float8_e4m3fn
    return torch._scaled_mm(x.flatten(0, 1).to(short), w.to(short).T, one, one, out_dtype=torch.bfloat16)


@pytest.mark.parametrize(
    ("function", "sample", "shapes", "products"),
    [
        (torch.mv, (7,), [(7,)], 7),
        (lambda x, w: x @ w, (6, 7), [(7,)], 6 * 7),
        (lambda x, w, b: torch.addmv(b, x, w), (7,), [(7,), (1,)], 7),
        (lambda x: torch.dot(x.flatten(), x.flatten()), (7,), [], 7),
        (lambda x, w, b: torch.addbmm(b, x.transpose(0, 1), w), (6, 4), [(6, 4, 5), (5,)], 6 * 4 * 5),
        (lambda x, w, b: functional.bilinear(x, x[:, :3], w, b), (4,), [(5, 4, 3), (5,)], 5 * 4 * 3 + 5 * 3),
        (lambda x, u, v: torch.linalg.multi_dot([x, u, v]), (9,), [(9, 2), (2, 9)], 9 * 2 + 2 * 9),
        (lambda x, w: torch.outer(x.flatten(), w), (7,), [(3,)], 7 * 3),
        (lambda x, w: w.ger(x.flatten()), (7,), [(3,)], 7 * 3),
        (lambda x: torch.vmap(torch.outer)(x, x), (7,), [], 7 * 7),
        (lambda x, w, b: torch.addr(b, x.flatten(), w), (7,), [(3,), (3,)], 7 * 3),
        (lambda x: torch.einsum("bi,bj->bij", x, x), (7,), [], 7 * 7),
        (torch.kron, (7,), [(2, 3)], 7 * 6),
        (lambda x, w: torch.linalg.vecdot(w, x[:, None]), (7,), [(3, 7)], 3 * 7),
        (lambda x: torch.linalg.vecdot(x, x, dim=1), (6, 4), [], 6 * 4),
        (lambda x, w: torch.einsum("bi,i->bi", x, w), (7,), [(7,)], 0),
        (own_filters, (4, 7, 7), [(4, 6 * 36)], 4 * 216 + 216 * 5 * 5),
        (grouped, (2, 16), [(2, 16, 32)], 2 * 16 * 32),
        (scaled, (16, 16), [(32, 16)], 16 * 16 * 32),
        (lambda x: functional.scaled_dot_product_attention(x, x[:, :1], x[:, :1]), (3, 6, 4), [], 2 * 3 * 6 * 6 * 4),
        (lambda x, q: functional.scaled_dot_product_attention(q, x, x), (3, 6, 4), [(1, 2, 4)], 2 * 3 * 2 * 6 * 4),
        (lambda x, k: functional.scaled_dot_product_attention(x, k, k), (3, 6, 4), [(3, 9, 4)], 2 * 3 * 6 * 9 * 4),
    ],
)
def test_products_that_pytorch_does_not_count_have_their_hand_counts(function, sample, shapes, products):
    module = Calls(function, *shapes)
    parameters = sum(each.numel() for each in module.parameters())
    assert counts(described(module, sample)) == [2 * products, 4 * products, parameters, 0]


class LowRank(nn.Module):
    def __init__(self):
        super().__init__()
        self.b, self.a = nn.Parameter(torch.ones(5, 2)), nn.Parameter(torch.ones(2, 4))

    def forward(self, weight):
        return weight + self.b @ self.a


def test_a_frozen_weight_under_a_trained_parametrization_still_takes_memory():
    module = nn.Linear(4, 5, bias=False).requires_grad_(False)
    parametrize.register_parametrization(module, "weight", LowRank())
    assert counts(described(module, (6, 4), warns="They take 80 FLOP")) == [240, 240, 18, 20]
    assert counts(described(parametrizations.spectral_norm(nn.Linear(4, 5)), (9000, 4))) == [360_000, 360_000, 25, 0]


def test_a_table_that_is_read_twice_has_a_gradient_both_times():
    def twice(x, table, w):
        ids = x.detach().long()
        return functional.embedding(ids, table) @ w + functional.embedding(ids, table) @ w

    assert counts(described(Calls(twice, (9, 4), (4, 5)), (6,))) == [2 * 240, 4 * 240, 36 + 20, 1]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_teacher_has_no_backward_pass(mode):
    def distil(x, teacher, student):
        with mode():
            target = torch.einsum("bti,io->bto", x @ student, teacher)
        return x @ student - target

    module = Calls(distil, (4, 4), (4, 4))
    assert counts(described(module, (6, 4))) == [3 * 192, 2 * 192, 17, 16]
    with mode():
        assert counts(described(module, (6, 4))) == [3 * 192, 2 * 192, 17, 16]


@pytest.mark.parametrize(("kind", "gates"), [(nn.RNN, 1), (nn.GRU, 3), (nn.LSTM, 4)])
@pytest.mark.parametrize("batch_first", [True, False])
def test_a_recurrent_module_counts_each_step(kind, gates, batch_first):
    result = described(kind(3, 5, bidirectional=True, batch_first=batch_first), (4, 3))
    of_input, of_state = 2 * 2 * gates * 5 * 3, 2 * 2 * gates * 5 * 5
    # Neither the input nor the first state has a gradient.
    assert counts(result) == [4 * (of_input + of_state), 4 * of_input + 7 * of_state, 2 * gates * 5 * 10, 0]


def test_a_transformer_that_takes_its_tokens_first_is_given_them_so():
    first, second = (nn.TransformerEncoderLayer(8, 2, 16, batch_first=each) for each in (True, False))
    assert counts(described(second, (6, 8))) == counts(described(first, (6, 8)))


def test_what_cannot_be_counted_for_a_sample_is_named():
    assert described(Calls(lambda x: x @ x.T), (7,), warns="pair each sample")["forward_flops"] == 14
    mixing = Calls(lambda x: torch.eye(len(x), device=x.device) @ x)
    assert described(mixing, (7,), warns="pair each sample")["forward_flops"] == 14
    described(Calls(lambda x: torch.fft.rfft(x).abs()), (8,), warns="arithmetic of _fft_r2c (1) is not counted")
    with pytest.raises(epochcast.InputError, match="runs once for each index"):
        described(Calls(lambda x, w: [row.dot(w) for row in x], (2,)), (2,))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_scripted_module_is_refused():
    with pytest.raises(epochcast.InputError, match="TorchScript"):
        described(torch.jit.script(nn.Linear(2, 2)), (2,))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(4, 5, 2, batch_first=True, bidirectional=True), nn.Linear(10, 2)

    def forward(self, x):
        return self.head(self.lstm(x)[0])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options", [{}, {"dynamic_axes": {"x": {0: "batch"}}}, {"export_params": False, "do_constant_folding": False}]
)
@pytest.mark.parametrize(
    ("module", "sample"),
    [
        *(
            (Calls(PRODUCTS[case][0], *PRODUCTS[case][2:]), PRODUCTS[case][1])
            for case in ("bmm", "baddbmm", "matmul for each head", "einsum", "tensordot", "transposed", "frames")
        ),
        (Recurrent(), (6, 4)),
        (nn.Sequential(nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)), (6, 8)),
    ],
)
def test_a_module_and_its_onnx_export_have_the_same_counts(tmp_path, module, sample, options):
    path = tmp_path / "net.onnx"
    torch.onnx.export(module, (torch.ones(2, *sample),), path, input_names=["x"], dynamo=False, **options)
    folded = any(each.name.startswith(("onnx::Add", "onnx::Einsum")) for each in onnx.load(path).graph.initializer)
    assert counts(described(path, warns=folded and "has folded")) == counts(described(module, sample))


class OwnCheckpointFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx, block, x):
        return block(x)


def in_sequence(blocks):
    return lambda x: checkpoint.checkpoint_sequential(blocks, 3, x, use_reentrant=False)


@pytest.mark.parametrize(
    "saving",
    [
        in_sequence,
        lambda blocks: nn.Sequential(*map(checkpoint_wrapper, blocks[:2]), blocks[2]),
        lambda blocks: nn.Sequential(*map(composable_checkpoint, blocks[:2]), blocks[2]),
        lambda blocks: (
            lambda x: blocks[2](OwnCheckpointFunction.apply(blocks[1], OwnCheckpointFunction.apply(blocks[0], x)))
        ),
    ],
)
def test_every_way_to_checkpoint_is_recomputed(saving):
    blocks = nn.Sequential(*(nn.Sequential(nn.Linear(4, 4), nn.Tanh()) for _ in range(3)))
    module = Calls(saving(blocks))
    module.blocks = blocks
    result = described(module, (4,))
    assert [row.get("recompute_group") for row in result["layers"] if row["op"] == "dense"] == [1, 2, None]
    assert counts(result) == [3 * 32, (6 + 2) * 32, 61, 0]


def test_a_selective_checkpoint_says_that_it_is_run_again_whole():
    def selective(x, w):
        def contexts():
            return checkpoint.create_selective_checkpoint_contexts([torch.ops.aten.mm.default])

        return checkpoint.checkpoint(torch.mm, x, w, use_reentrant=False, context_fn=contexts)

    assert described(Calls(selective, (4, 4)), (4,), warns="context_fn")["backward_flops"] == 3 * 32


def straight_through(x, codes, w):
    nearest = codes[(x @ codes.T).argmax(-1)]
    return (x + (nearest - x).detach()) @ w + nearest


def written_and_detached(x, u, v):
    rows = torch.zeros(len(x), 2, 6, 4, device=x.device)
    second = rows[:, 1]
    rows[:, 0], rows[:, 1] = (x @ u).detach(), x @ v
    return second @ v


@pytest.mark.parametrize(
    "function",
    [
        lambda x, u, v: x @ u - (x @ v @ v).relu().detach(),
        lambda x, u, v: x @ u @ v - (x @ u @ v).detach(),
        lambda x, u, v: (x @ u).data @ v,
        lambda x, u, v: functional.one_hot((x @ u).argmax(-1), 4).float() @ v,
        lambda x, u, v: x @ (u > 0).float() @ v,
        straight_through,
        written_and_detached,
    ],
)
def test_the_backward_pass_reaches_what_pytorchs_does(function):
    module = Calls(function, (4, 4), (4, 4))
    ours = counts(described(module, (6, 4)))
    flops = pytorchs_counts(module, (6, 4))[:2]
    trained = sum(each.numel() for each in module.parameters() if each.grad is not None)
    assert ours == [*flops, trained, 33 - trained]


def test_a_result_counts_wherever_forward_leaves_it():
    def kept(x, u, v):
        module.losses = [x @ u]
        return torch.distributions.Normal(x @ v, 1, validate_args=False)

    module = Calls(kept, (4, 4), (4, 4))
    assert counts(described(module, (4,))) == [64, 128, 33, 0]
    assert not hasattr(module, "losses")
    dropping = Calls(lambda x, u, v: (x @ u, x @ v)[1], (4, 4), (4, 4))
    assert counts(described(dropping, (4,), warns="no part in what forward returns")) == [64, 64, 17, 16]


def test_tensors_on_the_cpu_may_take_part():
    module = Calls(lambda x, w: (module.edges @ x * module.edges[0, :4] + torch.ones(6, 4)) @ w, (4, 5))
    module.edges = torch.eye(6)
    assert counts(described(module, (6, 4))) == pytorchs_counts(module, (6, 4))


def test_what_is_counted_roughly_is_named():
    waves = Calls(lambda x, w: (x.cfloat() @ w.cfloat()).real, (4, 5))
    assert described(waves, (4,), warns="are complex")["forward_flops"] == 40
    forces = Calls(lambda x, w: torch.autograd.grad((x @ w).tanh().sum(), x, create_graph=True), (4, 5))
    assert described(forces, (4,), warns="takes a gradient itself")["forward_flops"] == 80
    with pytest.raises(epochcast.InputError, match="lazy"):
        described(nn.LazyLinear(2), (2,))


class Words(nn.Module):
    """Takes its tokens first. It has tied weights, a layer that runs twice, and a mask in a buffer."""

    def __init__(self):
        super().__init__()
        self.table, self.mix, self.head = nn.Embedding(3, 4), nn.Linear(4, 4), nn.Linear(4, 3, bias=False)
        self.lstm, self.norm = nn.LSTM(4, 4), nn.GroupNorm(2, 4, affine=False)
        self.head.weight = self.table.weight
        self.register_buffer("mask", torch.ones(4))

    def forward(self, ids):
        x = self.mix(self.mix(self.lstm(self.table(ids))[0])).masked_fill(self.mask == 0, 0)
        return self.head(self.norm(x.flatten(0, 1)).view_as(x))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("batch", [1, 3, 4])
@pytest.mark.parametrize("options", [{}, {"export_params": False, "do_constant_folding": False}])
def test_an_export_with_its_tokens_first_has_the_modules_parameters(tmp_path, batch, options):
    module, path = Words(), tmp_path / "net.onnx"
    torch.onnx.export(module, (torch.ones(6, batch, dtype=torch.long),), path, dynamo=False, **options)
    result = described(path, warns="taken to be axis 1")
    assert result["forward_flops"] == 2 * 6 * (4 * 4 * 8 + 2 * 16 + 12)
    assert result["parameters"] == sum(each.numel() for each in module.parameters())


@pytest.mark.filterwarnings("ignore")
def test_an_export_that_hides_its_buffers_says_so(tmp_path):
    module = Calls(lambda x, w: (x + module.places) @ w, (4, 5))
    module.register_buffer("places", torch.ones(6, 4))
    torch.onnx.export(module, (torch.ones(2, 6, 4),), tmp_path / "net.onnx", dynamo=False)
    described(tmp_path / "net.onnx", warns="parameters or buffers, and they are counted as trained: places")
