#include "studies/layers/list_layers.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "core/interval.hpp"
#include "models/layers/kernels.hpp"
#include "models/layers/network_as_run.hpp"
#include "models/transformer/transformer.hpp"
#include "studies/layers/layer_columns.hpp"

namespace epochcast::studies {
namespace {

Json describe_layer(const NetworkLayer& layer, const Operation& operation, const PassShare& share) {
  std::vector<Kernel> kernels;
  list_kernels(operation, share, kernels);
  std::array<Flops, 2> flops;
  std::array<Bytes, 2> bytes;
  for (const Kernel& kernel : kernels) {
    flops[kernel.backward ? 1 : 0] += kernel.flops * kernel.runs;
    bytes[kernel.backward ? 1 : 0] += kernel.bytes * kernel.runs;
  }
  Json row = {{"name", layer.name},
              {"op", operation.op->name},
              {"input_shape", operation.input},
              {"output_shape", operation.output},
              {"input_gradient", operation.input_gradient},
              {"parameters", std::llround(operation.parameters)},
              {"frozen_parameters", std::llround(operation.frozen_parameters)},
              {"forward_flops", flops[0].value()},
              {"backward_flops", flops[1].value()},
              {"forward_bytes", bytes[0].value()},
              {"backward_bytes", bytes[1].value()},
              {"kept_bytes", (kept_elements(layer, operation, share) * share.batch * share.element()).value()},
              {"columns", columns_of_operation(operation)}};
  if (operation.op->family == OpFamily::kAttention) row["fused"] = operation.fused;
  if (layer.segment != 0) row["recompute_group"] = layer.segment;
  if (!operation.type.empty()) row["type"] = operation.type;
  return row;
}

void add_layer_times(const StepWork& work, const PassSetup& setup, const Calibration& calibration, Json& result) {
  Duration total = work.optimizer;
  for (std::size_t i = 0; i < work.layers.size(); ++i) {
    const LayerWork& layer = work.layers[i];
    total += layer.forward + layer.backward;
    Json& row = result["layers"][i];
    row.update(
        {{"forward_s", layer.forward.value()}, {"backward_s", layer.backward.value()}, {"kernels", layer.kernels}});
    if (layer.kernels > 0) row["bound"] = layer.memory_bound() ? "memory" : "arithmetic";
    if (layer.halo.value() > 0) row["halo_bytes"] = layer.halo.value();
    if (layer.rows.times > 0) row["exchange_bytes"] = layer.rows.bytes.value();
  }
  double variance = 0;
  if (!setup.ideal && !total.amount().slopes().empty()) {
    const Traced logarithm = log(total.amount());
    variance = calibration.variance(logarithm) + std::pow(calibration.residual_sd("networks", "step_s", 0.3), 2);
  }
  result.update({{"optimizer_s", work.optimizer.value()}, {"kernel_s", total.value()}});
  result["intervals"]["kernel_s"] = ninety_percent_interval(total.value(), variance);
  if (work.memory.value() == 0) return;
  result.update({{"memory_bytes", work.memory.value()}, {"largest_batch", work.largest_batch}});
  if (setup.local_batch > work.largest_batch) {
    result["warnings"].push_back(
        fmt::format("a batch of {} needs {}, more than the device has; the largest that fits is {}", setup.local_batch,
                    to_text(work.memory), work.largest_batch));
  }
}

/// A transformer's times and memory depend on its layout, so only its parts are listed.
Json list_transformer(const Workload& workload, bool times_wanted) {
  const Transformer& model = *workload.transformer;
  Json parts = Json::array();
  const auto add = [&](std::string_view name, Count repeat, const ParameterCount& each) {
    if (repeat == 0) return;
    parts.push_back({{"name", name},
                     {"repeat", repeat},
                     {"parameters", std::llround(each.trained)},
                     {"frozen_parameters", std::llround(each.frozen)}});
  };
  add("embedding", 1, embedding_parameters(model, 1));
  add("dense layer", model.layers - model.expert_layers(), layer_parameters(model, false, 1));
  add("layer without its experts", model.expert_layers(), layer_parameters(model, true, 1));
  add("expert", model.expert_layers() * model.experts, expert_parameters(model, 1));
  add("head", 1, head_parameters(model, model.tied_embeddings, 1));
  Json result = {{"workload", workload.name},
                 {"parameters", std::llround(workload.parameters)},
                 {"frozen_parameters", std::llround(workload.frozen_parameters)},
                 {"parts", std::move(parts)},
                 {"layers", Json::array()},
                 {"warnings", Json::array()}};
  if (model.sequence > 0)
    result.update(
        {{"sequence_length", model.sequence}, {"flops_per_token", flops_per_token(model, model.sequence).value()}});
  if (times_wanted)
    result["warnings"].push_back("a transformer's times and memory depend on its layout; `predict` gives them");
  return result;
}

}  // namespace

Json list_layers(const Workload& workload, const std::optional<Device>& device, const PassSetup& setup,
                 const Calibration& calibration) {
  if (workload.transformer) return list_transformer(workload, device.has_value());
  const std::shared_ptr<const Network> as_run = network_as_run(workload.network, setup.attention, setup.recompute);
  const Network& network = *as_run;
  const PassShare share{setup.precision, setup.local_batch, spatial_grid(workload, setup.model_parallel)};
  Json layers = Json::array();
  double forward = 0;
  double backward = 0;
  std::set<std::string> unknown;
  bool coarse = false;
  for (const NetworkLayer& layer : network.layers) {
    const Operation& operation = network.operation(layer);
    layers.push_back(describe_layer(layer, operation, share));
    forward += layers.back()["forward_flops"].get<double>();
    backward += layers.back()["backward_flops"].get<double>();
    if (!operation.type.empty()) unknown.insert(operation.type);
    coarse = coarse || operation.op->family == OpFamily::kCoarse;
  }
  Json result = {{"workload", workload.name},
                 {"precision", kPrecisionNames.at(static_cast<std::size_t>(setup.precision))},
                 {"batch", setup.local_batch},
                 {"parameters", std::llround(workload.parameters)},
                 {"frozen_parameters", std::llround(workload.frozen_parameters)},
                 {"forward_flops", forward},
                 {"backward_flops", backward},
                 {"layers", std::move(layers)},
                 {"warnings", Json::array()}};
  if (!unknown.empty()) {
    result["warnings"].push_back(fmt::format("costed by memory traffic alone: {}", fmt::join(unknown, ", ")));
  }
  if (coarse)
    result["warnings"].push_back("the work of coarse layers is an estimate, which only a calibration on runs corrects");
  if (device) {
    result["device"] = device->name;
    add_layer_times(step_work(workload, *device, setup, calibration), setup, calibration, result);
  }
  return result;
}

}  // namespace epochcast::studies
