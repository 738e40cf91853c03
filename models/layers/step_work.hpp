#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/fit/calibration.hpp"
#include "models/layers/kernel_tuning.hpp"
#include "models/layers/pass_options.hpp"
#include "models/layers/savings.hpp"
#include "models/layers/workload.hpp"
#include "platforms/device.hpp"

namespace epochcast::models {

/// One device's share of one forward and backward pass.
struct PassSetup {
  Precision precision = Precision::kFp32;
  Count local_batch = 1;     ///< Samples of one replica.
  Count model_parallel = 1;  ///< Devices that split each sample in space.
  bool ideal = false;        ///< A plain roofline: no overheads and no fitted terms.
  KernelTuning tuning;
  std::optional<Attention> attention;  ///< Empty: as each layer says.
  std::optional<Recompute> recompute;  ///< The same.
};

/// A collective by which the devices that split a sample by rows trade their parts of a tensor.
struct RowExchange {
  bool gathers = false;  ///< An all-gather, or else an all-to-all.
  Bytes bytes;           ///< One device's whole buffer; or zero.
  double times = 0;      ///< Half of how often a step runs it, as a step has two directions.
};

struct LayerWork {
  std::string name;
  Duration forward, backward;  ///< Kernel time on the device. A framework's own overheads are not in it.
  bool stated = false;         ///< The user timed it, so no stack may scale it.
  double streamed = 0;         ///< The share of its time in kernels that are no matrix product.
  Count kernels = 0;           ///< Launches, forward and backward together.
  Bytes gradient;              ///< In fp32, or as stated.
  Bytes halo;                  ///< One face, exchanged before the forward and before the backward pass; or zero.
  Bytes statistics;            ///< What batch norm all-reduces in each pass when ranks share it; or zero.
  Savings product_savings, stream_savings;  ///< Of its two sorts of kernel.
  RowExchange rows;
  Bytes output;   ///< What a pipeline that is cut after the layer sends on: its output, and any that skip past it.
  Bytes kept;     ///< What stays in memory from its forward pass until its backward pass.
  Bytes weights;  ///< Trained or frozen, in the precision that the passes use.

  /// Whether quicker memory would shorten it more than quicker arithmetic.
  [[nodiscard]] bool memory_bound() const {
    Savings both = product_savings;
    both.add(stream_savings);
    return both.memory_bound();
  }
};

struct StepWork {
  std::vector<LayerWork> layers;           ///< In forward order.
  std::shared_ptr<const Network> network;  ///< The workload's, with the setup's attention and recomputation.
  Duration optimizer;
  bool optimizer_stated = false;
  std::vector<Count> grid;  ///< How `model_parallel` devices tile a sample, such as {4, 4}.
  Bytes memory;             ///< Weights, gradients, optimiser state and activations. Zero if unknown.
  Count largest_batch = 0;  ///< The largest local batch that fits the device.
};

/// Costs every layer. Needs no SimGrid.
StepWork step_work(const Workload& workload, const Device& device, const PassSetup& setup,
                   const Calibration& calibration);

}  // namespace epochcast::models
