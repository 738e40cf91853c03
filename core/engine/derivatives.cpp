#include "core/engine/derivatives.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace epochcast::core {
namespace {

/// The max-min rates of the flows under way, and what each full resource is worth.
class Sharing {
 public:
  struct Flow {
    const Plan::Activity* activity;
    double worth = 0;  ///< The derivative of the reading by its bytes.
    double rate = 0;
  };
  struct Resource {
    double capacity;
    double spare = 0, rising_weight = 0;
    double price = 0;  ///< The derivative of H by its capacity.
  };

  explicit Sharing(const Plan& plan) {
    resources.reserve(plan.resources().size());
    for (const Plan::Resource& resource : plan.resources()) resources.push_back({resource.capacity.value()});
  }

  /// Progressive filling: all rates rise together, and a resource that fills fixes those that cross it.
  /// Of resources that fill together, the first on a route is taken.
  void solve() {
    for (const Flow& flow : flows) {
      for (const ResourceUse use : flow.activity->route) resources[use.resource] = reset(use.resource);
    }
    for (const Flow& flow : flows) {
      for (const auto& [resource, weight] : flow.activity->route) resources[resource].rising_weight += weight;
    }
    levels_.clear();
    for (auto rising = flows.begin(); rising != flows.end();) {
      ResourceId full = 0;
      double rate = std::numeric_limits<double>::infinity();
      for (auto flow = rising; flow != flows.end(); ++flow) {
        for (const ResourceUse use : flow->activity->route) {
          const double level = resources[use.resource].spare / resources[use.resource].rising_weight;
          if (level < rate * (1 - 1e-9)) full = use.resource, rate = level;
        }
      }
      const auto crosses = [&](const Flow& flow) {
        return std::ranges::any_of(flow.activity->route, [&](ResourceUse use) { return use.resource == full; });
      };
      const auto rest = std::partition(rising, flows.end(), crosses);
      levels_.push_back({full, resources[full].rising_weight, static_cast<std::size_t>(rising - flows.begin())});
      for (; rising != rest; ++rising) {
        rising->rate = rate;
        for (const auto& [resource, weight] : rising->activity->route) {
          resources[resource].spare -= weight * rate;
          resources[resource].rising_weight -= weight;
        }
      }
    }
  }

  /// More of a full resource speeds up the flows that it fixed, which then take more of those that filled later.
  void set_prices() {
    for (const Level& level : levels_) resources[level.full].price = 0;
    std::size_t end = flows.size();
    for (auto level = levels_.rbegin(); level != levels_.rend(); end = (level++)->first_flow) {
      double worth = 0;
      for (std::size_t f = level->first_flow; f < end; ++f) {
        worth += flows[f].worth;
        for (const auto& [resource, weight] : flows[f].activity->route) worth -= weight * resources[resource].price;
      }
      resources[level->full].price = worth / level->weight;
    }
  }

  /// H: the rate at which the flows under way bring the reading nearer.
  [[nodiscard]] double progress() const {
    double sum = 0;
    for (const Flow& flow : flows) sum += flow.worth * flow.rate;
    return sum;
  }

  Flow& flow_of(const Plan::Activity& activity) { return *std::ranges::find(flows, &activity, &Flow::activity); }

  std::vector<Flow> flows;  ///< After solve(), in the order in which their rates were fixed.
  std::vector<Resource> resources;

 private:
  struct Level {
    ResourceId full;
    double weight;  ///< Of the flows that it fixed, on it.
    std::size_t first_flow;
  };

  [[nodiscard]] Resource reset(ResourceId id) const { return {resources[id].capacity, resources[id].capacity}; }

  std::vector<Level> levels_;
};

/// Undoes the events of a simulation, the last first.
class BackwardPass {
 public:
  /// With `fixed_shares`, each flow keeps the share of its tightest resource that it had, and so acts as a delay.
  BackwardPass(const Timeline& timeline, std::span<const PlanEvent> order, bool fixed_shares)
      : fixed_shares_(fixed_shares),
        timeline_(timeline),
        plan_(*timeline.plan),
        order_(order),
        sharing_(plan_),
        finish_worth_(timeline.spans.size()),
        finish_place_(timeline.spans.size()),
        time_full_(plan_.resources().size()) {
    for (std::size_t place = 0; place < order.size(); ++place) {
      if (!order[place].finished) continue;
      finish_place_[order[place].activity] = place;
      const Plan::Activity& activity = plan_.activities()[order[place].activity];
      if (activity.kind == Plan::Kind::kScaleCapacity) scale(activity.route, activity.amount.value());
    }
  }

  /// After run(): the most by which the reading moves with any one activity's finish.
  [[nodiscard]] double largest_worth() const {
    return std::abs(std::ranges::max(finish_worth_, {}, [](double worth) { return std::abs(worth); }));
  }

  /// Call it once.
  Derivatives run(const Reading& reading) {
    for (const auto& [activity, factor] : reading.terms) finish_worth_[activity] += factor;
    Seconds later;
    for (std::size_t place = order_.size(); place-- > 0;) {
      const PlanEvent& event = order_[place];
      const Plan::Activity& activity = plan_.activities()[event.activity];
      if (fixed_shares_) {
        if (event.finished) undo_as_delay(event.activity);
        continue;
      }
      const Timeline::Span span = timeline_.spans[event.activity];
      const Seconds now = event.finished ? span.finish : std::min(span.finish, span.start + activity.waiting());
      if (!sharing_.flows.empty() && later > now) book_sharing(later - now);
      later = now;
      event.finished ? undo_finish(event.activity) : undo_flow_start(event.activity);
    }
    for (std::size_t r = 0; r < time_full_.size(); ++r) {
      const Traced& capacity = plan_.resources()[r].capacity.amount();
      add_slopes(capacity, -time_full_[r] / capacity.value());
    }
    return std::move(result_);
  }

