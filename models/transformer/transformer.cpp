#include "models/transformer/transformer.hpp"

#include <algorithm>
#include <cmath>

namespace epochcast::models {
namespace {

double part_on_rank(Count whole, Count ranks) {
  return std::ceil(static_cast<double>(whole) / static_cast<double>(ranks));
}

ParameterCount of_base_model(const Transformer& model, double parameters) {
  return model.lora_rank > 0 ? ParameterCount{.frozen = parameters} : ParameterCount{.trained = parameters};
}

ParameterCount of_linears(const Transformer& model, const std::vector<Linear>& linears) {
  ParameterCount sum;
  for (const Linear& linear : linears)
    (linear.trained ? sum.trained : sum.frozen) += linear.weights() + (model.biases && !linear.plain ? linear.out : 0);
  return sum;
}

double norm_parameters(const Transformer& model, Count width) {
  return static_cast<double>(width * (model.biases ? 2 : 1));
}

/// A frozen layer has no gradient of its weights.
double operations_per_token(const std::vector<Linear>& linears) {
  double sum = 0;
  for (const Linear& linear : linears) sum += (linear.trained ? 6 : 4) * linear.weights();
  return sum;
}

}  // namespace

double Transformer::mean_keys(Count tokens) const {
  const auto length = static_cast<double>(tokens);
  const double window = std::min(length, static_cast<double>(sliding_window));
  const double all = causal ? length / 2 : length;
  const double windowed = causal ? window * (1 - window / (2 * length)) : window;
  return std::lerp(all, windowed,
                   sliding_window > 0 ? static_cast<double>(sliding_layers) / static_cast<double>(layers) : 0);
}

Count kv_heads_on_rank(const Transformer& model, Count tensor) {
  return std::max<Count>(1, (model.latent() ? model.heads : model.kv_heads) / tensor);
}

std::vector<Linear> attention_linears(const Transformer& model, Count tensor) {
  using enum LinearSplit;
  const auto hidden = static_cast<double>(model.hidden);
  const auto width = static_cast<double>(model.head_dim);
  const double heads = part_on_rank(model.heads, tensor);
  const double queries = heads * static_cast<double>(model.key_width());
  std::vector<Linear> linears;
  if (model.latent()) {
    const auto query_rank = static_cast<double>(model.q_lora_rank);
    const auto key_rank = static_cast<double>(model.kv_lora_rank);
    if (query_rank > 0) linears.push_back({hidden, query_rank, kWhole});
    linears.push_back({query_rank > 0 ? query_rank : hidden, queries, kColumns});
    linears.push_back({hidden, key_rank + static_cast<double>(model.rope_head_dim), kWhole});
    linears.push_back({key_rank, 2 * heads * width, kColumns});
  } else {
    linears.push_back({hidden, queries + 2 * width * static_cast<double>(kv_heads_on_rank(model, tensor)), kColumns});
  }
  linears.push_back({heads * width, hidden, kRows});
  if (model.lora_rank == 0) return linears;
  const auto rank = static_cast<double>(model.lora_rank);
  std::vector<Linear> adapted;
  for (const Linear& base : linears)
    adapted.insert(adapted.end(), {{base.in, base.out, base.split, false},
                                   {base.in, rank, base.split, true, true},
                                   {rank, base.out, base.split, true, true}});
  return adapted;
}

std::vector<Linear> feed_forward_linears(const Transformer& model, Count width, Count tensor) {
  if (width == 0) return {};
  const auto hidden = static_cast<double>(model.hidden);
  const double own = part_on_rank(width, tensor);
  const bool trained = model.lora_rank == 0;
  return {{hidden, own * (model.gated ? 2 : 1), LinearSplit::kColumns, trained},
          {own, hidden, LinearSplit::kRows, trained}};
}

std::vector<Linear> layer_linears(const Transformer& model, bool has_experts, Count tensor) {
  std::vector<Linear> linears = attention_linears(model, tensor);
  for (const Linear& each :
       feed_forward_linears(model, has_experts ? model.shared_expert_ffn : model.ffn_hidden, tensor))
    linears.push_back(each);
  if (has_experts)
    linears.push_back({static_cast<double>(model.hidden), static_cast<double>(model.experts), LinearSplit::kWhole,
                       model.lora_rank == 0, true});
  return linears;
}

ParameterCount layer_parameters(const Transformer& model, bool has_experts, Count tensor) {
  ParameterCount sum = of_linears(model, layer_linears(model, has_experts, tensor));
  sum.add(of_base_model(model, norm_parameters(model, 2 * model.hidden + model.q_lora_rank + model.kv_lora_rank)));
  return sum;
}

ParameterCount expert_parameters(const Transformer& model, Count tensor) {
  return of_linears(model, feed_forward_linears(model, model.expert_ffn, tensor));
}

ParameterCount embedding_parameters(const Transformer& model, Count tensor) {
  return of_base_model(model, (part_on_rank(model.vocabulary, tensor) + static_cast<double>(model.positions)) *
                                  static_cast<double>(model.hidden));
}

ParameterCount head_parameters(const Transformer& model, bool tied, Count tensor) {
  const double output_layer = tied ? 0 : part_on_rank(model.vocabulary, tensor) * static_cast<double>(model.hidden);
  return of_base_model(model, output_layer + norm_parameters(model, model.hidden));
}

ParameterCount all_parameters(const Transformer& model) {
  const auto with_experts = static_cast<double>(model.expert_layers());
  ParameterCount sum = embedding_parameters(model, 1);
  sum.add(layer_parameters(model, false, 1), static_cast<double>(model.layers) - with_experts);
  sum.add(layer_parameters(model, true, 1), with_experts);
  sum.add(expert_parameters(model, 1), with_experts * static_cast<double>(model.experts));
  sum.add(head_parameters(model, model.tied_embeddings, 1));
  return sum;
}

Flops flops_per_token(const Transformer& model, Count sequence) {
  const auto layers = static_cast<double>(model.layers);
  const auto with_experts = static_cast<double>(model.expert_layers());
  const double routed = static_cast<double>(model.experts_per_token) *
                        operations_per_token(feed_forward_linears(model, model.expert_ffn, 1));
  const double attention =
      6 * model.mean_keys(sequence) * static_cast<double>(model.heads * (model.key_width() + model.head_dim));
  const Linear output_layer{static_cast<double>(model.hidden), static_cast<double>(model.vocabulary),
                            LinearSplit::kColumns, model.lora_rank == 0};
  return Flops((layers - with_experts) * operations_per_token(layer_linears(model, false, 1)) +
               with_experts * (operations_per_token(layer_linears(model, true, 1)) + routed) + layers * attention +
               operations_per_token({output_layer}));
}

}  // namespace epochcast::models
