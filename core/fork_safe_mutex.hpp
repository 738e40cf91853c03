#pragma once

#include <pthread.h>

#include <mutex>

namespace epochcast::core {

/// One mutex for each `Owner`, which fork() waits for. A child would otherwise inherit it from a thread that it does
/// not have, locked for ever. Take no other lock while holding it.
template <class Owner>
std::mutex& fork_safe_mutex() {
  static std::mutex mutex;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return mutex;
}

}  // namespace epochcast::core
