#pragma once

#include <cstddef>
#include <string_view>

#include "studies/readers/log_format.hpp"

namespace epochcast::studies {

/// One table of a collective benchmark. A count of zero is unknown.
struct CollectiveTest {
  std::string_view op;
  Count nodes = 0, ranks = 0;
  std::string library, library_version;

  /// Its row of the collectives table. `bytes` is one rank's whole buffer.
  [[nodiscard]] Json row(const LogPlace& file, std::size_t line, Count bytes, double time_us) const;
};

/// The operation that a benchmark or file name speaks of ("all_reduce_perf", "All-to-All"), or nothing.
std::string_view collective_op_named(std::string_view name);

/// MPI benchmarks do not log their nodes, and OSU's not their ranks. These come from what is stated, or else from a
/// file name such as `allreduce_n16_ppn4.out`, with a warning.
CollectiveTest mpi_test(std::string_view op, Count logged_ranks, const LogPlace& file);

/// Appends the row for a size as OSU and IMB print it, which for gathers and all-to-all is what one peer gets.
void add_mpi_row(std::vector<Json>& rows, const CollectiveTest& test, const LogPlace& file, std::size_t line,
                 Count size, double time_us);

}  // namespace epochcast::studies
