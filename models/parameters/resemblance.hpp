#pragma once

#include <string>
#include <string_view>

#include "core/fit/calibration.hpp"
#include "models/namespace.hpp"
#include "platforms/platform.hpp"

namespace epochcast::models {

/// The share of a measured machine's effects that one which resembles it takes over, and the weight that is left for
/// its own. Their squares add up to 1, so its effects have the usual spread.
inline constexpr double kResemblance = 0.8;
inline constexpr double kBesidesResemblance = 0.6;

/// Its device and its transport. Machines that agree in both resemble each other.
std::string kind_of_machine(const Platform& platform);

/// Whether the calibration's own rows of this domain were measured on the machine.
bool is_users_own(const Platform& platform, const Calibration& calibration, std::string_view domain);

/// The user's machine from which this one learns in a domain: the last one measured that resembles it. Empty if there
/// is none, or if this one has measurements of its own or is in the catalog.
std::string resembled_machine(const Platform& platform, const Calibration& calibration, std::string_view domain);

}  // namespace epochcast::models
