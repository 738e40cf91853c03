#pragma once

#include <string>
#include <vector>

#include "platforms/network_spec.hpp"

namespace epochcast::platforms {

/// The lengths of a job's logical axes on a torus or mesh. Its nodes count through them, the first fastest.
using Shape = std::vector<Count>;

Count volume(const Shape& shape);
/// "4x6x16"
std::string box_text(const Shape& shape);
/// "4x6x16", or a list of lengths.
Shape parse_shape(const Input& input);

/// The most compact shape of exactly `nodes` that fits the machine. If there is none, a compact one with room to spare.
Shape choose_shape(const NetworkSpec& network, Count nodes);

/// Whether embed() can lay this shape on the machine.
bool shape_fits(const NetworkSpec& network, const Shape& shape);

/// The machine's node for each point of the shape.
///
/// Tofu pairs X with A, Y with B and Z with C, and walks each pair out and back, so that every axis of a job is a ring
/// of neighbours wherever the job lies. A job of one or two axes winds through such a 3D torus.
std::vector<Count> embed(const NetworkSpec& network, const Shape& shape);

}  // namespace epochcast::platforms
