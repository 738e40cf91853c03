#include "models/parallel/layout_rules.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "models/layers/network.hpp"
#include "models/transformer/transformer.hpp"

namespace epochcast::models {
namespace {

/// Says whether there is a fault, and words it only if asked to: a search asks of thousands of layouts.
class LayoutCheck {
 public:
  LayoutCheck(const Parallelism& parallel, const LayoutTargets& targets, bool worded)
      : parallel_(parallel), targets_(targets), worded_(worded) {}

  std::optional<LayoutFault> first_fault() && {
    const Transformer* model = targets_.workload.transformer.get();
    if (check_devices() && (model != nullptr ? check_transformer(*model) : check_list())) check_batch();
    return std::move(fault_);
  }

 private:
  template <class... Arguments>
  bool require(bool holds, const char* key, fmt::format_string<Arguments...> cause, Arguments&&... arguments) {
    if (!holds)
      fault_ = worded_ ? LayoutFault{key, fmt::format(cause, std::forward<Arguments>(arguments)...)} : LayoutFault();
    return holds;
  }

  bool check_devices() {
    const Parallelism& p = parallel_;
    const char* key = targets_.ranks % p.tensor != 0 ? "tensor_parallel"
                                                     : (p.pipeline > 1 ? "pipeline_parallel" : "context_parallel");
    if (!require(targets_.ranks % p.devices() == 0, key,
                 "tensor_parallel {} x context_parallel {} x pipeline_parallel {} = {} does not divide the {} devices",
                 p.tensor, p.context, p.pipeline, p.devices(), targets_.ranks))
      return false;
    const Count holders = targets_.ranks / (p.tensor * p.pipeline);
    return require(p.sharding == Sharding::kNone || p.shard_group == 0 || holders % p.shard_group == 0, "shard_group",
                   "{} does not divide the {} ranks that hold the same weights", p.shard_group, holders);
  }

  bool check_list() {
    const Count layers = std::ssize(targets_.workload.network->layers);
    return require(parallel_.chunks() <= std::max<Count>(1, layers), "pipeline_parallel",
                   "pipeline_parallel {} x virtual_stages {} is more than the {} layers", parallel_.pipeline,
                   parallel_.virtual_stages, layers);
  }

  bool check_transformer(const Transformer& model) {
    // The embedding, the output layer and a layer that predicts further tokens may each take a chunk to themselves.
    constexpr Count kChunksWithoutLayer = 3;
    const Parallelism& p = parallel_;
    const Count stage = targets_.ranks / p.pipeline;
    const Count head_ranks = p.tensor * p.context_head_parts();
    return require(model.heads % p.tensor == 0, "tensor_parallel", "{} does not divide the {} heads", p.tensor,
                   model.heads) &&
           require(model.latent() || model.kv_heads % p.tensor == 0 || p.tensor % model.kv_heads == 0,
                   "tensor_parallel", "{} neither divides the {} key-value heads nor is a multiple of them", p.tensor,
                   model.kv_heads) &&
           require(targets_.sequence_length % p.context == 0, "context_parallel",
                   "{} does not divide the sequence of {} tokens", p.context, targets_.sequence_length) &&
           require(model.heads / p.tensor % p.context_head_parts() == 0, "context_parallel",
                   "{} does not divide the {} heads of a tensor rank, as context_exchange all-to-all needs", p.context,
                   model.heads / p.tensor) &&
           require(model.latent() || model.kv_heads % head_ranks == 0 || head_ranks % model.kv_heads == 0,
                   "context_parallel",
                   "context_exchange all-to-all deals the heads to {} ranks, which neither divides the {} key-value "
                   "heads nor is a multiple of them",
                   head_ranks, model.kv_heads) &&
           require(p.chunks() <= model.layers + kChunksWithoutLayer, "pipeline_parallel",
                   "pipeline_parallel {} x virtual_stages {} is more than the {} layers", p.pipeline, p.virtual_stages,
                   model.layers) &&
           require(p.expert == 1 || model.experts > 0, "expert_parallel", "is {}, but {} has no experts", p.expert,
                   targets_.workload.name) &&
           require(model.experts % p.expert == 0, "expert_parallel", "{} does not divide the {} experts", p.expert,
                   model.experts) &&
           require(p.expert_tensor == 1 || p.expert_tensor == p.tensor, "expert_tensor_parallel",
                   "{} is neither 1 nor tensor_parallel, {}", p.expert_tensor, p.tensor) &&
           require(stage % (p.expert * p.expert_tensor) == 0, "expert_parallel",
                   "{} x expert_tensor_parallel {} does not divide the {} devices of a stage", p.expert,
                   p.expert_tensor, stage);
  }

