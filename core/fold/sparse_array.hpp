#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

namespace epochcast::core {

/// An endless array of zeros that takes memory only near the entries in use. A small job touches little of a large
/// machine.
template <class T>
class SparseArray {
 public:
  T& operator[](std::uint64_t index) {
    const std::size_t page = index / kPageSize;
    if (page >= pages_.size()) pages_.resize(page + 1);
    if (!pages_[page]) pages_[page] = std::make_unique<Page>();
    return (*pages_[page])[index % kPageSize];
  }
  /// The entry must have been reached by the operator above.
  const T& operator[](std::uint64_t index) const { return (*pages_[index / kPageSize])[index % kPageSize]; }

 private:
  static constexpr std::size_t kPageSize = 1024;
  using Page = std::array<T, kPageSize>;

  std::vector<std::unique_ptr<Page>> pages_;
};

}  // namespace epochcast::core
