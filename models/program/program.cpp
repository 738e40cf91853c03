#include "models/program/program.hpp"

#include <algorithm>

namespace epochcast::models {

std::vector<const ProgramPhase*> operations_of(const ProgramPhase& program) {
  std::vector<const ProgramPhase*> operations;
  for (std::vector<const ProgramPhase*> open{&program}; !open.empty();) {
    const ProgramPhase* phase = open.back();
    open.pop_back();
    if (const LoopPhase* loop = phase->loop()) {
      for (const ProgramPhase& inner : loop->body) open.push_back(&inner);
    } else {
      operations.push_back(phase);
    }
  }
  std::ranges::sort(operations, {}, &ProgramPhase::operation);
  return operations;
}

}  // namespace epochcast::models
