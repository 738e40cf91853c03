#include "studies/calibration/error_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/math/statistics/univariate_statistics.hpp>

namespace epochcast::studies {

Json summarise_errors(std::vector<double> errors) {
  namespace statistics = boost::math::statistics;
  const double median = statistics::median(errors);
  return {{"rows", errors.size()},
          {"median", 100 * median},
          {"mean", 100 * statistics::mean(errors)},
          {"max", 100 * *std::max_element(errors.begin(), errors.end())}};
}

Json report_skipped(std::span<const SkippedRow> skipped, bool any_used, Notes& notes) {
  if (!any_used) {
    if (skipped.empty()) throw InputError("the input has no rows");
    const auto& [id, reason] = skipped.front();
    throw InputError("no row can be used; " + (reason.starts_with(id) ? reason : id + ": " + reason));
  }
  if (!skipped.empty()) notes.warn(fmt::format("skipped {} rows, such as: {}", skipped.size(), skipped[0].reason));
  Json rows = Json::array();
  for (const auto& [id, reason] : skipped) rows.push_back({{"id", id}, {"reason", reason}});
  return rows;
}

}  // namespace epochcast::studies
