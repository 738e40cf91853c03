#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/quantity.hpp"

namespace epochcast::core {

using ResourceId = std::uint32_t;

/// A flow's load on a resource. A weight of w is the load of w equal flows, which is how a folded flow stands for many.
struct Use {
  ResourceId resource;
  std::uint32_t weight = 1;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(resource, weight);
  }
};
using Route = std::vector<Use>;

/// SimGrid, as a job in the worker process sees it: a clock, timers, and flows that share resources.
///
/// Plans run on it, and so do models whose next activity depends on what has happened (asynchronous training).
class World {
 public:
  using Callback = std::function<void()>;

  virtual ~World() = default;
  /// Only before the first timer or transfer. The capacity must be finite.
  virtual ResourceId add_resource(Bandwidth capacity) = 0;
  [[nodiscard]] virtual Seconds now() const = 0;
  /// Timers that are due together fire in the order in which they were set.
  virtual void after(Seconds delay, Callback then) = 0;
  /// A flow without latency, of a whole number of bytes. With no bytes or no route it takes no time.
  virtual void transfer(std::span<const Use> route, Bytes bytes, Callback then) = 0;
  /// Runs until nothing is pending. It may be called again, and the clock then carries on.
  virtual void run() = 0;
};

/// A function that the worker runs in a fresh process: from a packed request to a packed reply (see wire.hpp).
struct Job {
  std::string_view name;
  std::string (*run)(std::string_view request, World& world);
};

}  // namespace epochcast::core
