#include "core/engine/plan_job.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "core/engine/wire.hpp"

namespace epochcast::core {
namespace {

/// What SimGrid's second and byte stand for in one plan. Its clock has an absolute precision and its messages hold
/// whole bytes, so each plan is scaled, by powers of two, to last about 1 s and to send at most 2^48 bytes at once.
struct Scale {
  double second, byte;
};

/// Upper bounds, to choose the scale by.
struct Extent {
  double seconds = 0, bytes = 0;

  [[nodiscard]] Scale scale() const {
    const auto power_of_two = [](double x) { return x > 0 ? std::ldexp(1, std::max(std::ilogb(x), -900) + 1) : 1; };
    return {power_of_two(seconds), std::ldexp(power_of_two(bytes), -48)};
  }
};

Extent extent_of(const WirePlan& plan, const std::vector<Extent>& earlier) {
  std::vector<double> busy(plan.capacities.size());
  std::vector<double> finish;
  Extent extent;
  for (const WirePlan::Activity& activity : plan.activities) {
    double start = 0;
    for (const std::uint32_t other : activity.after) start = std::max(start, finish[other]);
    finish.push_back(start + activity.delay);
    if (activity.called >= 0) finish.back() += activity.repeats * earlier[activity.called].seconds;
    for (const Use use : activity.route)
      busy[use.resource] += use.weight * activity.bytes / plan.capacities[use.resource];
    extent.seconds = std::max(extent.seconds, finish.back());
    extent.bytes = std::max({extent.bytes, activity.bytes, activity.replayed ? earlier[activity.called].bytes : 0});
  }
  if (!busy.empty()) extent.seconds += *std::max_element(busy.begin(), busy.end());
  return extent;
}

struct Batch {
  World& world;
  std::vector<WirePlan> plans;
  WireSpans spans;
  std::vector<double> makespans;
};

/// One plan, with links of its own in the world. It can run many times, one after another.
class PlanRun {
 public:
  PlanRun(Batch& batch, std::size_t index, Scale scale)
      : batch_(batch), index_(index), activities_(batch.plans[index].activities), scale_(scale) {
    // A link whose weights share a factor g becomes one of 1/g the capacity, so that its flows need not list it g
    // times.
    const std::vector<double>& capacities = batch.plans[index].capacities;
    std::vector<std::uint32_t> common(capacities.size());
    for (const WirePlan::Activity& activity : activities_) {
      for (const Use use : activity.route) common[use.resource] = std::gcd(common[use.resource], use.weight);
    }
    std::vector<ResourceId> links(capacities.size());
    for (std::size_t r = 0; r < links.size(); ++r) {
      if (common[r] == 0) continue;
      // SimGrid aborts on a capacity that overflows. At this one, any message takes no time.
      constexpr double kAmple = 1e60;
      const double capacity = std::min(capacities[r] / common[r] * scale.second / scale.byte, kAmple);
      links[r] = batch.world.add_resource(Bandwidth(capacity));
    }
    states_.resize(activities_.size());
    for (std::uint32_t id = 0; id < activities_.size(); ++id) {
      const WirePlan::Activity& activity = activities_[id];
      for (const Use use : activity.route)
        states_[id].route.push_back({links[use.resource], use.weight / common[use.resource]});
      for (const std::uint32_t earlier : activity.after) states_[earlier].followers.push_back(id);
      if (activity.replayed) states_[id].replay = std::make_unique<PlanRun>(batch, activity.called, scale);
    }
  }

  void start(World::Callback done) {
    done_ = std::move(done);
    origin_ = batch_.world.now();
    left_ = activities_.size();
    spans_.assign(2 * left_, 0);
    if (left_ == 0) conclude();
    for (std::uint32_t id = 0; id < activities_.size(); ++id) {
      states_[id].waiting = activities_[id].after.size();
      states_[id].replays_left = activities_[id].repeats;
      if (states_[id].waiting == 0) begin(id);
    }
  }

 private:
  struct State {
    Route route;
    std::vector<std::uint32_t> followers;
    std::unique_ptr<PlanRun> replay;
    std::size_t waiting = 0;
    double replays_left = 0;
  };

  [[nodiscard]] double elapsed() const { return (batch_.world.now() - origin_).value() * scale_.second; }

  void begin(std::uint32_t id) {
    const WirePlan::Activity& activity = activities_[id];
    spans_[2 * id] = elapsed();
    const bool remembered = activity.called >= 0 && !activity.replayed;
    const double wait = activity.delay + (remembered ? activity.repeats * batch_.makespans[activity.called] : 0);
    batch_.world.after(Seconds(wait / scale_.second), [this, id] { work(id); });
  }

  void work(std::uint32_t id) {
    State& state = states_[id];
    if (state.replay && state.replays_left-- > 0) {
      state.replay->start([this, id] { work(id); });
    } else if (state.route.empty()) {
      finish(id);
    } else {
      batch_.world.transfer(state.route, Bytes(activities_[id].bytes / scale_.byte), [this, id] { finish(id); });
    }
  }

  void finish(std::uint32_t id) {
    spans_[2 * id + 1] = elapsed();
    for (const std::uint32_t follower : states_[id].followers) {
      if (--states_[follower].waiting == 0) begin(follower);
    }
    if (--left_ == 0) conclude();
  }

  void conclude() {
    batch_.spans[index_] = spans_;
    batch_.makespans[index_] = elapsed();
    batch_.world.after(Seconds(0), std::move(done_));
  }

  Batch& batch_;
  std::size_t index_;
  const std::vector<WirePlan::Activity>& activities_;
  Scale scale_;
  std::vector<State> states_;
  std::vector<double> spans_;
  Seconds origin_;
  std::size_t left_ = 0;
  World::Callback done_;
};

}  // namespace

std::string run_plans(std::string_view request, World& world) {
  Batch batch{world, unpack<std::vector<WirePlan>>(request)};
  batch.spans.resize(batch.plans.size());
  batch.makespans.resize(batch.plans.size());
  std::vector<Extent> extents;
  std::vector<std::unique_ptr<PlanRun>> runs;
  for (const WirePlan& plan : batch.plans) {
    extents.push_back(extent_of(plan, extents));
    runs.push_back(std::make_unique<PlanRun>(batch, runs.size(), extents.back().scale()));
  }
  for (const auto& run : runs) {
    run->start([] {});
    world.run();
  }
  return pack(batch.spans);
}

}  // namespace epochcast::core
