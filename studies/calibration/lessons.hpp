#pragma once

#include "studies/calibration/fit_report.hpp"

namespace epochcast::studies {

/// Says in plain words what a fit has learnt (`learnt`) and what it follows without explaining (`unexplained`), and for
/// runs how wide the intervals are beyond them (`trust`). Needs the account's `expected`.
Json report_lessons(const FitAccount& account);

}  // namespace epochcast::studies
