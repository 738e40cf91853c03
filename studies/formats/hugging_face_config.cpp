#include "studies/formats/hugging_face_config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "core/input/text.hpp"

namespace epochcast::studies {
namespace {

constexpr Count kMostConfigLayers = 10'000;
constexpr Count kWidestConfigAxis = 1'000'000'000;
constexpr std::string_view kStateItYourself =
    "describe it in a workload's `transformer` or `layers`, or import the module";

/// The names that families have for one setting. The first is the usual one.
using Synonyms = std::initializer_list<std::string_view>;

/// "LlamaForCausalLM" and "GPT2LMHeadModel" begin with their type, though without its underscores.
bool class_is_of_type(const std::string& name, std::string type) {
  std::erase_if(type, [](char letter) { return letter == '_' || letter == '-'; });
  const std::string lowered = lower_case(name);
  return std::ranges::any_of(Synonyms{"for", "lmhead", "model"},
                             [&](std::string_view rest) { return lowered.starts_with(type + std::string(rest)); });
}

/// A model's settings: as its config states them, or else as its family has them.
class ModelConfig {
 public:
  explicit ModelConfig(const Input& whole)
      : whole_(whole), own_(whole.find("text_config").value_or(whole)), type_(own_.text_or("model_type", "")) {
    if (!own_.is_object()) own_.fail("must be an object");
    const std::optional<Input> classes = whole.find("architectures");
    const std::string name = classes && !classes->items().empty() ? classes->items().front().text() : "";
    for (const Input& family : catalog_entry("labels", "hugging-face").at("families").items()) {
      for (const Input& type : family.at("types").items()) {
        if (type_.empty() && class_is_of_type(name, type.text())) type_ = type.text();
        if (type_ == type.text()) family_ = family;
        known_types_.emplace_back(type.json().get_ref<const std::string&>());
      }
    }
  }

  [[nodiscard]] const Input& own() const { return own_; }
  [[nodiscard]] const std::string& type() const { return type_; }
  [[nodiscard]] const std::optional<Input>& family() const { return family_; }
  [[nodiscard]] std::span<const std::string_view> known_types() const { return known_types_; }

  /// A null turns a setting off, whatever the family's default is.
  [[nodiscard]] std::optional<Input> find(Synonyms keys) const {
    bool turned_off = false;
    for (const std::optional<Input>& place : {std::optional(own_), own_.find("attn_config"), own_.find("ffn_config")}) {
      if (!place) continue;
      for (const std::string_view key : keys) {
        if (place->has(key)) return place->at(key);
        turned_off = turned_off || place->json().contains(key);
      }
    }
    const std::optional<Input> defaults = family_ ? family_->find("defaults") : std::nullopt;
    return defaults && !turned_off ? defaults->find(*keys.begin()) : std::nullopt;
  }
  [[nodiscard]] Count count(Synonyms keys, Count most = kWidestConfigAxis) const {
    const std::optional<Input> value = find(keys);
    if (!value) own_.fail(*keys.begin(), "is missing");
    return value->count(1, most);
  }
  /// Zero stands for a setting that is left out, as it does in many configs.
  [[nodiscard]] Count count_or(Synonyms keys, Count fallback) const {
    const std::optional<Input> value = find(keys);
    const Count stated = value ? value->count(0, kWidestConfigAxis) : 0;
    return stated > 0 ? stated : fallback;
  }
  [[nodiscard]] bool flag_or(Synonyms keys, bool fallback) const {
    const std::optional<Input> value = find(keys);
    return value ? value->flag() : fallback;
  }
  /// A multimodal model may say this beside its `text_config`.
  [[nodiscard]] bool ties_embeddings() const {
    constexpr std::string_view kKey = "tie_word_embeddings";
    return own_.flag_or(kKey, whole_.flag_or(kKey, flag_or({kKey}, false)));
  }

