#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/fit/posterior.hpp"

namespace epochcast::core {

/// What a user's rows add to one domain of a calibration, without changing what it says of anything else.
///
/// The rows move only the user's own parameters. The shared ones keep their values and their doubt, and the own ones
/// make up for whatever error those have (a "cut" posterior; Plummer 2015). So near the rows that doubt cancels, far
/// from them it returns, and a prediction with no own parameter is exactly as it was.
struct OwnFit {
  struct Machine {
    std::string name;
    std::string kind;  ///< Machines of one kind resemble each other.
  };

  /// How far each own parameter has moved. One that the start had fitted too begins at that value, with its prior's
  /// spread.
  std::vector<Posterior::Estimate> shifts;
  /// Each fitted figure's slopes, by own and shared parameters, in units of its noise.
  std::vector<Traced> slopes;
  std::vector<std::uint32_t> measurements;  ///< Sorted fingerprints of the rows.
  std::vector<Machine> machines;            ///< On which the rows were measured.
  Input facts;                              ///< What else the domain's models keep of the rows.

  static OwnFit from_json(const Input& input);
  [[nodiscard]] Json to_json() const;
};

/// What figures with these slopes, each with a noise of 1, say of the estimates. Other slopes are ignored.
Posterior posterior_from_slopes(std::vector<Posterior::Estimate> estimates, std::span<const Traced> slopes);

}  // namespace epochcast::core
