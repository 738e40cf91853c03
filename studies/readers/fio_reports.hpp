#pragma once

#include <functional>
#include <string_view>

#include "studies/readers/log_format.hpp"

namespace epochcast::studies {

/// Calls `take` with each whole JSON report in fio's output, whatever stands around them. Latencies are left out. Of a
/// repeated key the last value counts, except that each of the "global options" becomes the list of its values.
/// A report that is cut short draws a warning, or a refusal if no other is whole.
void for_each_fio_report(std::string_view text, const LogPlace& file, const std::function<void(const Input&)>& take);

}  // namespace epochcast::studies
