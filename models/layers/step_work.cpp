#include "models/layers/step_work.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "models/layers/kernel_time.hpp"
#include "models/layers/network_as_run.hpp"
#include "models/transformer/transformer_kernels.hpp"

namespace epochcast::models {
namespace {

/// The largest face that a neighbour needs of the input: half of what the window overhangs its stride, rounded up.
Bytes halo_face(const Operation& operation, const PassShare& share) {
  if (operation.op->family == OpFamily::kCoarse && share.devices() > 1) {
    return operation.stated.exchange * share.batch / share.devices() * (share.element() / Bytes(sizeof(float)));
  }
  double largest = 0;
  for (std::size_t axis = 0; axis < share.grid.size() && operation.window.size() >= 2; ++axis) {
    const WindowAxis& window = operation.window[axis];
    const Count depth = (std::max<Count>(window.span() - window.stride, 0) + 1) / 2;
    const Count extent = (operation.input[axis + 1] + share.grid[axis] - 1) / share.grid[axis];
    largest =
        std::max(largest, share.elements(operation.input) * static_cast<double>(depth) / static_cast<double>(extent));
  }
  return largest * share.batch * share.element();
}

RowExchange row_exchange(const Operation& operation, const PassShare& share) {
  const bool gathers = operation.op->name == "all-gather";
  if (share.row_parts == 1 || (!gathers && operation.op->name != "all-to-all")) return {};
  const Execution& execution = operation.execution;
  const double backward = operation.learns() ? 1 : 0;
  const double passes =
      (execution.forward_passes + (execution.recomputed ? 2 : 1) * backward) * (execution.differentiated ? 2 : 1);
  const double elements = element_count(operation.input) / (gathers ? 1 : share.devices());
  return {gathers, elements * share.batch * share.element(), passes / 2};
}

/// Chooses the model and the precision that time each kernel.
class LayerTimer {
 public:
  LayerTimer(const Device& device, const PassSetup& setup, const PassShare& share, const Calibration& calibration)
      : device_(device),
        setup_(setup),
        share_(share),
        working_(working_precision(setup.precision)),
        timer_(device, working_, KernelSetting::kInNetwork, calibration, setup.tuning),
        attention_(device, calibration, false) {
    if (is_narrow(setup.precision))
      narrow_.emplace(device, setup.precision, KernelSetting::kInNetwork, calibration, setup.tuning);
  }

  [[nodiscard]] KernelTime time(const Kernel& kernel) const {
    return setup_.ideal ? roofline_time(kernel, device_, working_) : timer_.time_and_savings(kernel);
  }

  [[nodiscard]] KernelTime time(const Kernel& kernel, const Operation& operation) const {
    if (!is_product(kernel.kind)) return time(kernel);
    if (narrow_ && operation.op->family == OpFamily::kDense)
      return setup_.ideal ? roofline_time(kernel, device_, setup_.precision) : narrow_->time_and_savings(kernel);
    // Fused attention was measured only on matrix units. Elsewhere it is timed as a product.
    if (!operation.fused || setup_.ideal || !uses_matrix_units(device_, working_)) return time(kernel);
    const KernelTime roofline = roofline_time(kernel, device_, working_);
    KernelTime fused{attention_.attention(fused_attention_shape(operation, share_.of(operation)), working_,
                                          kernel.pass != KernelPass::kForward)};
    fused.savings.add(roofline.savings, fused.time.value() / roofline.time.value());
    return fused;
  }

