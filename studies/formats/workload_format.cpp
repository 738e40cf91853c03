#include "studies/formats/workload_format.hpp"

#include <deque>
#include <nlohmann/json.hpp>

#include "core/input/load.hpp"
#include "studies/formats/layers_format.hpp"

namespace epochcast::studies {

Workload parse_workload(const Input& input) {
  input.allow({"schema", "extends", "name", "description", "sources", "train_samples", "eval_samples", "sample_size",
               "optimizer", "optimizer_time", "input", "with", "blocks", "layers", "data", "convergence", "defaults",
               "program"});
  Workload workload;
  workload.name = input.text_or("name", "unnamed");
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

std::shared_ptr<const WorkloadFile> load_workload(const Input& reference) {
  constexpr std::size_t kRemembered = 8;
  thread_local std::deque<std::shared_ptr<const WorkloadFile>> recent;
  const Input source = resolve(reference, "workload");
  for (const auto& known : recent) {
    if (&known->input.json() == &source.json()) return known;
    if (known->input.json() == source.json() && known->input.where() == source.where()) return known;
  }
  recent.push_front(std::make_shared<const WorkloadFile>(WorkloadFile{source, parse_workload(source)}));
  if (recent.size() > kRemembered) recent.pop_back();
  return recent.front();
}

}  // namespace epochcast::studies
