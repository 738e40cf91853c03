#include "platforms/job_shape.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>

#include "core/input/text.hpp"
#include "platforms/platform.hpp"
#include "platforms/topologies/topology.hpp"

namespace epochcast::platforms {
namespace {

bool is_tofu(const NetworkSpec& network) { return network.topology == "tofu"; }

/// The longest logical axes.
Shape room(const NetworkSpec& network) {
  const Shape& d = network.dimensions;
  return is_tofu(network) ? Shape{2 * d[0], 3 * d[1], 2 * d[2]} : d;
}

/// The box of exactly `nodes` within `limits` whose lengths have the least sum. Odd lengths count a little more.
std::optional<Shape> compact_box(const Shape& limits, Count nodes) {
  std::optional<Shape> best;
  Count least = std::numeric_limits<Count>::max();
  Shape box(limits.size());
  const std::function<void(std::size_t, Count, Count)> search = [&](std::size_t axis, Count left, Count sum) {
    if (sum >= least) return;
    if (axis == limits.size()) {
      least = sum;
      best = box;
      return;
    }
    const Count longest = std::min(limits[axis], left);
    for (Count length = axis + 1 == limits.size() ? left : 1; length <= longest; ++length) {
      box[axis] = length;
      if (left % length == 0) search(axis + 1, left / length, sum + length + (length > 1 ? length % 2 : 0));
    }
  };
  search(0, nodes, 0);
  return best;
}

/// A box of the machine, and for each axis of the job the axes of the box that it winds through.
struct Winding {
  Shape box;
  std::vector<std::vector<std::size_t>> axes;
};

std::optional<Winding> wind(const NetworkSpec& network, const Shape& shape) {
  const Shape limits = room(network);
  if (shape.size() > limits.size()) return std::nullopt;
  std::vector<std::size_t> order(limits.size());
  std::iota(order.begin(), order.end(), 0);
  if (shape.size() == 1) {
    const std::optional<Shape> box = compact_box(limits, shape[0]);
    return box ? std::optional(Winding{*box, {order}}) : std::nullopt;
  }
  if (is_tofu(network) && shape.size() == 2) {
    const std::size_t shorter = shape[1] < shape[0] ? 1 : 0;
    for (const std::size_t along_y : {shorter, 1 - shorter}) {
      const std::optional<Shape> plane = compact_box({limits[0], limits[2]}, shape[1 - along_y]);
      if (!plane || shape[along_y] > limits[1]) continue;
      Winding winding{{(*plane)[0], shape[along_y], (*plane)[1]}, {{0, 2}, {0, 2}}};
      winding.axes[along_y] = {1};
      return winding;
    }
    return std::nullopt;
  }
  do {
    Winding winding{Shape(limits.size(), 1), {}};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      winding.box[order[axis]] = shape[axis];
      winding.axes.push_back({order[axis]});
    }
    if (std::equal(limits.begin(), limits.end(), winding.box.begin(), std::greater_equal())) return winding;
  } while (std::next_permutation(order.begin(), order.end()));
  return std::nullopt;
}

/// A ring of `length` nodes over a long axis and a short one, as offsets in node number: out along the first row of the
/// short axis, and back through the others.
std::vector<Count> out_and_back(Count length, Count rows, Count long_stride, Count short_stride) {
  const Count columns = (length + rows - 1) / rows;
  std::vector<Count> ring;
  for (Count column = 0; column < columns; ++column) ring.push_back(column * long_stride);
  Count row = 1;
  for (Count column = columns - 1; column >= 0; --column) {
    const Count left = length - static_cast<Count>(ring.size());
    if (left <= column) continue;
    ring.push_back(column * long_stride + row * short_stride);
    if (rows == 3 && left - 1 > column) {
      row = 3 - row;
      ring.push_back(column * long_stride + row * short_stride);
    }
  }
  return ring;
}

/// For each position along one axis of a box, its offset in node number.
std::vector<Count> box_axis(const NetworkSpec& network, std::size_t axis, Count length) {
  const Shape physical = physical_axes(network);
  const auto stride = [&](std::size_t of) {
    return volume(Shape(physical.begin(), physical.begin() + static_cast<std::ptrdiff_t>(of)));
  };
  if (is_tofu(network)) {
    const bool three_rows = axis == 1 && (length % 3 == 0 || length % 2 == 1 || length > 2 * physical[1]);
    return out_and_back(length, three_rows ? 3 : 2, stride(axis), stride(axis + 3));
  }
  std::vector<Count> line;
  for (Count at = 0, step = stride(axis); at < length; ++at) line.push_back(at * step);
  return line;
}

/// Every sum of one of `inner` and one of `outer`, `inner` fastest. `turning` runs every second row backwards.
std::vector<Count> sweep_rows(std::vector<Count> inner, const std::vector<Count>& outer, bool turning) {
  std::vector<Count> sums;
  sums.reserve(inner.size() * outer.size());
  for (const Count row : outer) {
    for (const Count offset : inner) sums.push_back(row + offset);
    if (turning) std::reverse(inner.begin(), inner.end());
  }
  return sums;
}

}  // namespace

Count volume(const Shape& shape) { return std::accumulate(shape.begin(), shape.end(), Count{1}, std::multiplies()); }

std::string box_text(const Shape& shape) { return fmt::format("{}", fmt::join(shape, "x")); }

Shape parse_shape(const Input& input) {
  constexpr std::size_t kMostAxes = 6;
  std::vector<double> lengths;
  if (input.is_list()) {
    for (const Input& length : input.items()) lengths.push_back(length.number());
  } else if (input.is_text()) {
    const std::string text = lower_case(input.text());
    for (const std::string_view length : split(text, 'x')) lengths.push_back(parse_number(trim(length)).value_or(0));
  } else {
    lengths.push_back(input.number());
  }
  Shape shape;
  for (const double length : lengths) {
    if (length < 1 || length * static_cast<double>(volume(shape)) > kMostNodes) break;
    shape.push_back(static_cast<Count>(length));
  }
  if (shape.empty() || shape.size() > kMostAxes ||
      !std::equal(shape.begin(), shape.end(), lengths.begin(), lengths.end())) {
    input.fail(fmt::format("needs one to six whole lengths, such as \"4x6x16\", of {} nodes at most", kMostNodes));
  }
  return shape;
}

Shape choose_shape(const NetworkSpec& network, Count nodes) {
  const Shape limits = room(network);
  if (const std::optional<Shape> box = compact_box(limits, nodes)) return *box;
  Shape box(limits.size(), 1);
  for (std::size_t axis = 0; volume(box) < nodes; axis = (axis + 1) % box.size()) {
    box[axis] = std::min(box[axis] + 1, limits[axis]);
  }
  return box;
}

bool shape_fits(const NetworkSpec& network, const Shape& shape) { return wind(network, shape).has_value(); }

std::vector<Count> embed(const NetworkSpec& network, const Shape& shape) {
  const std::optional<Winding> winding = wind(network, shape);
  if (!winding) throw InputError(fmt::format("shape: {} does not fit the machine", box_text(shape)));
  std::vector<Count> nodes{0};
  for (const auto& through : winding->axes) {
    std::vector<Count> line{0};
    for (const std::size_t axis : through) line = sweep_rows(line, box_axis(network, axis, winding->box[axis]), true);
    nodes = sweep_rows(nodes, line, false);
  }
  return nodes;
}

}  // namespace epochcast::platforms
