#pragma once

#include <string>
#include <vector>

#include "core/input/input.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// The `sources` that are marked unverified, of the platform, device, workload and stack that a scenario names, such as
/// "device gb200: fp64: unverified". `stack` is the one that it took by default, if any.
std::vector<std::string> unverified_figures(const Input& scenario, const std::string& stack = "");

}  // namespace epochcast::studies
