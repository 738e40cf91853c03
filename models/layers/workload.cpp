#include "models/layers/workload.hpp"

#include "models/layers/network.hpp"

namespace epochcast::models {

Workload parse_workload(const Input& input) {
  input.allow({"schema", "extends", "name", "description", "sources", "train_samples", "eval_samples", "sample_size",
               "optimizer", "optimizer_time", "input", "with", "blocks", "layers", "data", "convergence", "defaults",
               "program"});
  Workload workload;
  workload.name = input.text_or("name", "unnamed");
  workload.source = input;
  // A program that does not train has neither layers nor samples.
  if (input.has("program") && !input.has("layers")) {
    workload.network = std::make_shared<const Network>();
    return workload;
  }
  workload.train_samples = input.at("train_samples").count();
  workload.eval_samples = input.count_or("eval_samples", 0, 0);
  workload.sample_size = input.at("sample_size").quantity<Bytes>(Sign::kNotNegative);
  if (const auto optimizer = input.find("optimizer")) {
    workload.optimizer = static_cast<OptimizerKind>(optimizer->choice({"sgd", "sgd-momentum", "adam", "lamb"}));
  }
  if (const auto time = input.find("optimizer_time"))
    workload.optimizer_time = time->quantity<Seconds>(Sign::kNotNegative);
  workload.network = std::make_shared<const Network>(parse_layers(input));
  for (const NetworkLayer& layer : workload.network->layers) {
    const Operation& operation = workload.network->operation(layer);
    workload.parameters += operation.parameters;
    workload.frozen_parameters += operation.frozen_parameters;
  }
  if (workload.parameters + workload.frozen_parameters > kLargestCount)
    input.fail("layers", "have more than 1e15 parameters");
  return workload;
}

}  // namespace epochcast::models
