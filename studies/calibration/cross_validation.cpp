#include "studies/calibration/cross_validation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "core/input/text.hpp"
#include "studies/calibration/calibrate.hpp"
#include "studies/calibration/domain_fit.hpp"

namespace epochcast::studies {
namespace {

/// No prior may depend on a row left out. So a domain that has seen any of these rows goes back to the stage of the
/// shipped fit that came before them, if it grew from that, and otherwise to its priors.
Calibration before_rows(const Calibration& with_own, const CaseSet& set) {
  Calibration calibration = with_own.shared();
  const std::string_view domain = set.kind->domain;
  const Posterior& present = calibration.posterior(domain);
  if (count_fitted(present, set.cases) == 0) return calibration;
  const Calibration stage = Calibration::shipped_first_stage();
  const Posterior& earlier = stage.posterior(domain);
  const bool usable =
      count_fitted(earlier, set.cases) == 0 && std::ranges::includes(present.measurements, earlier.measurements);
  return usable ? calibration.with_domain_of(stage, domain) : calibration.with(domain, {});
}

/// Whether `calibrate` would take the rows for the user's own. Otherwise they are pooled, as the shipped ones were.
bool are_own_rows(const Calibration& calibration, std::span<const CaseSet> sets) {
  const Calibration shared = calibration.shared();
  return !pools_rows(calibration, sets) && std::ranges::all_of(sets, [&](const CaseSet& set) {
    return count_fitted(shared.posterior(set.kind->domain), set.cases) == 0;
  });
}

/// Fits some of a table's rows as the user's own, with any others that the calibration holds.
class OwnRefit {
 public:
  OwnRefit(const Calibration& calibration, std::span<const CaseSet> sets) : calibration_(calibration) {
    std::set<std::uint32_t> of_table;
    Notes unused;
    const std::vector<StoredRow> stored = store_rows(sets, calibration, unused);
    for (const CaseSet& set : sets) {
      for (const Case& each : set.cases) {
        of_table.insert(fingerprint(each));
        rows_.emplace(&each, stored[rows_.size()]);
      }
    }
    others_ = own_rows(calibration);
    std::erase_if(others_, [&](const StoredRow& each) {
      return of_table.contains(fingerprint(kind_of(each.row).parse(each.row)));
    });
  }

  [[nodiscard]] Calibration to(std::span<const Case* const> known) const {
    std::vector<StoredRow> rows = others_;
    for (const Case* each : known) rows.push_back(rows_.at(each));
    Notes unused;
    drop_repeats(rows, unused);
    return rows.empty() ? calibration_.shared() : fit_own_rows(rows, calibration_);
  }

 private:
  const Calibration& calibration_;
  std::map<const Case*, StoredRow> rows_;
  std::vector<StoredRow> others_;
};

[[noreturn]] void refuse_column(const Input& column, std::span<const CaseSet> sets, std::size_t values) {
  if (values == 1) column.fail(fmt::format("every row has the same {}, so none would be left to fit", column.text()));
  std::set<std::string> names;
  for (const CaseSet& set : sets) {
    for (const auto& member : set.cases.front().row.members()) names.insert(member.first);
    for (const auto& trait : set.cases.front().traits) names.insert(trait.first);
  }
  const std::vector<std::string_view> known(names.begin(), names.end());
  column.fail(
      fmt::format("no measured row has the column {}; {}", quoted(column.text()), suggest(column.text(), known)));
}

}  // namespace

std::optional<std::string> value_in_column(const Case& each, const std::string& column) {
  if (const std::optional<Input> cell = each.row.find(column)) {
    return cell->is_object() || cell->is_list() ? cell->json().dump() : lower_case(cell->text());
  }
  const auto trait = each.traits.find(column);
  return trait == each.traits.end() ? std::nullopt : std::optional(trait->second);
}

Scores score_cases(const TableKind& kind, std::span<const Case* const> cases, const Calibration& calibration,
                   const std::string& scheme, std::span<const Case* const> known) {
  const std::vector<Answer> answers = answer_cases(cases, calibration, true);
  Scores scores;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Json intervals = answers[i].result.value("intervals", Json::object());
    for (const Measured& measured : cases[i]->measured) {
      const bool guessed = kind.baseline != nullptr && !known.empty();
      scores.push_back({cases[i], &measured, scheme, answers[i].fields.at(measured.field).value(),
                        guessed ? kind.baseline(*cases[i], known, measured.field) : 0,
                        intervals.value(measured.field, Json())});
    }
  }
  return scores;
}

