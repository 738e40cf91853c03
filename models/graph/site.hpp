#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "models/namespace.hpp"

namespace epochcast::models {

/// A class of ranks, by what they run on. A job has a rank on each of its devices, on each host, which is a node, and
/// on each accelerator.
enum class Site : std::uint8_t { kDevice, kHost, kAccelerator };
inline constexpr std::array<std::string_view, 3> kSiteNames{"device", "host", "accelerator"};

inline std::string name_of(Site site) { return std::string(kSiteNames[static_cast<std::size_t>(site)]); }

}  // namespace epochcast::models
