#include "models/transformer/transformer_exchanges.hpp"

#include <vector>

namespace epochcast::models {
namespace {

using Exchanged = std::vector<Exchange>;

struct BothPasses {
  Exchanged forward, backward;
};

/// For so many pairs of a layer that is split by columns and one that is split by rows. The backward exchanges of the
/// first run beside its own gradients, in any case. The rest block, unless `tp_overlap` cuts them into pieces.
void add_tensor_exchanges(const Scenario& scenario, Count columns, Count rows, BothPasses& passes) {
  using enum CollectiveOp;
  const Parallelism& parallel = scenario.layout.parallel;
  if (parallel.tensor == 1) return;
  const Bytes buffer = RankTokens(scenario).layer_input;
  const Cover dependent = parallel.tp_overlap ? Cover::kProducts : Cover::kNone;
  const auto add = [&](Exchanged& pass, CollectiveOp op, Count times, Cover cover) {
    if (times > 0) pass.push_back({Axis::kTensor, op, buffer, times, cover});
  };
  if (!parallel.sequence_parallel) {
    add(passes.forward, kAllreduce, rows, dependent);
    add(passes.backward, kAllreduce, columns, Cover::kProducts);
    return;
  }
  add(passes.forward, kAllgather, columns, dependent);
  add(passes.forward, kReduceScatter, rows, dependent);
  add(passes.backward, kAllgather, rows, dependent);
  add(passes.backward, kReduceScatter, columns, Cover::kProducts);
  // The gradient of the weights needs the whole input again, of which each rank kept its part.
  if (scenario.workload->transformer->lora_rank == 0) add(passes.backward, kAllgather, columns, Cover::kProducts);
}

/// A ring passes keys and values on while attention works on those that it has, which is an all-gather's traffic. Going
/// backward, their gradients travel with them (Liu et al. 2023, arXiv:2310.01889).
BothPasses context_exchanges(const Scenario& scenario) {
  const Parallelism& parallel = scenario.layout.parallel;
  const Transformer& model = *scenario.workload->transformer;
  if (parallel.context == 1) return {};
  const RankTokens tokens(scenario);
  const Bytes hop =
      tokens.all * (kv_heads_on_rank(model, parallel.tensor) * (model.key_width() + model.head_dim)) * tokens.element;
  const Exchange keys{Axis::kContext, CollectiveOp::kAllgather, hop * parallel.context, 1, Cover::kAttention};
  Exchange gradients = keys;
  gradients.op = CollectiveOp::kReduceScatter;
  return {{keys}, {keys, gradients}};
}

/// Tokens go to their experts and come back. Ranks that split an expert first gather the tokens that they got.
void add_expert_exchanges(const Scenario& scenario, BothPasses& passes) {
  const Parallelism& parallel = scenario.layout.parallel;
  const RankTokens tokens(scenario);
  const Bytes token = scenario.workload->transformer->hidden * tokens.element;
  // Where each rank has every expert, a token is gathered once, and only then copied for each of its experts.
  const Bytes gathered = parallel.expert > 1 ? tokens.received * token : tokens.layer_input;
  for (Exchanged* pass : {&passes.forward, &passes.backward}) {
    if (parallel.expert > 1) pass->push_back({Axis::kExpert, CollectiveOp::kAlltoall, tokens.dispatched * token, 2});
    if (parallel.expert_tensor == 1) continue;
    pass->push_back({Axis::kTensor, CollectiveOp::kAllgather, gathered});
    pass->push_back({Axis::kTensor, CollectiveOp::kReduceScatter, gathered});
  }
}

}  // namespace

void add_exchanges(const Scenario& scenario, TransformerBlock block, BlockCost& cost) {
  const Transformer& model = *scenario.workload->transformer;
  BothPasses passes;
  if (block == kEmbeddingBlock || block == kHeadBlock) {
    if (model.vocabulary > 0)
      add_tensor_exchanges(scenario, block == kHeadBlock ? 1 : 0, block == kHeadBlock ? 0 : 1, passes);
  } else {
    const BothPasses of_attention = passes = context_exchanges(scenario);
    const Count pairs = block == kDenseBlock || model.shared_expert_ffn > 0 ? 2 : 1;
    add_tensor_exchanges(scenario, pairs, pairs, passes);
    if (block == kExpertBlock) add_expert_exchanges(scenario, passes);
    const std::optional<Recompute> recompute = scenario.layout.parallel.recompute;
    const Exchanged& again = recompute == Recompute::kFull ? passes.forward : of_attention.forward;
    if (recompute != Recompute::kNone) passes.backward.insert(passes.backward.end(), again.begin(), again.end());
  }
  // An exchange takes the host as long as a few kernels do.
  constexpr double kLaunchesOfExchange = 2;
  for (const auto& [pass, exchanges] :
       {std::pair{&cost.forward, &passes.forward}, {&cost.backward, &passes.backward}}) {
    for (const Exchange& each : *exchanges) pass->launches += kLaunchesOfExchange * static_cast<double>(each.times);
    pass->exchanges = std::move(*exchanges);
  }
}

}  // namespace epochcast::models
