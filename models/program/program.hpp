#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/program/operation.hpp"

namespace epochcast::models {

inline constexpr std::size_t kMostPhases = 500;
inline constexpr Count kDeepestPipeline = 32;

/// An operation, or a loop over further phases.
struct ProgramPhase {
  Input source;
  std::string name;
  std::vector<std::size_t> after;  ///< Earlier phases of the same list.
  Count repeat = 1;
  std::optional<std::size_t> operation;  ///< Into Program::operations.
  std::vector<ProgramPhase> body;        ///< Each comes after all that it waits for.
  Count pipeline = 1;                    ///< The repeats of a loop that may be under way at once.
};

/// A workload's `program`, with its sizes worked out for one job.
struct Program {
  struct Entry {
    std::string name;
    ProgramOperation operation;
    double count;  ///< How often it runs in all.
  };

  ProgramPhase whole;
  std::vector<Entry> operations;
};

/// Every refusal names the phase.
Program parse_program(const Input& program, ProgramJob& job);

}  // namespace epochcast::models
