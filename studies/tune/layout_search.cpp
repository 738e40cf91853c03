#include "studies/tune/layout_search.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "studies/predict/predict.hpp"
#include "studies/tune/layout_estimates.hpp"

namespace epochcast::studies {
namespace {

/// The layouts that agree with `layout` in all that `depth` looks at.
struct Branch {
  Layout layout;
  BoundDepth depth;
  Seconds bound;
};

struct TimedLayout {
  Layout layout;
  Seconds step;
  Bytes memory;
  std::string keys;

  [[nodiscard]] auto order() const {
    const Parallelism& parallel = layout.parallel;
    return std::tie(step, parallel.recompute, parallel.sharding, parallel.shard_group, memory, keys);
  }
};

using Degrees = std::array<Count, 4>;

Degrees degrees_of(const Layout& layout) {
  const Parallelism& parallel = layout.parallel;
  return {parallel.tensor, parallel.context, parallel.pipeline, parallel.expert};
}

/// What came of working on a branch.
struct Growth {
  std::vector<Branch> branches;
  std::size_t too_large = 0, fit = 0;
  std::optional<TimedLayout> timed;
  std::string error;
};

/// Lends each thread estimates of its own, which keep what they remember from one wave to the next.
class EstimatesPool {
 public:
  EstimatesPool(const Scenario& job, const Calibration& calibration, std::uint64_t seed)
      : job_(job), calibration_(calibration), seed_(seed) {}

  void with_one(const std::function<void(LayoutEstimates&)>& work) {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) idle_.push_back(&all_.emplace_back(job_, calibration_, seed_));
    LayoutEstimates* const lent = idle_.back();
    idle_.pop_back();
    lock.unlock();
    work(*lent);
    lock.lock();
    idle_.push_back(lent);
  }

 private:
  const Scenario& job_;
  const Calibration& calibration_;
  std::uint64_t seed_;
  std::mutex mutex_;
  std::deque<LayoutEstimates> all_;
  std::vector<LayoutEstimates*> idle_;
};

class LayoutSearch {
 public:
  LayoutSearch(const LayoutSpace& space, const Calibration& calibration, const TuneOptions& options)
      : space_(space),
        calibration_(calibration),
        options_(options),
        estimates_(space.job(), calibration, options.simulation.seed) {}

  FastestLayouts run() && {
    // Where so many fail before any runs, the fault is the scenario's.
    constexpr std::size_t kMostFailingAtFirst = 256;
    bound_divisions();
    for (std::size_t done = 0; !open_.empty() && (!best_.empty() || found_.cannot_run < kMostFailingAtFirst);) {
      const std::vector<Branch> wave = next_wave();
      std::vector<Growth> growth(wave.size());
      const auto work = [&](std::size_t i) {
        estimates_.with_one([&](LayoutEstimates& estimates) { growth[i] = grow(wave[i], estimates); });
      };
      parallel_for(wave.size(), work, options_.threads);
      for (Growth& each : growth) take(std::move(each));
      if (options_.prune && best_.size() == options_.top)
        open_.erase(open_.upper_bound(best_.back().step), open_.end());
      done += wave.size();
      if (options_.progress) options_.progress("tuning", done, done + open_.size());
    }
    for (const TimedLayout& each : best_) found_.layouts.push_back(each.layout);
    return std::move(found_);
  }

 private:
  void bound_divisions() {
    const std::vector<Layout> divisions = space_.divisions();
    std::vector<std::optional<Branch>> branches(divisions.size());
    std::vector<std::size_t> sizes(divisions.size());
    const auto bound = [&](std::size_t i) {
      const std::vector<Layout> shardings = space_.shardings_of(divisions[i]);
      sizes[i] = space_.schedules_of(divisions[i]).size() * shardings.size();
      estimates_.with_one([&](LayoutEstimates& estimates) {
        if (options_.prune && !estimates.may_fit(shardings)) return;
        branches[i] = branch_of(divisions[i], BoundDepth::kDivision, Seconds(), estimates);
      });
    };
    parallel_for(divisions.size(), bound, options_.threads, options_.progress, "bounding");
    for (std::size_t i = 0; i < divisions.size(); ++i) {
      found_.considered += sizes[i];
      if (const std::optional<Branch>& branch = branches[i]) {
        open_.emplace(branch->bound, *branch);
      } else {
        found_.too_large += sizes[i];
      }
    }
  }

