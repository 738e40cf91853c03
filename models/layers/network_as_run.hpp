#pragma once

#include <memory>
#include <optional>

#include "models/layers/network.hpp"
#include "models/layers/pass_options.hpp"

namespace epochcast::models {

/// The same layers in the same order, with attention and recomputation as given. An option that is empty stays as each
/// layer has it.
std::shared_ptr<const Network> network_as_run(const std::shared_ptr<const Network>& network,
                                              std::optional<Attention> attention, std::optional<Recompute> recompute);

}  // namespace epochcast::models
