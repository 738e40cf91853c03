#pragma once

#include <string>
#include <string_view>

#include "models/namespace.hpp"
#include "platforms/device.hpp"

namespace epochcast::models {

/// The training software: framework, code and loader. Only its name and a few facts are data; its speed is fitted.
struct Stack {
  std::string name;
  std::string family;            ///< Releases of one code base share it, and lend each other their fitted terms.
  bool ideal = false;            ///< No overheads, jitter or fitted terms.
  bool tuned = false;            ///< Its vendor has fused its kernels and trimmed its overheads for the workload.
  bool graphs = false;           ///< It replays captured graphs, so a kernel launch costs less.
  bool stages_archives = false;  ///< It copies the data set compressed, and unpacks it on the node.
  double age = 0;                ///< Years from its release to the start of 2022; zero if unknown.

  // How it trains transformers.
  bool fp32_gradients = false;     ///< It adds up gradients in fp32, and not in the 16 bits of the passes.
  bool stages_by_weights = false;  ///< It gives a pipeline's stages equal weights, and not equal numbers of layers.
  bool fused_kernels = false;      ///< Its rotation, gate and loss are fused, and so keep less in memory.
  bool vendor_attention =
      false;  ///< Its fused attention is the vendor's own for each architecture, and no portable one.
  bool keeps_gathered =
      false;  ///< With sequence parallelism it keeps the gathered inputs, and does not gather them again.
  bool merges_tokens = false;  ///< It sends a token once to each node, however many of its experts are there.
  bool dropout = true;         ///< Whether it applies that of a model which does not say.
  double selective_share = 0;  ///< What `selective` recomputes of a block, if not just the core of attention.
};

/// What the name of every stack_parameter() starts with.
inline constexpr std::string_view kStackUse = "runs.use.";

/// The parameter that a stack has for each workload and kind of device that it ran.
std::string stack_parameter(const std::string& stack, const std::string& workload, const Device& device);

}  // namespace epochcast::models
