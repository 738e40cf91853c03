#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <random>

#include "tests/support.hpp"

namespace epochcast::tests {

/// Seeded small jobs in which kinds of traffic meet: every topology, fabric and placement, with streamed input, spatial
/// splits, shared batch norm, accumulation and several instances. Rates are such that any part may rule.
class RandomJobs {
 public:
  explicit RandomJobs(unsigned seed) : random_(seed) {}

  std::vector<Input> next(std::size_t count) {
    std::vector<Input> jobs;
    while (jobs.size() < count) jobs.push_back(next());
    return jobs;
  }

  Input next() {
    const Count devices = pick({1, 1, 2, 4});
    const Count nodes = 2 + random_() % (16 / devices);
    const bool splits = nodes * devices % 2 == 0 && nodes * devices > 2 && pick({true, false, false});
    const Count group = splits ? (nodes * devices % 4 == 0 && nodes * devices > 4 ? pick({2, 4}) : Json(2)) : Json(1);
    const bool ideal = pick({true, false});
    Json job{{"platform", platform(devices)},
             {"workload", workload()},
             {"stack", ideal ? "ideal" : "generic"},
             {"library", ideal ? Json("ideal") : pick({"nccl", "nccl", "openmpi"})},
             {"precision", "fp32"},
             {"nodes", nodes},
             {"instances", pick({1, 1, 3})},
             {"model_parallel", group},
             {"batchnorm_group", nodes * devices / group % 2 == 0 ? pick({1, 1, 2}) : Json(1)},
             {"local_batch", pick({1, 4})},
             {"grad_accumulation", pick({1, 1, 1, 3})},
             {"epochs", 1},
             {"placement", pick({"block", "block", "cyclic", "random"})},
             {"staging", pick({"none", "none", "ram"})},
             {"sync",
              {{"bucket", pick({"1 MB", "25 MB"})},
               {"algorithm", pick({"default", "default", "ring", "tree", "rabenseifner"})}}}};
    return {std::move(job), "random job"};
  }

 private:
  Json pick(std::initializer_list<Json> choices) { return choices.begin()[random_() % choices.size()]; }

  Json platform(Count devices) {
    const Json topology = pick({"fat-tree", "dragonfly", "dragonfly+", "torus", "tofu"});
    const Json kind = pick({"switch", "direct", "pcie"});
    return {{"name", "random"},
            {"nodes", 96},
            {"node",
             {{"device",
               {{"extends", "v100-sxm2"}, {"peak", {{"fp32", "15.7 TFLOP/s"}}}, {"memory_bandwidth", "900 GB/s"}}},
              {"devices", devices},
              {"nics", pick({1, 2, 4})},
              {"host_bandwidth", "16 GB/s"},
              {"fabric",
               {{"kind", kind},
                {"bandwidth", pick({"16 GB/s", "150 GB/s"})},
                {"latency", "0.5 us"},
                {"nodes", kind == "switch" ? pick({1, 1, 4}) : Json(1)}}}}},
            {"network",
             {{"topology", topology},
              {"link_bandwidth", pick({"1.25 GB/s", "5 GB/s", "25 GB/s"})},
              {"latency", pick({"1 us", "1 us", "30 us"})},
              {"hop_latency", "0.1 us"},
              {"dimensions", topology == "tofu" ? Json{2, 2, 2} : Json{4, 4, 6}},
              {"nodes_per_leaf", pick({2, 3, 4})},
              {"nodes_per_group", 12},
              {"oversubscription", pick({1, 1, 3})},
              {"group_oversubscription", pick({1, 1, 4})},
              {"rails", pick({true, false})},
              {"routing", pick({"adaptive", "adaptive", "minimal"})},
              {"gpu_direct", pick({true, true, false})}}},
            {"storage",
             {{"shared",
               {{"read_bandwidth", pick({"20 GB/s", "500 GB/s"})},
                {"client_bandwidth", pick({"3 GB/s", "40 GB/s"})},
                {"via", pick({"network", "network", "own-link"})}}}}}};
  }

  /// Three convolutions with batch norm, and 2 to 5 MB of weights.
  Json workload() {
    Json layers = Json::array();
    for (const int channels : {64, 128, pick({256, 512}).get<int>()}) {
      layers.push_back({{"op", "conv"}, {"channels", channels}, {"kernel", 3}, {"padding", "same"}});
      layers.push_back({{"op", "batchnorm"}});
    }
    const int edge = pick({32, 96});
    return {{"name", "small"},
            {"train_samples", 10000},
            {"sample_size", pick({"100 kB", "1 MB", "4 MB"})},
            {"input", {16, edge, edge}},
            {"layers", std::move(layers)}};
  }

  std::mt19937 random_;
};

}  // namespace epochcast::tests
