#include "studies/formats/transformer_format.hpp"

#include <fmt/format.h>

namespace epochcast::studies {
namespace {

constexpr Count kMostTransformerLayers = 10'000;
constexpr Count kWidestTransformer = 10'000'000;

void complete_attention(const Input& section, Transformer& model) {
  if (model.head_dim == 0) {
    if (model.hidden % model.heads != 0)
      section.fail("heads",
                   fmt::format("{} does not divide the hidden size of {}; state head_dim", model.heads, model.hidden));
    model.head_dim = model.hidden / model.heads;
  }
  if (model.kv_heads == 0) model.kv_heads = model.heads;
  if (model.heads % model.kv_heads != 0)
    section.fail("kv_heads", fmt::format("{} does not divide the {} heads", model.kv_heads, model.heads));
  if (!model.latent() && model.q_lora_rank + model.rope_head_dim > 0)
    section.fail("kv_lora_rank", "is missing, though q_lora_rank or rope_head_dim says that the attention is latent");
  if (!section.has("sliding_layers")) model.sliding_layers = model.layers;
  if (model.sliding_layers > model.layers)
    section.fail("sliding_layers", fmt::format("{} is more than the {} layers", model.sliding_layers, model.layers));
}

void complete_experts(const Input& section, Transformer& model) {
  if (model.experts == 0) {
    if (model.experts_per_token + model.expert_ffn + model.shared_expert_ffn > 0)
      section.fail("experts", "is missing, though other keys describe experts");
    return;
  }
  if (model.experts_per_token == 0) section.fail("experts_per_token", "is missing");
  if (model.experts_per_token > model.experts)
    section.fail("experts_per_token",
                 fmt::format("{} is more than the {} experts", model.experts_per_token, model.experts));
  if (model.dense_layers > model.layers)
    section.fail("dense_layers", fmt::format("{} is more than the {} layers", model.dense_layers, model.layers));
  if (model.expert_ffn == 0) model.expert_ffn = model.ffn_hidden;
}

}  // namespace

const Section<Transformer>& transformer_fields() {
  using F = Field<Transformer>;
  using T = Transformer;
  const CountType width(1, kWidestTransformer), optional(0, kWidestTransformer);
  static const Section<Transformer> fields(
      "transformer",
      {
          F::stored<&T::layers>("layers", CountType(1, kMostTransformerLayers),
                                "Each is attention and a feed-forward network.")
              .needed(),
          F::stored<&T::hidden>("hidden", width, "The width of a token between layers.").needed(),
          F::stored<&T::heads>("heads", width, "Of the queries.").needed(),
          F::stored<&T::kv_heads>("kv_heads", width, "Of the keys and values. Default: heads."),
          F::stored<&T::head_dim>("head_dim", width, "Default: hidden / heads."),
          F::stored<&T::ffn_hidden>("ffn_hidden", width,
                                    "The width of a dense feed-forward network. Default: 4 x hidden."),
          F::stored<&T::gated>("gated", FlagType(),
                               "Whether a feed-forward network has three matrices, as SwiGLU does."),
          F::stored<&T::vocabulary>("vocabulary", optional, "With 0 it has no embedding and no output layer.").needed(),
          F::stored<&T::tied_embeddings>("tied_embeddings", FlagType(),
                                         "Whether the output layer uses the embedding's weights."),
          F::stored<&T::sequence>("sequence", CountType(1, kLongestSequence), "Tokens in a sample."),
          F::stored<&T::causal>("causal", FlagType(), "Whether a token sees only those before it. Default: yes."),
          F::stored<&T::biases>("biases", FlagType(), "Whether linear layers and norms have them."),
          F::stored<&T::dropout>("dropout", FlagType(), "Default: yes, unless it is gated or its stack applies none."),
          F::stored<&T::positions>("positions", optional, "Learnt position embeddings."),
          F::stored<&T::sliding_window>("sliding_window", optional, "The most keys that a query sees."),
          F::stored<&T::sliding_layers>("sliding_layers", optional, "The layers that have that window. Default: all."),
          F::stored<&T::experts>("experts", optional, "Routed experts in a layer."),
          F::stored<&T::experts_per_token>("experts_per_token", optional, "To which each token is routed."),
          F::stored<&T::expert_ffn>("expert_ffn", optional, "The width of one. Default: ffn_hidden."),
          F::stored<&T::shared_expert_ffn>("shared_expert_ffn", optional,
                                           "The width of the experts that every token passes, together."),
          F::stored<&T::dense_layers>("dense_layers", optional, "The first layers, which have no experts."),
          F::stored<&T::q_lora_rank>("q_lora_rank", optional, "Latent attention: the width of the compressed query."),
          F::stored<&T::kv_lora_rank>("kv_lora_rank", optional,
                                      "Latent attention: the width of the compressed keys and values."),
          F::stored<&T::rope_head_dim>("rope_head_dim", optional,
                                       "Latent attention: the rotated part of a query or key, besides head_dim."),
          F::stored<&T::lora_rank>("lora_rank", optional,
                                   "Of adapters on the attention's projections. The rest is then frozen."),
      });
  return fields;
}

Transformer parse_transformer(const Input& section) {
  Transformer model = transformer_fields().parse(section);
  if (model.ffn_hidden == 0) model.ffn_hidden = 4 * model.hidden;
  complete_attention(section, model);
  complete_experts(section, model);
  return model;
}

}  // namespace epochcast::studies
