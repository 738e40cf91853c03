#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/fit/calibration.hpp"
#include "models/run/economy.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// What makes an offer the best: the most trained models for its whole-life cost, the most models a minute on the full
/// machine, or the shortest time to train one.
enum class Criterion : std::uint8_t { kValue, kThroughput, kTime };
inline constexpr std::array kCriteria{Criterion::kValue, Criterion::kThroughput, Criterion::kTime};
inline constexpr std::array<std::string_view, 3> kCriterionNames{"value", "throughput", "time"};
inline std::string_view name_of(Criterion criterion) { return kCriterionNames[static_cast<std::size_t>(criterion)]; }

/// One workload of the buyer's mix.
struct MixPart {
  std::string name;
  double weight = 1;
  Input scenario;  ///< It has no platform. Any other key that it states is held, and not chosen.
};

/// What the buyer wants, whichever offer they take.
struct Question {
  std::vector<MixPart> mix;
  std::optional<double> budget;      ///< For the purchase.
  std::optional<Watts> power_limit;  ///< Of the site, with every node at full load.
  std::optional<Seconds> deadline;   ///< For one model of each workload.
  Prices prices;
  double utilisation = 1;  ///< The share of its life in which the machine trains. It idles for the rest.
  Calibration calibration;
  std::uint64_t seed = 0;

  /// A workload's weight over the sum of the weights.
  [[nodiscard]] double share_of(std::size_t part) const {
    double total = 0;
    for (const MixPart& each : mix) total += each.weight;
    return mix[part].weight / total;
  }
};

}  // namespace epochcast::studies
