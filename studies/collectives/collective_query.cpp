#include "studies/collectives/collective_query.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/input/catalog.hpp"
#include "core/input/text.hpp"
#include "core/interval.hpp"
#include "models/collectives/library_effects.hpp"

namespace epochcast::studies {
namespace {

void parse_ranks(const Input& input, CollectiveQuery& query) {
  JobLayout& layout = query.layout;
  layout.nodes = input.at("nodes").count();
  if (layout.nodes > query.platform.nodes) {
    input.fail("nodes",
               fmt::format("{} are more than the {} of {}", layout.nodes, query.platform.nodes, query.platform.name));
  }
  if (input.has("ranks")) {
    layout.ranks = input.at("ranks").count(1, kMostRanks);
    if (layout.ranks < layout.nodes)
      input.fail("ranks", fmt::format("{} are too few for {} nodes", layout.ranks, layout.nodes));
  } else if (query.call.op == CollectiveOp::kPingpong) {
    layout.ranks = std::max<Count>(2, layout.nodes);
    query.notes.defaulted("ranks", fmt::format("{}: the first half send to the second", layout.ranks));
  } else {
    layout.ranks = layout.nodes * query.platform.node.devices;
    query.notes.defaulted("ranks", fmt::format("{}: one for each device", layout.ranks));
  }
  layout.ranks_per_node = (layout.ranks + layout.nodes - 1) / layout.nodes;
}

/// A shape counts a torus job's nodes, and a halo's ranks.
void parse_grid(const Input& input, CollectiveQuery& query) {
  const bool halo = query.call.op == CollectiveOp::kHalo;
  const NetworkSpec& network = query.platform.network;
  const bool torus = network.is_grid() && query.layout.placement != "random";
  if (const auto stated = input.find("shape")) {
    const Shape shape = parse_shape(*stated);
    if (halo) query.call.grid = shape;
    if (torus && (!halo || volume(shape) == query.layout.nodes)) query.layout.shape = shape;
    if (!torus && !halo) query.notes.warn("shape: ignored, because this job does not lie in a box of a torus");
  } else if (torus) {
    const Shape shape = choose_shape(network, query.layout.nodes);
    query.notes.defaulted("shape", box_text(shape) + ": the most compact that fits");
    if (halo && volume(shape) == query.layout.ranks) query.call.grid = shape;
  }
  if (halo && query.call.grid.empty()) query.notes.defaulted("shape", "a halo along one line of all ranks");
}

std::string label_in(const Input& input, std::string_view key) {
  const auto label = input.find(key);
  return !label ? "" : label->is_text() ? label->text() : label->json().dump();
}

void parse_setup(const Input& input, CollectiveQuery& query) {
  LibrarySetup& setup = query.setup = {label_in(input, "library_version"), label_in(input, "source")};
  const JobLayout& layout = query.layout;
  if (const auto stated = input.find("devices_per_thread")) {
    setup.devices_per_thread = stated->count(1, layout.ranks_per_node);
  } else if (layout.nodes == 1 && layout.ranks > 1 && catalog_text("library", query.library) &&
             find_library(query.library).enqueue > Seconds()) {
    setup.devices_per_thread = layout.ranks;
    query.notes.defaulted("devices_per_thread",
                          fmt::format("{}: as nccl-tests is usually run on one node; training has 1", layout.ranks));
  }
}

/// How far the user's own timings on the machine stray from their fit. Zero if there are none.
double noise_of_own_rows(const Platform& platform, const Calibration& calibration) {
  const OwnFit* fit = calibration.own_fit("collectives");
  return fit == nullptr ? 0 : fit->facts.find("noise").value_or(Input()).number_or(platform.calibrated_as, 0);
}

}  // namespace

CollectiveQuery parse_collective(const Input& input, Platform platform) {
  CollectiveQuery query{.platform = std::move(platform)};
  query.call.op = parse_op(input.at("op"));
  query.call.algorithm = lower_case(input.text_or("algorithm", "default"));
  if (const auto placement = input.find("placement"))
    query.layout.placement = kPlacementNames[placement->choice(kPlacementNames)];
  query.layout.seed = static_cast<std::uint64_t>(input.count_or("seed", 0, 0));
  parse_ranks(input, query);
  parse_grid(input, query);
  query.library = lower_case(input.text_or("library", usual_library(query.platform)));
  if (!input.has("library")) query.notes.defaulted("library", query.library + ": the usual one on this machine");
  parse_setup(input, query);
  return query;
}

CollectivePlan plan_collective(JobMachine& machine, const Library& library, const CollectiveCall& call,
                               bool exhaustive) {
  const CollectiveChoice& choice = machine.communicator(Site::kDevice, library).choose(call);
  return {lower({.work = work::Collective{call, &library}}, machine, {.exhaustive = exhaustive}), choice.algorithm,
          choice.protocol};
}

Json collective_result(const CollectiveQuery& query, const CollectiveCall& call, const CollectivePlan& planned,
                       const Timeline& timeline, const Calibration& calibration, Notes notes) {
  constexpr double kUnmeasuredSpread = 0.4;
  const double time = timeline.length.value();
  const double algbw = time > 0 ? call.bytes.value() / time : 0;
  Json result{{"platform", query.platform.name}, {"op", name_of(call.op)},      {"bytes", call.bytes.value()},
              {"nodes", query.layout.nodes},     {"ranks", query.layout.ranks}, {"library", query.library},
              {"algorithm", planned.algorithm}};
  if (!planned.protocol.empty()) result["protocol"] = planned.protocol;
  result["time_s"] = time;
  result["algbw_bytes_per_s"] = algbw;
  result["busbw_bytes_per_s"] = algbw * bus_factor(call.op, query.layout.ranks);
  result["bottleneck"] = name_of(main_limit(timeline.breakdown()).limit);
  result["breakdown"] = Json::object();
  for (const Breakdown::Share& share : timeline.breakdown().shares) {
    result["breakdown"][std::string(name_of(static_cast<Limit>(share.cause)))] = share.time.value();
  }
  planned.lowered.warn_of_doubt(timeline, name_of(call.op), notes);

  double variance = 0;
  if (const Library& library = find_library(query.library); time > 0 && !library.ideal) {
    // The fit gives one unexplained spread for all operations. That of all-reduce is a good half of it.
    const double share = call.op == CollectiveOp::kAllreduce ? 0.6 : 1;
    const LibraryEffects effects(library, query.platform, calibration, query.setup);
    const double residual = std::max(share * calibration.residual_sd("collectives", "time_s", kUnmeasuredSpread),
                                     effects.timed_by_user() ? noise_of_own_rows(query.platform, calibration) : 0);
    variance = calibration.variance(log(timeline.length.amount()), "collectives") + residual * residual;
    if (!effects.measured()) {
      notes.warn(fmt::format("{} has not been measured on {}, so its overheads are those of other machines, or priors",
                             query.library, query.platform.name));
    }
  }
  result["intervals"]["time_s"] = ninety_percent_interval(time, variance);
  result["warnings"] = notes.warnings;
  return result;
}

}  // namespace epochcast::studies