  /// It does not depend on the threads, and so neither does any count. It is small, since a simulation may rule out the
  /// rest of its wave.
  std::vector<Branch> next_wave() {
    constexpr std::size_t kEffortOfWave = 256;
    constexpr std::array<std::size_t, 4> kEffortByDepth{2, 2, 4, 48};
    std::vector<Branch> wave;
    for (std::size_t effort = 0; !open_.empty() && effort < kEffortOfWave;) {
      const Branch branch = open_.extract(open_.begin()).mapped();
      const auto rival = rival_of(branch.layout);
      if (options_.prune && rival != best_.end() && rival->step < branch.bound) continue;
      wave.push_back(branch);
      effort += options_.prune ? kEffortByDepth[static_cast<std::size_t>(wave.back().depth)] : 1;
    }
    // The long tasks go first, so that the threads end together.
    std::ranges::stable_sort(wave, std::greater(), &Branch::depth);
    return wave;
  }

  /// The one among the best that a layout must beat to be listed beside the others, if any.
  std::vector<TimedLayout>::iterator rival_of(const Layout& layout) {
    const auto alike = [&](const TimedLayout& each) { return degrees_of(each.layout) == degrees_of(layout); };
    return options_.distinct ? std::ranges::find_if(best_, alike) : best_.end();
  }

  /// `inherited` is the bound of the branch that it is a part of.
  [[nodiscard]] Branch branch_of(const Layout& layout, BoundDepth depth, Seconds inherited,
                                 LayoutEstimates& estimates) const {
    try {
      if (options_.prune) return {layout, depth, std::max(inherited, estimates.least_step(layout, depth))};
    } catch (const InputError&) {
      return {layout, depth, inherited};  // If it cannot run, its simulation says why.
    }
    return {layout, depth, inherited};
  }

  [[nodiscard]] Growth grow(const Branch& branch, LayoutEstimates& estimates) const {
    Growth growth;
    const auto add = [&](const Layout& layout, BoundDepth depth) {
      growth.branches.push_back(branch_of(layout, depth, branch.bound, estimates));
    };
    switch (branch.depth) {
      case BoundDepth::kDivision:
        for (const Layout& layout : space_.schedules_of(branch.layout)) add(layout, BoundDepth::kSchedule);
        break;
      case BoundDepth::kSchedule:
        for (const Layout& layout : space_.shardings_of(branch.layout)) {
          const bool fits = estimates.fits(layout);
          ++(fits ? growth.fit : growth.too_large);
          if (fits) add(layout, BoundDepth::kSharding);
        }
        break;
      case BoundDepth::kSharding:
        add(branch.layout, BoundDepth::kGraph);
        break;
      case BoundDepth::kGraph:
        return simulate_layout(branch.layout);
    }
    return growth;
  }

  [[nodiscard]] Growth simulate_layout(const Layout& layout) const {
    const PredictOptions step_alone{{.seed = options_.simulation.seed, .step_only = true}, false, false};
    try {
      const Answer answer = predict(space_.scenario_of(layout), calibration_, step_alone);
      return {.timed = TimedLayout{layout, Seconds(answer.fields.at("step_s").value()),
                                   Bytes(answer.fields.at("memory_bytes").value()), space_.keys_of(layout).dump()}};
    } catch (const InputError& error) {
      return {.error = error.what()};
    }
  }

  void take(Growth growth) {
    for (const Branch& branch : growth.branches) open_.emplace(branch.bound, branch);
    found_.too_large += growth.too_large;
    found_.fit += growth.fit;
    if (!growth.error.empty() && found_.cannot_run++ == 0) found_.first_error = growth.error;
    if (!growth.timed) return;
    ++found_.simulated;
    if (const auto rival = rival_of(growth.timed->layout); rival != best_.end()) {
      if (rival->order() < growth.timed->order()) return;
      best_.erase(rival);
    }
    const auto place = std::ranges::upper_bound(best_, growth.timed->order(), {}, &TimedLayout::order);
    best_.insert(place, *std::move(growth.timed));
    if (best_.size() > options_.top) best_.pop_back();
  }

  const LayoutSpace& space_;
  const Calibration& calibration_;
  const TuneOptions& options_;
  EstimatesPool estimates_;
  std::multimap<Seconds, Branch> open_;  ///< By bound.
  std::vector<TimedLayout> best_;
  FastestLayouts found_;
};

}  // namespace

FastestLayouts fastest_layouts(const LayoutSpace& space, const Calibration& calibration, const TuneOptions& options) {
  return LayoutSearch(space, calibration, options).run();
}

}  // namespace epochcast::studies
