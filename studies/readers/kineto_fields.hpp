#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "studies/readers/kineto_trace.hpp"

namespace epochcast::studies {

// The values in a profiler's events. None of these throws: a value of another form than expected is missing.

const Json& trace_member(const Json& object, const char* key);
std::string_view trace_text(const Json& value);
/// From 0 to 1e18, as a number or as text.
std::optional<double> trace_number(const Json& value);
std::vector<TraceShape> trace_shapes(const Json& list);

/// The shapes of an event's inputs, under either spelling.
const Json& input_dims(const Json& args);
/// The elements of one of an event's inputs, which is a tensor or a list of them.
std::optional<double> input_elements(const Json& args, std::size_t place);
/// A list of tensors has no recorded type.
std::optional<ElementType> input_type(const Json& args, std::size_t place);

/// Empty unless the host's event stands for a collective or a message.
std::optional<CollectiveRecord> record_of_event(std::string_view name, const Json& args);
/// Empty unless the kernel is a communication library's.
std::optional<CollectiveRecord> record_of_kernel(std::string_view name, const Json& args);

}  // namespace epochcast::studies
