#include "models/transformer/transformer_exchanges.hpp"

#include <cmath>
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
    if (times > 0) pass.push_back({ParallelAxis::kTensor, op, buffer, times, cover});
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
  if (scenario.workload->transformer->lora_rank == 0 && !scenario.stack.keeps_gathered)
    add(passes.backward, kAllgather, columns, Cover::kProducts);
}

/// A ring passes keys and values on while attention works on those that it has, which is an all-gather's traffic. Going
/// backward, their gradients travel with them (Liu et al. 2023, arXiv:2310.01889).
BothPasses ring_exchanges(const Scenario& scenario) {
  const Parallelism& parallel = scenario.layout.parallel;
  const Transformer& model = *scenario.workload->transformer;
  const RankTokens tokens(scenario);
  const Bytes hop =
      tokens.all * (kv_heads_on_rank(model, parallel.tensor) * (model.key_width() + model.head_dim)) * tokens.element;
  const Exchange keys{ParallelAxis::kContext, CollectiveOp::kAllgather, hop * parallel.context, 1, Cover::kAttention};
  Exchange gradients = keys;
  gradients.op = CollectiveOp::kReduceScatter;
  return {{keys}, {keys, gradients}};
}

/// Queries, keys and values go to the rank that has their heads, and the output comes back. Attention waits for both.
/// Where there are fewer heads of keys than ranks, each rank gets a copy of its own.
BothPasses head_exchanges(const Scenario& scenario) {
  const Parallelism& parallel = scenario.layout.parallel;
  const Transformer& model = *scenario.workload->transformer;
  const RankTokens tokens(scenario);
  const Count heads = model.heads / parallel.tensor;
  const Count kv_heads = kv_heads_on_rank(model, parallel.tensor * parallel.context) * parallel.context;
  const auto of_width = [&](Count width) {
    return Exchange{ParallelAxis::kContext, CollectiveOp::kAlltoall, tokens.all * width * tokens.element};
  };
  const Exchanged both{of_width(heads * model.key_width() + kv_heads * (model.key_width() + model.head_dim)),
                       of_width(heads * model.head_dim)};
  return {both, both};
}

BothPasses context_exchanges(const Scenario& scenario) {
  const Parallelism& parallel = scenario.layout.parallel;
  if (parallel.context == 1) return {};
  return parallel.context_exchange == ContextExchange::kRing ? ring_exchanges(scenario) : head_exchanges(scenario);
}

/// The share of a token's copies that are sent, where one copy serves all its experts in a fabric domain. With even
/// routing to k experts, it reaches D (1 - (1 - 1 / D)^k) of D domains.
double merged_share(const Scenario& scenario) {
  const Parallelism& parallel = scenario.layout.parallel;
  const Count in_domain = scenario.layout.ranks_per_node() * scenario.platform.node.fabric.nodes;
  const double domains = static_cast<double>(parallel.expert * parallel.expert_tensor) / static_cast<double>(in_domain);
  if (!scenario.stack.merges_tokens || domains <= 1) return 1;
  const auto copies = static_cast<double>(scenario.workload->transformer->experts_per_token);
  return domains * (1 - std::pow(1 - 1 / domains, copies)) / copies;
}

/// Tokens go to their experts and come back. Ranks that split an expert first gather the tokens that they got.
void add_expert_exchanges(const Scenario& scenario, BothPasses& passes) {
  const Parallelism& parallel = scenario.layout.parallel;
  const RankTokens tokens(scenario);
  const Bytes token = scenario.workload->transformer->hidden * tokens.element;
  // Where each rank has every expert, a token is gathered once, and only then copied for each of its experts.
  const Bytes gathered = parallel.expert > 1 ? tokens.received * token : tokens.layer_input;
  for (Exchanged* pass : {&passes.forward, &passes.backward}) {
    if (parallel.expert > 1)
      pass->push_back(
          {ParallelAxis::kExpert, CollectiveOp::kAlltoall, tokens.dispatched * merged_share(scenario) * token, 2});
    if (parallel.expert_tensor == 1) continue;
    pass->push_back({ParallelAxis::kTensor, CollectiveOp::kAllgather, gathered});
    pass->push_back({ParallelAxis::kTensor, CollectiveOp::kReduceScatter, gathered});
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
    if (recomputes_attention(scenario)) passes.backward.insert(passes.backward.end(), again.begin(), again.end());
  }
  cost.forward.exchanges = std::move(passes.forward);
  cost.backward.exchanges = std::move(passes.backward);
}

}  // namespace epochcast::models