 private:
  Input whole_, own_;
  std::string type_;
  std::optional<Input> family_;
  std::vector<std::string_view> known_types_;
};

/// The first key that matches and is not turned off.
std::optional<Input> setting_like(const Input& config, const std::regex& pattern) {
  constexpr std::size_t kLongestKey = 100;
  for (const auto& [key, value] : config.members()) {
    const Json& json = value.json();
    const bool off = json.is_null() || json == false || json == 0 || json.empty();
    if (!off && key.size() <= kLongestKey && std::regex_search(key, pattern)) return value;
  }
  return std::nullopt;
}

void refuse_other_architectures(const Input& whole, const ModelConfig& config) {
  static const std::vector<std::pair<std::regex, std::string_view>> signs{
      {std::regex("^is_encoder_decoder$|cross_attention"), "an encoder-decoder model"},
      {std::regex("mamba|ssm_|^state_size$|hybrid_|^rescale_every$|^lru_"), "a state-space or recurrent model"},
      {std::regex("^linear_(attn|key|conv)|attn_type_list|conv_L_cache"), "a model with linear attention"},
      {std::regex("^index_topk$"), "a model with sparse attention"},
      {std::regex("^(is_folding_model|block_configs|per_layer_config|num_kv_shared_layers)$"),
       "a model with several kinds of block"},
  };
  for (const auto& [pattern, what] : signs) {
    for (const Input& place : {whole, config.own()}) {
      if (const std::optional<Input> sign = setting_like(place, pattern))
        sign->fail(fmt::format("{} cannot be read from its config; {}", what, kStateItYourself));
    }
  }
}

/// Most new types are Llama's block under another name. One with a setting that may change its shapes is not taken so.
void refuse_unknown_family(const ModelConfig& config) {
  static const std::regex shapes(
      "expert|moe|shared|lora|conv|kernel|patch|layer_?groups|n_groups|cycles|vision|mel_bins|_dim$|_size$|_heads$");
  static const std::set<std::string> usual{"head_dim",   "hidden_size",         "intermediate_size",
                                           "vocab_size", "num_attention_heads", "num_key_value_heads"};
  if (config.family()) return;
  Json others = config.own().json();
  for (const std::string& key : usual) others.erase(key);
  const bool like_llama = config.own().has("rms_norm_eps") && config.own().has("intermediate_size") &&
                          config.own().text_or("hidden_act", "") == "silu" && !setting_like(Input(others, ""), shapes);
  if (like_llama) return;
  const std::string_view near = nearest_name(config.type(), config.known_types());
  config.own().fail(
      "model_type",
      fmt::format("{}; name a type with the same block, such as {}, or {}",
                  config.type().empty() ? "is missing" : quoted(config.type()) + " is not a known transformer",
                  near.empty() ? R"("llama", "gpt2" or "bert")" : quoted(near), kStateItYourself));
}

template <class Predicate>
Count layers_where(Count layers, Predicate holds) {
  Count count = 0;
  for (Count layer = 0; layer < layers; ++layer) count += holds(layer) ? 1 : 0;
  return count;
}

/// A list with an item for each layer. It may go on for layers that only predict further tokens.
std::vector<Input> item_of_each_layer(const Input& list, Count layers) {
  std::vector<Input> items = list.items();
  if (std::cmp_less(items.size(), layers)) list.fail(fmt::format("has {} items for {} layers", items.size(), layers));
  items.resize(static_cast<std::size_t>(layers));
  return items;
}

void add_config_attention(const ModelConfig& config, Count hidden, Json& transformer) {
  const Count heads = config.count({"num_attention_heads", "n_head", "n_heads", "num_heads"});
  const bool one_key = config.flag_or({"multi_query"}, false) && !config.flag_or({"new_decoder_architecture"}, false);
  transformer["heads"] = heads;
  transformer["kv_heads"] = one_key ? 1 : config.count_or({"num_key_value_heads", "num_kv_heads", "kv_n_heads"}, heads);
  if (config.find({"kv_lora_rank"})) {
    // Here `head_dim`, where it is stated, is the rotary part alone.
    const Count width = config.count({"qk_nope_head_dim"});
    if (config.count_or({"v_head_dim"}, width) != width) {
      config.own().fail("v_head_dim",
                        fmt::format("differs from qk_nope_head_dim, and a `transformer` has one `head_dim` "
                                    "for both; {}",
                                    kStateItYourself));
    }
    transformer.update({{"kv_heads", heads},
                        {"head_dim", width},
                        {"kv_lora_rank", config.count({"kv_lora_rank"})},
                        {"rope_head_dim", config.count({"qk_rope_head_dim"})}});
    if (const Count rank = config.count_or({"q_lora_rank"}, 0); rank > 0) transformer["q_lora_rank"] = rank;
    return;
  }
  const Count width = config.count_or({"head_dim", "kv_channels"}, 0);
  if (width == 0 && hidden % heads != 0)
    config.own().fail("head_dim", fmt::format("is missing, and {} heads do not divide a width of {}", heads, hidden));
  transformer["head_dim"] = width > 0 ? width : hidden / heads;
}

Count sliding_layers_of(const ModelConfig& config, Count layers) {
  if (const std::optional<Input> list = config.find({"layer_types", "attention_layers"})) {
    return std::ranges::count_if(item_of_each_layer(*list, layers), [](const Input& item) {
      const std::string type = item.text();
      if (type == "sliding_attention" || type == "chunked_attention" || type == "local") return true;
      if (type == "full_attention" || type == "global") return false;
      item.fail(fmt::format("a layer of the type {} cannot be read from a config; {}", quoted(type), kStateItYourself));
    });
  }
  if (const Count every = config.count_or({"global_attn_every_n_layers"}, 0); every > 0)
    return layers_where(layers, [&](Count layer) { return layer % every != 0; });
  if (const Count every = config.count_or({"sliding_window_pattern", "_sliding_window_pattern"}, 0); every > 0)
    return layers - layers / every;
  return std::max<Count>(layers - config.count_or({"max_window_layers"}, 0), 0);
}

void add_config_window(const ModelConfig& config, Count layers, Json& transformer) {
  const Count sliding = sliding_layers_of(config, layers);
  const Count window = config.count_or({"sliding_window", "attention_chunk_size", "local_attention", "window_size"}, 0);
  if (window == 0 || sliding == 0 || !config.flag_or({"use_sliding_window"}, true)) return;
  transformer["sliding_window"] = window;
  if (sliding < layers) transformer["sliding_layers"] = sliding;
}

/// Of a model with experts, the layers that have none.
Count dense_layers_of(const ModelConfig& config, Count layers) {
  const auto listed = [](const Input& list) {
    std::set<Count> numbers;
    for (const Input& item : list.items()) numbers.insert(item.count(0));
    return numbers;
  };
  if (const std::optional<Input> list = config.find({"moe_layers"})) {
    const std::set<Count> sparse = listed(*list);
    return layers_where(layers, [&](Count layer) { return !sparse.contains(layer); });
  }
  if (const std::optional<Input> list = config.find({"mlp_layer_types"}))
    return std::ranges::count(item_of_each_layer(*list, layers), "dense", &Input::text);
  const std::optional<Input> only = config.find({"mlp_only_layers"});
  const std::set<Count> dense = only ? listed(*only) : std::set<Count>();
  const Count first = config.count_or({"first_k_dense_replace"}, 0);
  const Count from_the_first = config.count_or({"moe_layer_freq"}, 1);
  const Count up_to_the_last = config.count_or({"decoder_sparse_step", "interleave_moe_layer_step"}, 1);
  return layers_where(layers, [&](Count layer) {
    return layer < first || layer % from_the_first != 0 || (layer + 1) % up_to_the_last != 0 || dense.contains(layer);
  });
}

Count ffn_width_of(const ModelConfig& config, Count hidden, bool gated) {
  const Synonyms keys{"intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size", "hidden_dim"};
  if (config.find(keys) || (gated && !config.flag_or({"use_swiglu_ffn"}, false))) return config.count(keys);
  const std::optional<Input> ratio = config.find({"mlp_ratio", "expansion_ratio"});
  const double wide = static_cast<double>(hidden) * (ratio ? ratio->number() : 4);
  if (ratio && wide > kWidestConfigAxis) ratio->fail("is too large");
  // DINOv2 narrows a gated MLP to the weights of a plain one, and rounds up to a multiple of 8.
  return gated ? (static_cast<Count>(wide * 2 / 3) + 7) / 8 * 8 : static_cast<Count>(wide);
}

void add_config_mlp(const ModelConfig& config, Count layers, Count hidden, Json& transformer) {
  const bool gated = transformer["gated"].get<bool>();
  const Count experts = config.count_or({"num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts"}, 0);
  const Count dense = experts > 0 ? dense_layers_of(config, layers) : layers;
  // Where no other key gives an expert's width, `intermediate_size` is that. Llama 4 then has one for dense layers.
  if (dense > 0)
    transformer["ffn_hidden"] = config.count_or({"intermediate_size_mlp"}, ffn_width_of(config, hidden, gated));
  if (dense == layers) return;
  const Count width = config.find({"moe_intermediate_size"}) ? config.count({"moe_intermediate_size"})
                                                             : ffn_width_of(config, hidden, gated);
  transformer.update(
      {{"experts", experts},
       {"experts_per_token", config.count({"num_experts_per_tok", "experts_per_token", "moe_top_k"}, experts)},
       {"expert_ffn", width}});
  const Count shared =
      config.count_or({"shared_expert_intermediate_size"}, config.count_or({"n_shared_experts"}, 0) * width);
  if (shared > 0) transformer["shared_expert_ffn"] = shared;
  if (dense > 0) transformer["dense_layers"] = dense;
}

Count patches_of(const ModelConfig& config) {
  const auto along = [&](std::string_view key, std::size_t axis) {
    const Input size = config.own().at(key);
    if (size.is_list() && size.json().size() != 2) size.fail("needs one number, or a height and a width");
    return (size.is_list() ? size.items()[axis] : size).count(1, kWidestConfigAxis);
  };
  const Count patches =
      (along("image_size", 0) / along("patch_size", 0)) * (along("image_size", 1) / along("patch_size", 1));
  if (patches == 0) config.own().fail("patch_size", "is larger than the image");
  return patches;
}

/// Only an image's patches or a table of positions fix the sequence. Other models state the longest that they serve.
void add_config_embeddings(const ModelConfig& config, Json& transformer) {
  if (const std::optional<Input> class_tokens = config.find({"class_tokens"})) {
    const Count positions = patches_of(config) + class_tokens->count(0, kWidestConfigAxis);
    transformer.update(
        {{"positions", positions}, {"sequence", positions + config.count_or({"num_register_tokens"}, 0)}});
    return;
  }
  transformer.update({{"vocabulary", config.count({"vocab_size"})}, {"tied_embeddings", config.ties_embeddings()}});
  const std::optional<Input> spare = config.find({"spare_positions"});
  if (!spare || config.own().text_or("position_embedding_type", "absolute") != "absolute") return;
  const Count positions = config.count({"n_positions", "max_position_embeddings", "n_ctx"});
  transformer.update({{"positions", positions}, {"sequence", std::max<Count>(positions - spare->count(0), 1)}});
}

Json transformer_of_config(const ModelConfig& config) {
  const Count layers = config.count({"num_hidden_layers", "n_layer", "n_layers", "num_layers"}, kMostConfigLayers);
  const Count hidden = config.count({"hidden_size", "n_embd", "n_embed", "d_model", "dim"});
  Json transformer = {{"layers", layers}, {"hidden", hidden}};
  add_config_attention(config, hidden, transformer);
  transformer["gated"] = true;
  if (config.family() && config.family()->has("traits")) transformer.update(config.family()->at("traits").json());
  if (config.flag_or({"use_swiglu_ffn"}, false)) transformer["gated"] = true;
  if (const auto biases = config.find({"mlp_bias", "use_bias", "enable_bias", "bias"}))
    transformer["biases"] = biases->flag();
  if (config.flag_or({"is_decoder"}, false)) transformer["causal"] = true;
  if (config.flag_or({"use_bidirectional_attention"}, false)) transformer["causal"] = false;
  // A `transformer` has dropout unless it is gated.
  if (const auto rate = config.find(
          {"resid_pdrop", "hidden_dropout_prob", "hidden_dropout", "residual_dropout", "resid_dropout", "dropout"})) {
    if (const bool drops = rate->number(Sign::kNotNegative) > 0; transformer["gated"] == drops)
      transformer["dropout"] = drops;
  }
  add_config_mlp(config, layers, hidden, transformer);
  add_config_window(config, layers, transformer);
  add_config_embeddings(config, transformer);
  return transformer;
}

std::string description_of_config(const Input& whole, const ModelConfig& config) {
  std::string text = config.family() ? fmt::format("From a Hugging Face config of the type {}.", config.type())
                                     : "From a Hugging Face config of an unknown type, taken to have Llama's block.";
  if (whole.has("text_config") || whole.has("vision_config")) text += " It is the language model alone.";
  if (config.count_or({"num_nextn_predict_layers"}, 0) > 0) text += " Multi-token prediction is left out.";
  if (config.find({"class_tokens"})) text += " The projection of patches and the classifier are left out.";
  return text;
}

/// That of the file, or of the folder of a config.json; or else that of the checkpoint or of its type.
std::string name_of_model(const Input& whole, const ModelConfig& config, const std::filesystem::path& file) {
  const std::filesystem::path checkpoint = whole.text_or("_name_or_path", "");
  const std::filesystem::path folder = file.lexically_normal().parent_path();
  // The hub's cache keeps a model in models--OWNER--NAME/snapshots/HASH.
  const std::string cached = folder.parent_path().parent_path().filename().string();
  const std::string by_folder =
      cached.starts_with("models--") ? cached.substr(cached.rfind("--") + 2) : folder.filename().string();
  for (const std::string& name : {file.stem().string(), by_folder, checkpoint.filename().string(), config.type()}) {
    if (!name.empty() && name != "config" && name != "..") return name;
  }
  return "transformer";
}

bool is_model_config(const Input& object) {
  if (!object.is_object() || object.has("schema") || object.has("extends")) return false;
  return std::ranges::any_of(Synonyms{"model_type", "architectures", "text_config", "num_hidden_layers"},
                             [&](std::string_view key) { return object.has(key); });
}

Input workload_of_config(const Input& whole, const std::string& path) {
  const ModelConfig config(whole);
  refuse_other_architectures(whole, config);
  refuse_unknown_family(config);
  Json workload = {{"schema", 1},
                   {"name", name_of_model(whole, config, path)},
                   {"description", description_of_config(whole, config)},
                   {"optimizer", "adam"},
                   {"transformer", transformer_of_config(config)}};
  for (const char* key : {"name", "optimizer", "optimizer_time", "train_samples", "eval_samples", "sample_size", "data",
                          "convergence", "defaults", "transformer"}) {
    if (whole.has(key)) workload.merge_patch({{key, whole.at(key).json()}});
  }
  return {std::move(workload), whole.where(), whole.directory()};
}

}  // namespace

const ForeignFormat& hugging_face_config() {
  static const ForeignFormat format{"config.json", is_model_config, workload_of_config};
  return format;
}

}  // namespace epochcast::studies
