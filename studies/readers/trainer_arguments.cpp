#include "studies/readers/trainer_arguments.hpp"

#include <array>

#include "core/input/text.hpp"
#include "studies/readers/log_text.hpp"
#include "studies/readers/trainer_run.hpp"

namespace epochcast::studies {
namespace {

struct RenamedArgument {
  std::string_view argument;
  const char* key;
};

constexpr auto kMegatronCounts = std::to_array<RenamedArgument>({
    {"world_size", "devices"},
    {"global_batch_size", "global_batch"},
    {"micro_batch_size", "micro_batch"},
    {"seq_length", "sequence_length"},
    {"tensor_model_parallel_size", "tensor_parallel"},
    {"pipeline_model_parallel_size", "pipeline_parallel"},
    {"context_parallel_size", "context_parallel"},
    {"expert_model_parallel_size", "expert_parallel"},
    {"virtual_pipeline_model_parallel_size", "virtual_stages"},
});
constexpr auto kMegatronFlags = std::to_array<RenamedArgument>({
    {"sequence_parallel", "sequence_parallel"},
    {"tp_comm_overlap", "tp_overlap"},
});

/// In lower case. Empty if it is left out or None.
std::string argument_text(const TrainerArguments& arguments, std::string_view name) {
  const auto found = arguments.find(name);
  const std::string text = found == arguments.end() ? "" : lower_case(found->second);
  return text == "none" || text == "null" ? "" : text;
}

bool argument_is_on(const TrainerArguments& arguments, std::string_view name) {
  return argument_text(arguments, name) == "true";
}

/// Empty if neither flag is on.
std::string_view half_precision(const TrainerArguments& arguments) {
  if (argument_is_on(arguments, "bf16")) return "bf16";
  return argument_is_on(arguments, "fp16") ? "mixed-fp16" : "";
}

std::string_view megatron_precision(const TrainerArguments& arguments) {
  if (!argument_text(arguments, "fp4").empty()) return "fp4";
  if (const std::string fp8 = argument_text(arguments, "fp8"); !fp8.empty() && fp8 != "false") {
    return argument_text(arguments, "fp8_recipe") == "mxfp8" ? "mxfp8" : "fp8";
  }
  return half_precision(arguments);
}

std::string_view megatron_sharding(const TrainerArguments& arguments) {
  constexpr auto kByZeroStage = std::to_array<std::string_view>({"none", "optimizer", "gradients", "full"});
  if (argument_is_on(arguments, "use_torch_fsdp2")) return "full";
  if (argument_is_on(arguments, "use_megatron_fsdp") || argument_is_on(arguments, "use_custom_fsdp")) {
    const std::string strategy = argument_text(arguments, "data_parallel_sharding_strategy");
    if (strategy == "optim_grads_params") return "full";
    if (strategy == "optim_grads") return "gradients";
  }
  if (argument_is_on(arguments, "deepspeed")) {
    const Count stage = parse_count(argument_text(arguments, "zero_stage"), 0).value_or(kLargestCount);
    return stage < std::ssize(kByZeroStage) ? kByZeroStage[stage] : "";
  }
  if (!arguments.contains("use_distributed_optimizer")) return "";
  return argument_is_on(arguments, "use_distributed_optimizer") ? "optimizer" : "none";
}

std::string_view megatron_recompute(const TrainerArguments& arguments) {
  const std::string granularity = argument_text(arguments, "recompute_granularity");
  if (granularity == "selective") return "selective";
  if (granularity == "full" || argument_is_on(arguments, "checkpoint_activations") ||
      !argument_text(arguments, "activations_checkpoint_method").empty()) {
    return "full";
  }
  return arguments.contains("recompute_granularity") || arguments.contains("checkpoint_activations") ? "none" : "";
}

void set_if_known(Json& settings, const char* key, std::string_view value) {
  if (!value.empty()) settings[key] = value;
}

}  // namespace

Json megatron_settings(const TrainerArguments& arguments) {
  Json settings = Json::object();
  for (const auto& [argument, key] : kMegatronCounts) {
    if (const auto count = parse_count(argument_text(arguments, argument))) settings[key] = *count;
  }
  const Count replicas = parse_count(argument_text(arguments, "data_parallel_size")).value_or(0);
  const Count batch = settings.value("global_batch", Count{0});
  if (replicas > 0 && batch > 0 && batch % replicas == 0) settings["local_batch"] = batch / replicas;
  for (const auto& [argument, key] : kMegatronFlags) {
    if (arguments.contains(argument)) settings[key] = argument_is_on(arguments, argument) ? "yes" : "no";
  }
  set_if_known(settings, "precision", megatron_precision(arguments));
  set_if_known(settings, "sharding", megatron_sharding(arguments));
  set_if_known(settings, "recompute", megatron_recompute(arguments));
  if (argument_text(arguments, "cp_comm_type") == "['a2a']") settings["context_exchange"] = "all-to-all";
  return settings;
}

Json hf_settings(const TrainerArguments& arguments) {
  Json settings = Json::object();
  if (const auto batch = parse_count(argument_text(arguments, "per_device_train_batch_size"))) {
    set_batches(settings, *batch, parse_count(argument_text(arguments, "gradient_accumulation_steps")).value_or(1));
  }
  set_if_known(settings, "precision", half_precision(arguments));
  if (argument_is_on(arguments, "gradient_checkpointing")) settings["recompute"] = "full";
  return settings;
}

}  // namespace epochcast::studies
