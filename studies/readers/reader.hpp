#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/input/input.hpp"
#include "core/notes.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// Rows of measurements from tables, logs and folders of logs. A row's keys are the columns of its TableKind.
///
/// `stated` holds `--set KEY=VALUE`: what a log omits. It overrides a run.json beside the log, which overrides the log.
/// A CSV table passes through, with `stated` set on each row.
std::vector<Input> read_measurements(std::span<const std::string> paths, const Input& stated, Notes& notes);

}  // namespace epochcast::studies
