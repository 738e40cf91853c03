#pragma once

#include <array>
#include <compare>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/count.hpp"
#include "core/quantity.hpp"
#include "models/layers/stated_collective.hpp"
#include "models/namespace.hpp"

namespace epochcast::models {

/// One sample's extents: channels and then space, or tokens and then features.
using TensorShape = std::vector<Count>;
double element_count(std::span<const Count> shape);
/// "64x56x56"
std::string shape_text(const TensorShape& shape);

/// Operators of a family are costed alike.
enum class OpFamily { kConv, kDense, kMatmul, kAttention, kPool, kNorm, kPointwise, kView, kCoarse, kTimed };

/// What the backward pass needs from the forward pass.
enum class Keeps { kNothing, kInput, kOutput };

struct Operator {
  /// How often a pass goes over the inputs and over the output, or their gradients, in memory.
  struct Sweeps {
    double input = 0, output = 0;
  };

  std::string_view name;
  OpFamily family;
  Keeps keeps = Keeps::kNothing;
  Sweeps forward, backward;

  [[nodiscard]] bool states_its_work() const { return family == OpFamily::kCoarse || family == OpFamily::kTimed; }
};

/// A window along one spatial axis.
struct WindowAxis {
  Count kernel = 1, stride = 1, dilation = 1, pad_before = 0, pad_after = 0;

  [[nodiscard]] Count span() const { return dilation * (kernel - 1) + 1; }
  auto operator<=>(const WindowAxis&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// What a `coarse` or `timed` layer states of itself.
struct StatedWork {
  Flops flops;
  Bytes traffic, activations, exchange, gradient;
  Count kernels = 0;
  double backward_ratio = 0;
  Seconds forward, backward;
  std::vector<StatedCollective> collectives;

  auto operator<=>(const StatedWork&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// How the devices of a replica divide a layer: its first spatial axes, its first axis, or not at all.
enum class Split { kSpace, kRows, kNone };

/// How a step runs a layer, where that is not one pass forward and one backward on a part of space.
struct Execution {
  double forward_passes = 1;  ///< A mean over the steps. Only the last has a gradient.
  bool recomputed = false;    ///< The backward pass runs it forward again.
  bool differentiated =
      false;  ///< The forward pass also takes the gradient of its input, and the loss depends on that.
  Split split = Split::kSpace;

  auto operator<=>(const Execution&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// All that a layer's cost depends on, per sample.
struct Operation {
  const Operator* op = nullptr;
  std::string type;  ///< What a `generic` layer stands for.
  TensorShape input, output;
  double read = 0;  ///< Elements of all the inputs.
  std::vector<WindowAxis> window;
  Count groups = 1;  ///< Of a convolution; or the independent products of matmul and attention.
  Count inner = 1;   ///< The length of matmul's sums; or attention's keys.
  bool transposed = false, bias = false;
  bool fused = false;     ///< Of attention: one kernel, whose scores never go to memory.
  bool causal = false;    ///< Of attention: a query sees only the keys up to its own place.
  double parameters = 0;  ///< Those that are trained, and that no earlier layer has.
  double frozen_parameters = 0;
  bool weight_gradient = false;  ///< It has weights that learn, its own or shared.
  bool input_gradient = true;    ///< False where nothing before it learns.
  Count extra_readers = 0;       ///< Each reader of the output after the first adds its gradient to the others'.
  StatedWork stated;
  Execution execution;

  /// Whether its output has a gradient, so that it has a backward pass.
  [[nodiscard]] bool learns() const { return input_gradient || weight_gradient; }
  auto operator<=>(const Operation&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// A layer's output, or an input that the workload states.
struct NetworkTensor {
  double elements = 0;
  std::size_t storage = 0;  ///< The tensor whose memory it uses: itself, unless it is a view.
};

struct NetworkLayer {
  std::string name;
  std::size_t operation = 0;        ///< In Network::operations.
  std::vector<std::size_t> inputs;  ///< In Network::tensors, as is `output`.
  std::size_t output = 0;
  std::size_t block = 0;    ///< From 1, the copy of the outermost repeated block that it is in; or 0.
  std::size_t segment = 0;  ///< From 1, the recomputed group that it is in; or 0.
  double passed_on = 0;     ///< The elements that later layers read of its output and of all earlier ones.
  bool kept = false;        ///< A backward pass needs its output.
  bool lasting = false;     ///< That stays in memory from the forward pass on, and is not made again by its group.
};

struct Network {
  TensorShape input;
  std::vector<NetworkLayer> layers;
  std::vector<Operation> operations;  ///< Each distinct one once, so that it is costed once.
  std::vector<NetworkTensor> tensors;
  double kept_inputs = 0;  ///< Elements that are kept but are no layer's output.
  StatedReduction reduction;

  [[nodiscard]] const Operation& operation(const NetworkLayer& layer) const { return operations[layer.operation]; }
};

/// Works out `passed_on`, `kept` and `lasting` of each layer, and `kept_inputs`.
void mark_kept_tensors(Network& network);
/// Leaves each distinct operation in the network once.
void share_equal_operations(Network& network);

}  // namespace epochcast::models