 private:
  const Device& device_;
  const PassSetup& setup_;
  const PassShare& share_;
  Precision working_;
  KernelTimer timer_;
  std::optional<KernelTimer> narrow_;
  TransformerKernels attention_;
};

LayerWork layer_work(const Operation& operation, const PassShare& share, std::vector<Kernel>& kernels,
                     const LayerTimer& timer) {
  LayerWork work;
  work.gradient = Bytes(sizeof(float)) * operation.parameters;
  if (operation.op->family == OpFamily::kTimed) {
    work.forward = operation.stated.forward;
    work.backward = operation.stated.backward + (operation.execution.recomputed ? operation.stated.forward : Seconds());
    work.stated = true;
    return work;
  }
  list_kernels(operation, share, kernels);
  double launches = 0;
  double streaming = 0;
  double total = 0;
  for (const Kernel& kernel : kernels) {
    const KernelTime cost = timer.time(kernel, operation);
    (kernel.backward ? work.backward : work.forward) += kernel.runs == 1 ? cost.time : cost.time * kernel.runs;
    launches += kernel.launches * kernel.runs;
    const bool streams = !is_product(kernel.kind);
    (streams ? work.stream_savings : work.product_savings).add(cost.savings, kernel.runs);
    if (streams) streaming += cost.time.value() * kernel.runs;
    total += cost.time.value() * kernel.runs;
  }
  work.kernels = std::llround(launches);
  if (streaming > 0) work.streamed = streaming / total;
  const PassShare own = share.of(operation);
  work.halo = halo_face(operation, own);
  work.rows = row_exchange(operation, own);
  // A sum and a sum of squares for each channel.
  if (operation.op->name == "batchnorm") work.statistics = Bytes(2 * sizeof(float)) * operation.input[0];
  return work;
}

void set_layer_sizes(const PassShare& share, StepWork& work) {
  const Network& network = *work.network;
  const Bytes of_batch = share.element() * share.batch;
  for (std::size_t i = 0; i < network.layers.size(); ++i) {
    const NetworkLayer& layer = network.layers[i];
    const Operation& operation = network.operation(layer);
    LayerWork& sized = work.layers[i];
    sized.weights = (operation.parameters + operation.frozen_parameters) * share.element();
    if (operation.op->family == OpFamily::kTimed) continue;
    sized.output =
        std::max(share.of(operation).elements(operation.output), layer.passed_on / share.devices()) * of_batch;
    sized.kept = lasting_elements(layer, operation, share) * of_batch;
    if (i == 0) sized.kept += network.kept_inputs / share.devices() * of_batch;
  }
}

/// Weights, gradients and optimiser state, then for each sample what the backward pass needs and its two largest
/// gradients at a time. Recomputed groups take turns. Libraries' workspaces shrink to fit, and are left out.
void fit_in_memory(const Workload& workload, const Device& device, const PassShare& share, StepWork& work) {
  const Network& network = *work.network;
  const Bytes element = share.element();
  const Bytes master = std::max(element, Bytes(sizeof(float)));
  const Bytes weight = master + (element < master ? element : Bytes());
  const Bytes fixed = workload.parameters * (weight + master * (1 + optimizer_states(workload.optimizer))) +
                      workload.frozen_parameters * weight;
  double kept = network.kept_inputs / share.devices();
  double largest = 0;
  std::map<std::size_t, double> segments;
  bool known = false;
  for (const NetworkLayer& layer : network.layers) {
    const Operation& operation = network.operation(layer);
    if (operation.op->family == OpFamily::kTimed) continue;
    known = true;
    const double lasting = lasting_elements(layer, operation, share);
    kept += lasting;
    if (layer.segment != 0) segments[layer.segment] += kept_elements(layer, operation, share) - lasting;
    largest = std::max(largest, share.of(operation).elements(operation.output));
  }
  double recomputed = 0;
  for (const auto& segment : segments) recomputed = std::max(recomputed, segment.second);
  const Bytes per_sample = (kept + recomputed + 2 * largest) * element;
  work.memory = known ? fixed + per_sample * share.batch : Bytes();
  const double samples = known ? std::floor((device.memory - fixed) / per_sample) : kLargestCount;
  work.largest_batch = static_cast<Count>(std::clamp<double>(samples, 0, kLargestCount));
}

}  // namespace

StepWork step_work(const Workload& workload, const Device& device, const PassSetup& setup,
                   const Calibration& calibration) {
  StepWork work;
  work.network = network_as_run(workload.network, setup.attention, setup.recompute);
  const Network& network = *work.network;
  work.grid = spatial_grid(workload, setup.model_parallel);
  const PassShare share{setup.precision, setup.local_batch, work.grid};
  const LayerTimer timer(device, setup, share, calibration);
  std::vector<Kernel> kernels;
  std::vector<LayerWork> distinct;
  distinct.reserve(network.operations.size());
  for (const Operation& operation : network.operations)
    distinct.push_back(layer_work(operation, share, kernels, timer));
  work.layers.reserve(network.layers.size());
  for (const NetworkLayer& layer : network.layers)
    work.layers.emplace_back(distinct[layer.operation]).name = layer.name;
  // Timed layers are a whole profile, so an update that they leave out took no time of its own.
  work.optimizer_stated = workload.optimizer_time || std::ranges::all_of(distinct, &LayerWork::stated);
  work.optimizer = work.optimizer_stated ? Duration(workload.optimizer_time.value_or(Seconds()))
                                         : timer.time(optimizer_kernel(workload, setup.precision)).time;
  set_layer_sizes(share, work);
  fit_in_memory(workload, device, share, work);
  return work;
}

}  // namespace epochcast::models
