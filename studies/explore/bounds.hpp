#pragma once

#include <map>
#include <string>

#include "studies/predict/predict.hpp"

namespace epochcast::studies {

/// What is known of a prediction without simulating it.
struct Bounds {
  Json exact = Json::object();
  std::map<std::string, double, std::less<>> least, most;
};

/// The layout and the price are exact. For synchronous training on equal devices the times, the energy and the cost are
/// bounded by a run in which nothing takes time but staging and the slower of computing and loading: no communication,
/// evaluation or start-up. A model that runs in stages also pays for its bubble and for the traffic that nothing hides.
/// Throws InputError for many of the scenarios that cannot run, as a prediction would.
Bounds bounds_of(const Input& scenario, const Calibration& calibration, std::uint64_t seed = 0);

/// The same for whichever layout `tune` would choose. It knows nothing of the local batch or the memory.
Bounds bounds_of_tuned(const Input& scenario, const Calibration& calibration, std::uint64_t seed);

}  // namespace epochcast::studies
