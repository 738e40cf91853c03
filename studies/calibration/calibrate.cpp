#include "studies/calibration/calibrate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "studies/calibration/calibration_file.hpp"
#include "studies/calibration/error_summary.hpp"
#include "studies/calibration/fit_report.hpp"
#include "studies/calibration/own_domain_fit.hpp"
#include "studies/tables/device_rows.hpp"
#include "studies/tables/throughput_rows.hpp"

namespace epochcast::studies {
namespace {

/// Runs one fit under a progress bar, and says if it did not settle.
template <class Fit>
DomainFit with_progress(const TableKind& kind, const Progress& progress, Notes& notes, Json& report, const Fit& fit) {
  constexpr std::size_t kUsualEvaluations = 20;
  const std::string task = fmt::format("fitting {}", kind.name);
  std::size_t evaluations = 0;
  DomainFit result = fit([&] {
    ++evaluations;
    if (progress) progress(task, evaluations, std::max(kUsualEvaluations, evaluations + 1));
  });
  if (progress) progress(task, evaluations, evaluations);
  if (!result.converged) notes.warn(fmt::format("the fit to the {} table stopped before it had settled", kind.name));
  report["evaluations"] = evaluations;
  return result;
}

/// A network that was timed on several devices is a run, and so then is the same on one.
void add_runs_on_one_device(std::vector<Input>& rows) {
  const auto series_of = [](const Input& row) {
    std::string series;
    for (const char* column : {"network", "device", "framework"}) series += row.json().value(column, Json()).dump();
    return series;
  };
  std::map<std::string, Input> on_several;
  for (const Input& row : rows) {
    if (is_throughput_of_several(row)) on_several.try_emplace(series_of(row), row);
  }
  for (Input row : std::vector(rows)) {
    const auto sibling =
        is_network_row(row) && !is_throughput_of_several(row) ? on_several.find(series_of(row)) : on_several.end();
    if (sibling == on_several.end()) continue;
    for (const char* column : {"interconnect", "gradient_sync"}) {
      if (!row.has(column) && sibling->second.has(column))
        row = row.with(column, sibling->second.at(column).json(), row.where());
    }
    rows.push_back(run_of_throughput(row.with("devices", 1, row.where())));
  }
}

/// Kinds of one domain make one own fit.
void merge_domains(std::vector<CaseSet>& sets) {
  for (std::size_t s = sets.size(); s-- > 1;) {
    if (sets[s].kind->domain != sets[s - 1].kind->domain) continue;
    std::ranges::move(sets[s].cases, std::back_inserter(sets[s - 1].cases));
    sets.erase(sets.begin() + static_cast<std::ptrdiff_t>(s));
  }
}

/// What an own fit starts from, as a file states it.
Json start_of(const Calibration& calibration) {
  if (has_own_fit(calibration)) return calibration.recipe().at("start").json();
  if (calibration.name() == "shipped") return "shipped";
  return calibration.recipe().has("domains") ? calibration.recipe().json() : calibration_to_json(calibration);
}

std::vector<CaseSet> modelled_cases(std::span<const Input> rows, const Calibration& start,
                                    std::vector<SkippedRow>& skipped) {
  std::vector<CaseSet> sets = measured_cases(rows, skipped);
  for (CaseSet& set : sets) drop_unmodelled(set, start, skipped);
  std::erase_if(sets, [](const CaseSet& set) { return set.cases.empty(); });
  return sets;
}

/// A calibration holds each row with its slopes, and a run has the most.
void refuse_too_many_own_rows(const CaseSet& set) {
  const std::size_t most = set.kind->domain == "runs" ? 5'000 : 100'000;
  if (set.cases.size() <= most) return;
  throw InputError(fmt::format("{} rows of {} are more than the limit of {} on your own; fit fewer, or add --pool",
                               set.cases.size(), set.kind->name, most));
}

std::vector<CaseSet> own_cases(std::span<const StoredRow> rows, std::vector<SkippedRow>& skipped) {
  std::vector<Input> plain = plain_rows(rows);
  add_runs_on_one_device(plain);
  std::vector<CaseSet> sets = measured_cases(plain, skipped);
  merge_domains(sets);
  return sets;
}

Calibration with_own_recipe(const Calibration& fitted, std::span<const StoredRow> rows, const Calibration& start) {
  Json recipe = {{"start", start_of(start)}};
  recipe.update(rows_to_json(rows));
  return fitted.with_recipe({std::move(recipe), ""});
}

/// fit_own_rows(), with a report.
Calibrated calibrate_own(std::span<const StoredRow> rows, const Calibration& start, Notes& notes,
                         const Progress& progress) {
  std::vector<SkippedRow> skipped;
  Calibrated result{start.shared(), {{"tables", Json::array()}}};
  for (const CaseSet& set : own_cases(rows, skipped)) {
    const Calibration before = result.calibration;
    const std::vector<const Case*> cases = pointers_to(set.cases);
    const std::vector<Answer> expected = answer_cases(cases, before, true);
    Json report = {{"table", set.kind->name}, {"rows", cases.size()}};
    const DomainFit fit = with_progress(*set.kind, progress, notes, report, [&](const auto& each_evaluation) {
      return fit_own_domain(before, *set.kind, cases, expected, each_evaluation);
    });
    report.update(report_fit({set, before, fit, expected, rows}, notes));
    result.report["tables"].push_back(std::move(report));
    result.calibration = fit.calibration;
  }
  result.report["skipped"] = report_skipped(skipped, !result.report["tables"].empty(), notes);
  result.calibration = with_own_recipe(result.calibration, rows, start);
  return result;
}

Calibrated pool(std::span<const CaseSet> sets, const Calibration& start, Notes& notes, const Progress& progress) {
  // A larger fit takes too long to repeat whenever its file is opened, and too many rows to tell of each.
  constexpr std::size_t kMostRowsKept = 200;
  std::size_t rows = 0;
  for (const CaseSet& set : sets) rows += set.cases.size();
  const bool few = rows <= kMostRowsKept;
  const bool from_priors = start.domains().empty();
  Calibrated result{start.with_recipe({}), {{"tables", Json::array()}}};
  for (const CaseSet& set : sets) {
    const Calibration before = result.calibration;
    if (const std::size_t again = count_fitted(before.posterior(set.kind->domain), set.cases); again > 0) {
      notes.warn(
          fmt::format("{} of these {} rows are already in the starting calibration, and now count twice; "
                      "--from-scratch starts without them",
                      again, set.kind->name));
    }
    const std::vector<const Case*> cases = pointers_to(set.cases);
    Json report = {{"table", set.kind->name}, {"rows", cases.size()}};
    const DomainFit fit = with_progress(*set.kind, progress, notes, report, [&](const auto& each_evaluation) {
      // Among many rows a wild one has little weight.
      return (few && from_priors ? fit_domain_without_wild_rows : fit_domain)(before, *set.kind, cases,
                                                                              each_evaluation);
    });
    const std::vector<Answer> expected = few ? answer_cases(cases, before, true) : std::vector<Answer>();
    report.update(report_fit({set, before, fit, expected}, notes));
    result.report["tables"].push_back(std::move(report));
    result.calibration = fit.calibration;
  }
  if (few && from_priors) {
    Json recipe = {{"start", "priors"}};
    recipe.update(rows_to_json(store_rows(sets, start, notes)));
    result.calibration = result.calibration.with_recipe({std::move(recipe), ""});
  }
  return result;
}

}  // namespace

bool pools_rows(const Calibration& start, std::span<const CaseSet> sets) {
  return start.name() != "shipped" && !has_own_fit(start) && std::ranges::all_of(sets, [&](const CaseSet& set) {
           return start.posterior(set.kind->domain).estimates.empty();
         });
}

std::vector<StoredRow> own_rows(const Calibration& calibration) {
  return has_own_fit(calibration) ? rows_from_json(calibration.recipe()) : std::vector<StoredRow>();
}

Calibration fit_own_rows(std::span<const StoredRow> rows, const Calibration& start) {
  std::vector<SkippedRow> skipped;
  Calibration fitted = start.shared();
  for (const CaseSet& set : own_cases(rows, skipped)) {
    const std::vector<const Case*> cases = pointers_to(set.cases);
    fitted = fit_own_domain(fitted, *set.kind, cases, answer_cases(cases, fitted, true)).calibration;
  }
  return with_own_recipe(fitted, rows, start);
}

Calibrated calibrate(std::span<const Input> rows, const Calibration& start, Notes& notes, const Progress& progress) {
  std::vector<SkippedRow> skipped;
  const std::vector<CaseSet> sets = modelled_cases(rows, start, skipped);
  std::vector<StoredRow> all = own_rows(start);
  Json skipped_rows = report_skipped(skipped, !sets.empty(), notes);
  Calibrated result;
  if (pools_rows(start, sets)) {
    result = pool(sets, start, notes, progress);
  } else {
    for (const CaseSet& set : sets) {
      refuse_too_many_own_rows(set);
      if (const std::size_t again = count_fitted(start.shared().posterior(set.kind->domain), set.cases); again > 0) {
        notes.warn(
            fmt::format("{} of these rows of {} seem to be already in the starting calibration; they are fitted "
                        "again as your own",
                        again, set.kind->name));
      }
    }
    std::ranges::move(store_rows(sets, start, notes), std::back_inserter(all));
    drop_repeats(all, notes);
    result = calibrate_own(all, start, notes, progress);
  }
  result.report["skipped"] = std::move(skipped_rows);
  return result;
}

Calibrated calibrate_again(const Calibration& calibration, Notes& notes, const Progress& progress) {
  const std::vector<StoredRow> rows = rows_from_json(calibration.recipe());
  return has_own_fit(calibration) ? calibrate_own(rows, calibration, notes, progress)
                                  : calibrate_pooled(plain_rows(rows), Calibration(), notes, progress);
}

Calibrated calibrate_pooled(std::span<const Input> rows, const Calibration& start, Notes& notes,
                            const Progress& progress) {
  std::vector<Input> all = plain_rows(own_rows(start));
  all.insert(all.end(), rows.begin(), rows.end());
  std::vector<SkippedRow> skipped;
  const std::vector<CaseSet> sets = modelled_cases(all, start.shared(), skipped);
  Json skipped_rows = report_skipped(skipped, !sets.empty(), notes);
  Calibrated result = pool(sets, start.shared(), notes, progress);
  result.report["skipped"] = std::move(skipped_rows);
  return result;
}

}  // namespace epochcast::studies
