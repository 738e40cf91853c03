#include "models/parallel/divided_model.hpp"

#include "models/parallel/layer_blocks.hpp"
#include "models/transformer/transformer_blocks.hpp"
#include "models/transformer/transformer_costs.hpp"

namespace epochcast::models {

ModelBlocks model_blocks(const Scenario& scenario) {
  return scenario.workload->transformer ? transformer_blocks(scenario) : layer_blocks(scenario);
}

ModelCosts model_costs(const Scenario& scenario, const ModelBlocks& model, const DeviceWork& device,
                       const Calibration& calibration) {
  return scenario.workload->transformer ? transformer_costs(scenario, model, calibration)
                                        : layer_costs(scenario, model, device, calibration);
}

DeviceMemory scenario_memory(const Scenario& scenario) { return peak_memory(model_blocks(scenario), scenario.layout); }

}  // namespace epochcast::models
