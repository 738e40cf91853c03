#include "models/training/stack.hpp"

#include <fmt/format.h>

namespace epochcast::models {

std::string stack_parameter(const std::string& stack, const std::string& workload, const Device& device) {
  return fmt::format("{}{}.{}.{}.compute", kStackUse, stack, workload, device.kind);
}

}  // namespace epochcast::models
