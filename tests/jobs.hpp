#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "studies/predict/predict.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {

/// Four layers of 6.25 ms forward, 12 ms backward and 50 MB of gradients, on links of 25 GB/s, in the ideal stack.
inline Input textbook_job(std::string_view changes = "{}") {
  return json_input(R"({"stack": "ideal", "nodes": 2, "local_batch": 1, "epochs": 1, "staging": "none",
      "sync": {"algorithm": "ring", "bucket": "50 MB"},
      "platform": {"name": "plain", "nodes": 4096, "node": {"device": "v100-sxm2", "memory": "384 GiB"},
        "network": {"topology": "fat-tree", "link_bandwidth": "25 GB/s", "latency": "0 us", "nodes_per_leaf": 8},
        "storage": {"shared": {"read_bandwidth": "700 GB/s", "client_bandwidth": "10 GB/s"},
                    "local": {"capacity": "1.6 TB", "read_bandwidth": "20 GB/s"}}},
      "workload": {"name": "four", "train_samples": 100000, "eval_samples": 0, "sample_size": "51 MB",
        "optimizer_time": "1 ms",
        "layers": [{"op": "timed", "repeat": 4, "forward": "6.25 ms", "backward": "12 ms", "gradient": "50 MB"}]}})")
      .merged(json_input(changes));
}

inline Json predicted(const Input& job, const Calibration& calibration = Calibration::shipped()) {
  return predict(job, calibration).result;
}

inline double textbook(std::string_view changes, const char* field) { return predicted(textbook_job(changes))[field]; }

inline std::string textbook_refusal(std::string_view changes) {
  return refusal([&] { return predicted(textbook_job(changes)); });
}

}  // namespace epochcast::tests
