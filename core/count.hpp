#pragma once

#include <cstdint>

namespace epochcast::core {

using Count = std::int64_t;
inline constexpr Count kLargestCount = 1'000'000'000'000'000;

}  // namespace epochcast::core
