#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/parallel.hpp"
#include "studies/predict/predict.hpp"

namespace epochcast::studies {

struct Predicted {
  Answer answer;
  std::string error;  ///< Why the scenario cannot run, or empty.
};

/// Predicts many scenarios, several to a SimGrid process. If a worker dies, they are tried once more.
std::vector<Predicted> predict_each(std::span<const Input> scenarios, const Calibration& calibration,
                                    const PredictOptions& options, std::size_t threads = 0);

/// The same for any `count` predictions. `plan` is called from several threads.
std::vector<Predicted> predict_each(std::size_t count, const std::function<Pending(std::size_t)>& plan,
                                    const Progress& progress = {}, std::size_t threads = 0);

}  // namespace epochcast::studies
