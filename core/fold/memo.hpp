#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include "core/fork_safe_mutex.hpp"

namespace epochcast::core {

/// Remembers the results of a pure function for any thread. Once full, it forgets those not used since it last was.
template <class Value>
class Memo {
 public:
  explicit Memo(std::size_t capacity) : capacity_(capacity) {}

  /// `compute` runs outside the lock, so two threads may both run it for one key.
  template <class Compute>
  std::shared_ptr<const Value> get(const std::string& key, const Compute& compute) {
    std::unique_lock lock(fork_safe_mutex<Memo>());
    if (const auto found = recent_.find(key); found != recent_.end()) return found->second;
    std::shared_ptr<const Value> value;
    if (const auto found = older_.find(key); found != older_.end()) {
      value = found->second;
    } else {
      lock.unlock();
      value = std::make_shared<const Value>(compute());
      lock.lock();
    }
    if (recent_.size() >= capacity_) older_ = std::exchange(recent_, {});
    recent_.emplace(key, value);
    return value;
  }

 private:
  std::size_t capacity_;
  std::unordered_map<std::string, std::shared_ptr<const Value>> recent_, older_;
};

}  // namespace epochcast::core
