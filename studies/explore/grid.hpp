#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "studies/explore/axis.hpp"
#include "studies/predict/predict.hpp"

namespace epochcast::studies {

/// What stays the same as the nodes change: nothing, the global batch, the local batch, or the size of an instance.
enum class Scaling { kNone, kStrong, kWeak, kThroughput };

/// Every combination of some fields' values on one scenario. The last field changes fastest.
class Grid {
 public:
  struct Point {
    Input scenario;
    Json labels;  ///< The varied fields. A quantity is also there in base units, under a key that ends in its unit.
  };

  Grid(Input base, std::vector<Axis> axes, Scaling scaling, Calibration calibration, PredictOptions options);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const Calibration& calibration() const { return calibration_; }
  [[nodiscard]] const PredictOptions& options() const { return options_; }
  [[nodiscard]] Scaling scaling() const { return scaling_; }
  /// Throws InputError if the point makes no scenario. `labels` is then filled all the same.
  void make_point(std::size_t index, Point& point) const;

  /// The points' predictions, in order. One that cannot run has its labels and an `error`.
  /// The last bit of a figure may depend on which points are asked for together.
  [[nodiscard]] std::vector<Json> rows(std::span<const std::size_t> indices, bool intervals) const;

  /// Tries a few points until one runs, and returns its row, or else the first row. Refuses a mistyped path.
  [[nodiscard]] Json probe() const;

  /// The points of one scaling curve have the same number. Nothing, if neither `nodes` nor `devices` is varied.
  [[nodiscard]] std::optional<std::size_t> curve_of(std::size_t index) const;

  /// Differs if anything differs that the rows depend on.
  [[nodiscard]] std::string fingerprint() const;

 private:
  [[nodiscard]] bool varies(std::string_view path) const;
  /// That of the first point that has one.
  [[nodiscard]] std::optional<Layout> first_layout(bool from_last) const;
  void fill_with_instances(Point& point) const;

  Input base_;
  std::vector<Axis> axes_;
  Scaling scaling_;
  Calibration calibration_;
  PredictOptions options_;
  std::size_t size_ = 1;
  Count instance_nodes_ = 0;    ///< For kThroughput, if the varied nodes are shared among instances of this size.
  Count devices_per_node_ = 0;  ///< If the scenario states `devices`, which then grow with the nodes.
};

}  // namespace epochcast::studies
