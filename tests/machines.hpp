#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "models/graph/limit.hpp"
#include "platforms/platform.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {

/// 4,096 nodes of one GPU on a fat tree of 25 GB/s and 1 us, 8 nodes to a leaf, with `changes` merged in.
inline Platform flat_machine(std::string_view changes = "{}") {
  return parse_platform(json_input(R"({"name": "flat", "nodes": 4096, "node": {"device": "v100-sxm2"},
      "network": {"topology": "fat-tree", "link_bandwidth": "200 Gbit/s", "latency": "1 us", "nodes_per_leaf": 8}})")
                            .merged(json_input(changes)));
}

inline std::string_view limit_name(const Timeline& timeline) { return name_of(main_limit(timeline.breakdown()).limit); }

inline Platform catalog_machine(const char* name) { return load_platform(Input(Json(name), "test")); }

}  // namespace epochcast::tests
