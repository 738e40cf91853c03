#pragma once

#include <array>

#include "models/parameters/term.hpp"

/// What the model cannot explain of a user's own measurements. Only a job or a machine of which the user has rows has
/// these terms.
namespace epochcast::models::trend_term {

/// A logarithm whose median is 0.
consteval Term<> logarithm(std::string_view name, std::string_view meaning, Spreads spreads) {
  return Term<>({.name = name,
                 .meaning = meaning,
                 .unit = unit::kSlope,
                 .median = 0,
                 .source = "the simulation",
                 .bounds = {-10, 10},
                 .spreads = spreads});
}

// The step of a job. See models/training/own_job.hpp.

inline constexpr Term<> kTrend =
    logarithm("trend", "The step's growth with every doubling of the nodes, the devices in a node or the local batch",
              {.job = 0.02});
inline constexpr Term<> kNodeBend =
    logarithm("node_bend", "On top of trend, for one doubling of the nodes", {.job = 0.025});
inline constexpr Term<> kDeviceBend =
    logarithm("device_bend", "On top of trend, for one doubling of the devices that share a node", {.job = 0.07});
inline constexpr Term<> kBatchBend =
    logarithm("batch_bend", "On top of trend, for one doubling of the local batch", {.job = 0.04});
inline constexpr Term<> kSecondNode =
    logarithm("second_node",
              "The step's growth once it spans nodes, in units of the time that its gradients take on a node's NICs",
              {.job = 2.25});
inline constexpr Term<> kPerSample = logarithm(
    "per_sample", "The growth with every doubling of the batch of the share of the step that was not expected",
    {.job = 0.2});
inline constexpr Term<> kFarOff =
    logarithm("far_off", "The step's level, in units of how far its runs lie beyond four times off what was expected",
              {.job = 1});
inline constexpr Term<> kSettings = logarithm(
    "settings", "The step's change with another device, precision, split or method than the job's first run had",
    {.job = 0.07});

inline constexpr Term<> kCarried{{
    .name = "carried",
    .meaning = "The share of a job's trend and level that goes to another machine or job",
    .unit = unit::kSlope,
    .median = 0.5,
    .source = "estimate: anything from none to all",
    .bounds = {-1, 2},
    .spreads = {.job = 0.3},
}};

inline constexpr auto kOfRuns = std::to_array<const TermDefinition*>(
    {&kTrend, &kNodeBend, &kDeviceBend, &kBatchBend, &kSecondNode, &kPerSample, &kFarOff, &kSettings, &kCarried});

// The links of a machine. See LibraryEffects.

inline constexpr Term<> kNetworkRate =
    logarithm("network_rate", "What the network's links deliver, over what the model expects", {.machine = 0.15});
inline constexpr Term<> kNetworkBend =
    logarithm("network_bend", "On top of network_rate, for one doubling of the nodes", {.machine = 0.06});
inline constexpr Term<> kFabricRate =
    logarithm("fabric_rate", "What the links in a node deliver, over what the model expects", {.machine = 0.15});

inline constexpr auto kOfCollectives =
    std::to_array<const TermDefinition*>({&kNetworkRate, &kNetworkBend, &kFabricRate});

}  // namespace epochcast::models::trend_term
