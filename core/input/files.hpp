#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace epochcast::core {

inline constexpr std::size_t kLargestJsonBytes = std::size_t{64} << 20U;
inline constexpr std::size_t kLargestLogBytes = std::size_t{512} << 20U;

/// The text of a plain or gzipped file, without a byte-order mark. `limit` applies after decompression.
/// A gzip stream that ends early is an error, unless `truncated` is given to be told of it.
std::string read_file(const std::string& path, std::size_t limit, bool* truncated = nullptr);

/// Replaces the file whole, or leaves it as it was. Call refuse_overwriting_input() first.
void write_file(const std::string& path, std::string_view text);

}  // namespace epochcast::core