 private:
  void scale(const Route& resources, double factor) {
    for (const ResourceUse use : resources) sharing_.resources[use.resource].capacity *= factor;
  }

  void undo_finish(ActivityId id) {
    const Plan::Activity& activity = plan_.activities()[id];
    const double worth = finish_worth_[id];
    if (activity.kind == Plan::Kind::kTransfer) {
      const double after = sharing_.progress();
      sharing_.flows.push_back({&activity});
      sharing_.solve();
      Sharing::Flow& flow = sharing_.flow_of(activity);
      flow.worth = (worth + after - sharing_.progress()) / flow.rate;
      return add_slopes(activity.amount, flow.worth);
    }
    if (activity.kind == Plan::Kind::kScaleCapacity) {
      const double after = sharing_.progress();
      for (const ResourceUse use : activity.route) {
        add_slopes(activity.amount, -time_full_[use.resource] / activity.amount.value());
      }
      scale(activity.route, 1 / activity.amount.value());
      sharing_.solve();
      return undo_start(id, worth + after - sharing_.progress());
    }
    if (const Timeline* called = timeline_.calls[id].get(); called != nullptr && worth != 0) {
      const double times = worth * activity.amount.value();
      for (const auto& [account, cause, time] : called->breakdown().shares) book(account, cause, time * times);
      add_slopes(called->length.amount(), times);
    }
    undo_start(id, worth);
  }

  void undo_as_delay(ActivityId id) {
    const Plan::Activity& activity = plan_.activities()[id];
    const double worth = finish_worth_[id];
    if (activity.kind == Plan::Kind::kScaleCapacity) return undo_start(id, worth);
    if (activity.kind != Plan::Kind::kTransfer) return undo_finish(id);
    const Seconds flowing = (timeline_.spans[id].finish - timeline_.spans[id].start - activity.waiting()) * worth;
    const ResourceId tightest = std::ranges::min(activity.route, {}, [&](ResourceUse use) {
                                  return plan_.resources()[use.resource].capacity.value() / use.weight;
                                }).resource;
    time_full_[tightest] += flowing.value();
    book(activity.label.account, plan_.resources()[tightest].cause, flowing);
    add_slopes(activity.amount, flowing.value() / activity.amount.value());
    undo_start(id, worth);
  }

  void undo_flow_start(ActivityId id) {
    const double after = sharing_.progress();
    std::swap(sharing_.flow_of(plan_.activities()[id]), sharing_.flows.back());
    sharing_.flows.pop_back();
    sharing_.solve();
    undo_start(id, after - sharing_.progress());
  }

  /// `worth` is the derivative of the reading by the end of the activity's waits.
  void undo_start(ActivityId id, double worth) {
    constexpr double kRounding = 1e-12;
    if (std::abs(worth) < kRounding) return;
    const Plan::Activity& activity = plan_.activities()[id];
    for (const Wait& wait : activity.waits) {
      book(activity.label.account, wait.cause, wait.time.plain() * worth);
      add_slopes(wait.time.amount(), worth);
    }
    if (activity.after.empty()) return;
    finish_worth_[std::ranges::max(activity.after, {}, [&](ActivityId earlier) { return finish_place_[earlier]; })] +=
        worth;
  }

  /// Each flow pays for what it takes of each full resource.
  void book_sharing(Seconds span) {
    sharing_.set_prices();
    for (const Sharing::Flow& flow : sharing_.flows) {
      for (const auto& [resource, weight] : flow.activity->route) {
        const Seconds time = span * (sharing_.resources[resource].price * weight * flow.rate);
        if (time.value() == 0) continue;
        time_full_[resource] += time.value();
        book(flow.activity->label.account, plan_.resources()[resource].cause, time);
      }
    }
  }

  void book(Account account, Cause cause, Seconds time) {
    for (Breakdown::Share& share : result_.shares) {
      if (share.account != account || share.cause != cause) continue;
      share.time += time;
      return;
    }
    result_.shares.push_back({account, cause, time});
  }

  void add_slopes(const Traced& amount, double factor) {
    if (factor == 0) return;
    for (const auto& [parameter, slope] : amount.slopes()) result_.slopes.push_back({parameter, slope * factor});
  }

  bool fixed_shares_;
  const Timeline& timeline_;
  const Plan& plan_;
  std::span<const PlanEvent> order_;
  Sharing sharing_;
  std::vector<double> finish_worth_;       ///< The derivative of the reading by each finish, through its followers.
  std::vector<std::size_t> finish_place_;  ///< In the order of events.
  std::vector<double> time_full_;  ///< Minus the derivative by each capacity's logarithm, from the present event on.
  Derivatives result_;
};

}  // namespace

Derivatives differentiate(const Timeline& timeline, std::span<const PlanEvent> order, const Reading& reading) {
  // In a long plan whose flows keep meeting, a tiny shift changes who meets whom, and each meeting magnifies it. The
  // exact derivative is then huge, of either sign, and says nothing of any real change.
  constexpr std::size_t kLongPlan = 2000;
  constexpr double kMostMagnified = 4;
  BackwardPass pass(timeline, order, false);
  Derivatives exact = pass.run(reading);
  double factors = 0;
  for (const Reading::Term& term : reading.terms) factors += std::max(0.0, term.factor);
  if (timeline.spans.size() < kLongPlan || pass.largest_worth() <= kMostMagnified * factors) return exact;
  return BackwardPass(timeline, order, true).run(reading);
}

}  // namespace epochcast::core