Scores cross_validate(const CaseSet& set, const Calibration& calibration, Notes& notes, const Progress& progress) {
  const std::optional<OwnRefit> own =
      are_own_rows(calibration, {&set, 1}) ? std::optional(OwnRefit(calibration, {&set, 1})) : std::nullopt;
  const Calibration start = own ? calibration : before_rows(calibration, set);
  const std::vector<Fold> folds = set.kind->folds(set.cases);
  if (folds.empty()) notes.warn(fmt::format("the {} rows are too few or too alike to leave any out", set.kind->name));
  std::vector<Scores> by_fold(folds.size());
  const auto refit = [&](std::size_t f) {
    std::vector<const Case*> known = pointers_to(set.cases);
    for (const std::size_t i : folds[f].left_out) known[i] = nullptr;
    std::erase(known, nullptr);
    std::vector<const Case*> scored;
    for (const std::size_t i : folds[f].scored) scored.push_back(&set.cases[i]);
    // The search starts cold too: one that began at the full fit could settle in an optimum that the row had chosen.
    const Calibration fitted = own ? own->to(known) : fit_domain(start, *set.kind, known).calibration;
    by_fold[f] = score_cases(*set.kind, scored, fitted, folds[f].scheme, known);
  };
  parallel_for(folds.size(), refit, 0, progress, fmt::format("cross-validating {}", set.kind->name));
  Scores scores;
  for (const Scores& some : by_fold) scores.insert(scores.end(), some.begin(), some.end());
  return scores;
}

std::vector<Scores> cross_validate_by(const Input& column, std::span<const CaseSet> sets,
                                      const Calibration& calibration, const Progress& progress) {
  const std::string name = column.text();
  std::map<const Case*, std::string> value_of_case;
  std::set<std::string> distinct;
  const std::optional<OwnRefit> own =
      are_own_rows(calibration, sets) ? std::optional(OwnRefit(calibration, sets)) : std::nullopt;
  Calibration start = calibration;
  for (const CaseSet& set : sets) {
    if (!own) start = before_rows(start, set);
    for (const Case& each : set.cases) {
      if (const auto value = value_in_column(each, name)) distinct.insert(value_of_case[&each] = *value);
    }
  }
  if (distinct.size() < 2) refuse_column(column, sets, distinct.size());

  const std::vector<std::string> values(distinct.begin(), distinct.end());
  const std::string scheme = name + " left out";
  std::vector<std::vector<Scores>> by_value(values.size());
  const auto refit = [&](std::size_t v) {
    std::vector<std::vector<const Case*>> known(sets.size());
    std::vector<std::vector<const Case*>> left_out(sets.size());
    std::vector<const Case*> all_known;
    for (std::size_t s = 0; s < sets.size(); ++s) {
      for (const Case& each : sets[s].cases) {
        const auto value = value_of_case.find(&each);
        (value != value_of_case.end() && value->second == values[v] ? left_out : known)[s].push_back(&each);
      }
      all_known.insert(all_known.end(), known[s].begin(), known[s].end());
    }
    Calibration fitted = own ? own->to(all_known) : start;
    for (std::size_t s = 0; s < sets.size(); ++s) {
      // No later set builds on the last one.
      const bool needed = !left_out[s].empty() || s + 1 < sets.size();
      if (!own && needed && !known[s].empty()) fitted = fit_domain(fitted, *sets[s].kind, known[s]).calibration;
      by_value[v].push_back(score_cases(*sets[s].kind, left_out[s], fitted, scheme, known[s]));
    }
  };
  parallel_for(values.size(), refit, 0, progress, fmt::format("leaving out each {}", name));
  std::vector<Scores> scores(sets.size());
  for (const std::vector<Scores>& of_value : by_value) {
    for (std::size_t s = 0; s < sets.size(); ++s)
      scores[s].insert(scores[s].end(), of_value[s].begin(), of_value[s].end());
  }
  return scores;
}

}  // namespace epochcast::studies
