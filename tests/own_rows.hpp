#pragma once

#include <fmt/format.h>

#include <cmath>
#include <string>
#include <vector>

#include "core/input/table.hpp"
#include "studies/calibration/calibrate.hpp"
#include "studies/tables/predict_table.hpp"
#include "tests/jobs.hpp"

namespace epochcast::tests {

/// An invented data sheet: four A100 in a node, on one link of 100 Gbit/s.
inline Json invented_machine(std::string_view changes = "{}") {
  return json_input(R"({"schema": 1, "name": "egret", "nodes": 512,
      "node": {"device": "a100-sxm4-40gb", "devices": 4, "nics": 1, "cores": 64, "memory": "512 GiB",
               "fabric": {"kind": "direct", "bandwidth": "300 GB/s", "latency": "0.5 us"}},
      "network": {"topology": "fat-tree", "transport": "infiniband", "link_bandwidth": "100 Gbit/s", "latency": "1 us",
                  "nodes_per_leaf": 32, "oversubscription": 2},
      "storage": {"shared": {"read_bandwidth": "120 GB/s", "client_bandwidth": "10 GB/s"}}})")
      .merged(json_input(changes))
      .json();
}

/// The rows of a CSV table, each with the cells of `shared` too.
inline std::vector<Input> rows_of(const Json& shared, std::string_view csv) {
  std::vector<Input> rows = parse_csv(csv, "mine.csv");
  for (Input& row : rows) row = Input(shared, row.where()).merged(row);
  return rows;
}

struct OwnCalibration : Calibrated {
  Notes notes;

  OwnCalibration(const Json& shared, std::string_view csv, const Calibration& start = Calibration::shipped())
      : OwnCalibration(rows_of(shared, csv), start) {}
  explicit OwnCalibration(const std::vector<Input>& rows, const Calibration& start = Calibration::shipped()) {
    static_cast<Calibrated&>(*this) = calibrate(rows, start, notes);
  }

  /// The report on the first kind of table.
  [[nodiscard]] const Json& table() const { return report["tables"][0]; }
};

/// The answer to a row of any kind of table.
inline Json answer_to(const Json& row, const Json& changes, const Calibration& calibration) {
  return predict_table(std::vector{Input(row, "question").merged({changes, "question"})}, calibration)[0];
}

/// The upper end of a field's interval over the lower one.
inline double interval_ratio(const Json& result, const char* field) {
  return result["intervals"][field][1].get<double>() / result["intervals"][field][0].get<double>();
}

inline bool holds(const Json& result, const char* field, double value) {
  return result["intervals"][field][0] <= value && value <= result["intervals"][field][1];
}

}  // namespace epochcast::tests
