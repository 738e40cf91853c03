#include "core/fold/link_loads.hpp"

#include <algorithm>

namespace epochcast::core {

void LinkLoads::clear() {
  ++epoch_;
  std::fill(busiest_.begin(), busiest_.end(), 0);
}

LinkLoads::Page& LinkLoads::allocate(std::size_t role, std::size_t page) {
  auto& pages = pages_[role];
  if (page >= pages.size()) pages.resize(page + 1);
  pages[page] = std::make_unique<Page>();
  return *pages[page];
}

}  // namespace epochcast::core