  bool check_batch() {
    const Count replicas = targets_.ranks / parallel_.devices();
    const Count batch = targets_.global_batch;
    const Parallelism& p = parallel_;
    return require(batch % replicas == 0, "global_batch",
                   "{} does not divide among the {} replicas that tensor_parallel {} x context_parallel {} x "
                   "pipeline_parallel {} leave of {} devices",
                   batch, replicas, p.tensor, p.context, p.pipeline, targets_.ranks) &&
           require(targets_.micro_batch == 0 || batch / replicas % targets_.micro_batch == 0, "micro_batch",
                   "{} does not divide the local batch of {}, which is a global_batch of {} on {} replicas",
                   targets_.micro_batch, batch / replicas, batch, replicas);
  }

  const Parallelism& parallel_;
  const LayoutTargets& targets_;
  bool worded_;
  std::optional<LayoutFault> fault_;
};

/// The divisor that is nearest on a logarithmic scale.
Count nearest_divisor(Count number, Count wanted) {
  return std::ranges::min(divisors_of(number), {}, [&](Count each) {
    return std::abs(std::log(static_cast<double>(each) / static_cast<double>(wanted)));
  });
}

/// The other degrees follow the tensor, context and pipeline ones as closely as they can.
Parallelism with_degrees(Parallelism parallel, Count tensor, Count context, Count pipeline,
                         const LayoutTargets& targets) {
  const Transformer* model = targets.workload.transformer.get();
  const Count layers = model != nullptr ? model->layers : std::ssize(targets.workload.network->layers);
  parallel.tensor = tensor;
  parallel.context = context;
  parallel.pipeline = pipeline;
  parallel.virtual_stages = pipeline == 1 ? 1 : std::clamp<Count>(layers / pipeline, 1, parallel.virtual_stages);
  const Count experts = model != nullptr ? std::max<Count>(1, model->experts) : 1;
  parallel.expert = nearest_divisor(std::gcd(experts, targets.ranks / pipeline), parallel.expert);
  parallel.expert_tensor = usual_expert_tensor(parallel, targets);
  if (parallel.shard_group > 0)
    parallel.shard_group = nearest_divisor(targets.ranks / (tensor * pipeline), parallel.shard_group);
  return parallel;
}

}  // namespace

std::vector<Count> divisors_of(Count number) {
  std::set<Count> divisors;
  for (Count each = 1; each * each <= number; ++each) {
    if (number % each == 0) divisors.insert({each, number / each});
  }
  return {divisors.begin(), divisors.end()};
}

std::optional<LayoutFault> layout_fault(const Parallelism& parallel, const LayoutTargets& targets) {
  return LayoutCheck(parallel, targets, true).first_fault();
}

Count usual_expert_tensor(const Parallelism& parallel, const LayoutTargets& targets) {
  constexpr Count kNarrowestPart = 2048;
  const Transformer* model = targets.workload.transformer.get();
  if (model == nullptr || model->experts == 0) return 1;
  const bool has_room = targets.ranks / parallel.pipeline % (parallel.expert * parallel.tensor) == 0;
  return parallel.expert == 1 || (has_room && model->expert_ffn >= kNarrowestPart * parallel.tensor) ? parallel.tensor
                                                                                                     : 1;
}

std::vector<std::string> nearest_layouts(const Parallelism& parallel, const LayoutTargets& targets) {
  constexpr std::size_t kMostNamed = 3;
  constexpr std::array<std::pair<const char*, Count Parallelism::*>, 6> kDegrees{
      {{"tensor_parallel", &Parallelism::tensor},
       {"context_parallel", &Parallelism::context},
       {"pipeline_parallel", &Parallelism::pipeline},
       {"virtual_stages", &Parallelism::virtual_stages},
       {"expert_parallel", &Parallelism::expert},
       {"shard_group", &Parallelism::shard_group}}};
  const Transformer* model = targets.workload.transformer.get();
  std::set<std::pair<double, std::string>> found;
  const auto consider = [&](const Parallelism& other) {
    if (LayoutCheck(other, targets, false).first_fault()) return;
    // Each key that changes counts like a doubling of its value.
    double distance = 0;
    std::vector<std::string> changes;
    for (const auto& [key, degree] : kDegrees) {
      if (other.*degree == parallel.*degree) continue;
      distance += 1 + std::abs(std::log2(static_cast<double>(other.*degree) / static_cast<double>(parallel.*degree)));
      changes.push_back(fmt::format("{}={}", key, other.*degree));
    }
    if (!changes.empty()) found.emplace(distance, fmt::to_string(fmt::join(changes, " ")));
  };
  for (const Count tensor : divisors_of(model != nullptr ? std::gcd(targets.ranks, model->heads) : 1)) {
    for (const Count context :
         divisors_of(model != nullptr ? std::gcd(targets.ranks / tensor, targets.sequence_length) : 1)) {
      for (const Count pipeline : divisors_of(targets.ranks / (tensor * context)))
        consider(with_degrees(parallel, tensor, context, pipeline, targets));
    }
  }
  std::vector<std::string> nearest;
  for (auto each = found.begin(); each != found.end() && nearest.size() < kMostNamed; ++each)
    nearest.push_back(each->second);
  return nearest;
}

}  // namespace epochcast::models
