#include "studies/readers/kineto_traffic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "studies/formats/stated_collectives_format.hpp"

namespace epochcast::studies {
namespace {

std::string_view traced_kind_name(const TracedCollective& collective) {
  return TraceNode::kKindNames.at(static_cast<std::size_t>(collective.kind));
}

/// Calls `visit` with the place of each pass among the step's passes, and each of its collectives.
template <class Visit>
void for_each_collective(const TracedStep& step, Visit visit) {
  std::size_t place = 0;
  const auto visit_pass = [&](const TracedPass& pass) {
    for (const CollectiveInPass& each : pass.collectives) visit(place, *each.collective);
    ++place;
  };
  for (const TracedLayer& layer : step.layers) {
    visit_pass(layer.forward);
    visit_pass(layer.backward);
  }
  visit_pass(step.update);
}

void put_group(Json& object, const std::string& prefix, const TracedCollective& collective) {
  const StatedGroup group = collective.group.value_or(StatedGroup());
  if (group.ranks > 0) object[prefix + "ranks"] = group.ranks;
  if (group.stride > 1) object[prefix + "stride"] = group.stride;
}

void warn_of_gradients(const StepGradients& gradients, const LogPlace& file) {
  const double booked = std::reduce(gradients.bytes.begin(), gradients.bytes.end());
  const bool agree = std::abs(booked - gradients.accumulated) <= kPaddingShare * booked;
  if (gradients.accumulated == 0 || agree) return;
  const std::string passes = gradients.passes > 1 ? fmt::format(" in a step's {} passes", gradients.passes) : "";
  const std::string shapes = fmt::format("gradients: the shapes give {:.0f} B{}", gradients.accumulated, passes);
  if (gradients.recorded > 0) {
    const TracedCollective& reduction = *gradients.reductions.back().collective;
    const bool may_lack_calls = gradients.fewer_numbers && reduction.carrier == TracedCollective::Carrier::kHost;
    file.warn(fmt::format("{}, but the recorded {} has {:.0f} B, which is used{}", shapes, traced_kind_name(reduction),
                          booked,
                          may_lack_calls ? "; it may be too little, as the profiler misses calls that a hook such as "
                                           "PowerSGD's makes on gloo's threads"
                                         : ""));
  } else {
    file.warn(fmt::format("{}, which are taken to accumulate into the same {:.0f} B", shapes, booked));
  }
}

}  // namespace

std::vector<const TracedStep*> steps_with_usual_traffic(std::span<const TracedStep> steps, const LogPlace& file) {
  using Traffic = std::vector<std::pair<std::size_t, TraceNode::Kind>>;
  std::map<Traffic, std::vector<const TracedStep*>> alike;
  for (const TracedStep& step : steps) {
    Traffic traffic;
    for_each_collective(
        step, [&](std::size_t place, const TracedCollective& each) { traffic.emplace_back(place, each.kind); });
    alike[std::move(traffic)].push_back(&step);
  }
  const auto& [traffic, usual] = *std::ranges::max_element(
      alike, {}, [](const auto& entry) { return std::pair(entry.second.size(), entry.first.size()); });
  const std::size_t count = traffic.size();
  if (std::ranges::any_of(alike, [&](const auto& entry) { return entry.first.size() > count; }))
    file.warn("some steps call more collectives than most do; those are left out, with their time");
  return usual;
}

Json collectives_of_pass(std::span<const TracedPass* const> passes, std::string_view pass_name) {
  Json list = Json::array();
  for (std::size_t place = 0; place < passes.back()->collectives.size(); ++place) {
    std::vector<double> sizes;
    std::vector<double> overlaps;
    for (const TracedPass* pass : passes) {
      sizes.push_back(pass->collectives[place].collective->bytes());
      overlaps.push_back(pass->collectives[place].overlap);
    }
    const TracedCollective& collective = *passes.back()->collectives[place].collective;
    Json& item = list.emplace_back(Json{{"kind", traced_kind_name(collective)},
                                        {"size", fmt::format("{:.0f} B", boost::math::statistics::median(sizes))},
                                        {"pass", pass_name}});
    put_group(item, "", collective);
    if (const double overlap = boost::math::statistics::median(overlaps); overlap >= 1)
      item["overlap"] = fmt::format("{:.0f} us", overlap);
  }
  return list;
}

Json reduction_columns(const StepGradients& gradients) {
  Json columns = Json::object();
  if (!gradients.reductions.empty()) {
    const TracedCollective& reduction = *gradients.reductions.back().collective;
    if (reduction.kind != TraceNode::Kind::kAllreduce) columns["reduction_kind"] = traced_kind_name(reduction);
    put_group(columns, "reduction_", reduction);
  }
  if (gradients.precision != "fp32") columns["reduction_precision"] = gradients.precision;
  return columns;
}

void check_traffic(const KinetoTrace& trace, const TracedStep& step, const LogPlace& file) {
  warn_of_gradients(step.gradients, file);
  std::size_t all = 0;
  std::size_t without_size = 0;
  std::size_t without_group = 0;
  for_each_collective(step, [&](std::size_t /*place*/, const TracedCollective& each) {
    ++all;
    without_size += each.elements ? 0 : 1;
    without_group += each.group ? 0 : 1;
  });
  file.limit(all, kMostStatedCollectives, "collectives in a step");
  if (without_size > 0) {
    file.warn(
        fmt::format("{} of a step's collectives have no recorded size, so only their latency is predicted; "
                    "profile with record_shapes=True, or state their `size` in the workload",
                    without_size));
  }
  if (without_group > 0 && trace.has_subgroups) {
    file.warn(
        fmt::format("{} of a step's collectives name no process group, and are taken to be among all ranks; "
                    "state their `ranks` in the workload",
                    without_group));
  }
  if (all > 0 && step.gradients.reductions.empty() && step.gradients.accumulated > 0) {
    file.warn(
        "gradients: none of the recorded collectives reduces them, so their sizes come from the shapes, and a "
        "prediction all-reduces them among all ranks; `gradient_reduction` in the workload can say otherwise");
  }
}

}  // namespace epochcast::studies
