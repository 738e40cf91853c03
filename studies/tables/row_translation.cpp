#include "studies/tables/row_translation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "core/input/text.hpp"

namespace epochcast::studies {
namespace {

/// What one column says that ours should hold.
struct ColumnReading {
  std::string column;
  Json value;
  bool stated;          ///< By `--set`.
  double rounding = 0;  ///< Of a measurement: half a unit of its last digit, as a share of it.
};

double rounding_of(const Input& cell) {
  double digits = 0;
  for (const char c : cell.text()) {
    if (c == 'e' || c == 'E') break;
    if (std::isdigit(static_cast<unsigned char>(c)) != 0) digits = 10 * digits + (c - '0');
  }
  return 0.5 / std::max(digits, 1.0);
}

bool readings_agree(const ColumnReading& a, const ColumnReading& b, Synonym::Holds holds) {
  // The mean of a rate is not quite the inverse of the mean time.
  constexpr double kAveragingError = 0.02;
  if (holds != Synonym::Holds::kMeasurement) return a.value == b.value;
  const double ratio = a.value.get<double>() / b.value.get<double>();
  return std::abs(std::log(ratio)) <= a.rounding + b.rounding + kAveragingError;
}

std::string reading_text(const ColumnReading& reading) {
  return reading.value.is_number_float() ? fmt::format("{:.4g}", reading.value.get<double>()) : reading.value.dump();
}

class RowTranslator {
 public:
  RowTranslator(const Input& row, const TableHeader& header, const Input& stated, RowUse use)
      : result_{row}, header_(&header), stated_(&stated), use_(use) {}

  TranslatedRow translate() && {
    for (const ColumnRivals& rivals : header_->translations) settle(rivals);
    for (const auto& [ours, problem] : unreadable_) {
      const bool measured = std::ranges::find(header_->columns->measured, ours) != header_->columns->measured.end();
      const bool dispensable = measured ? has_any(header_->columns->measured) : result_.row.has(ours);
      (dispensable ? result_.doubts : result_.errors).push_back(problem);
    }
    for (const UnknownColumn& column : header_->unknown) {
      if (used_.contains(column.name) || has_problem(column.name)) continue;
      if (column.resembles == nullptr || !would_mislead(column.name, *column.resembles)) {
        result_.unused.push_back(column.name);
      } else {
        refuse(column.name, column.resembles->problem);
      }
    }
    return std::move(result_);
  }

 private:
  /// Gives our column the value of its rivals, or checks them against the value that it has.
  void settle(const ColumnRivals& rivals) {
    const Synonym* synonym = rivals.columns.front().synonym;
    const Synonym::Holds holds = synonym == nullptr ? Synonym::Holds::kText : synonym->holds;
    std::vector<ColumnReading> readings;
    for (const ForeignColumn& column : rivals.columns) read_foreign(column, rivals.ours, holds, readings);
    if (readings.empty()) return;
    // What was stated comes first, then the most exact.
    std::ranges::stable_sort(readings, {},
                             [](const ColumnReading& each) { return std::pair(!each.stated, each.rounding); });
    const std::optional<Input> own = result_.row.find(rivals.ours);
    const bool own_stated = stated_->has(rivals.ours);
    // `--set platform.nodes=64` leaves an object that lacks only the platform to change.
    const bool changes_only = own && own_stated && own->is_object() && !own->has("extends") && !own->has("name");
    if (changes_only) {
      Json changed = own->json();
      changed["extends"] = std::move(readings.front().value);
      readings.front().value = std::move(changed);
    }

    if (!own || changes_only || (readings.front().stated && !own_stated)) {
      if (changes_only || all_agree(readings.front(), readings, rivals.ours, holds)) adopt(rivals.ours, readings);
    } else if (holds == Synonym::Holds::kText) {
      return;  // They are labels.
    } else if (own_stated && !readings.front().stated) {
      remove(readings);
    } else if (const double value = holds_a_number(*own) ? own->number(Sign::kAny) : 0; value > 0) {
      all_agree({rivals.ours, value, own_stated, rounding_of(*own)}, readings, rivals.ours, holds);
    }
  }

  void read_foreign(const ForeignColumn& column, const std::string& ours, Synonym::Holds holds,
                    std::vector<ColumnReading>& readings) {
    const std::optional<Input> cell = result_.row.find(column.name);
    if (!cell) return;
    const bool stated = stated_->has(column.name);
    const bool measurement = holds == Synonym::Holds::kMeasurement;
    if (holds == Synonym::Holds::kText) {
      readings.push_back({column.name, cell->json(), stated});
    } else if (measurement && use_ == RowUse::kQuestions) {
      used_.insert(column.name);
    } else {
      try {
        const std::optional<double> value = column.synonym->convert({*cell, result_.row, column.unit_s});
        if (!value) return;
        readings.push_back(measurement ? ColumnReading{column.name, *value, stated, rounding_of(*cell)}
                                       : ColumnReading{column.name, std::llround(*value), stated});
      } catch (const NotModelled&) {
        used_.insert(column.name);  // The row's parser meets the same obstacle, and skips the row for it.
      } catch (const InputError& error) {
        unreadable_.emplace_back(ours, ColumnProblem{column.name, error.what()});
      }
    }
  }

  /// Readings from the table that `--set` has overridden need not agree.
  bool all_agree(const ColumnReading& chosen, const std::vector<ColumnReading>& readings, std::string_view ours,
                 Synonym::Holds holds) {
    for (const ColumnReading& other : readings) used_.insert(other.column);
    const auto other = std::ranges::find_if(readings, [&](const ColumnReading& each) {
      return each.stated == chosen.stated && !readings_agree(chosen, each, holds);
    });
    if (other == readings.end()) return true;
    refuse(other->column, fmt::format("makes {} {}, but the column `{}` makes it {}; correct or remove one of the two",
                                      ours, reading_text(*other), chosen.column, reading_text(chosen)));
    return false;
  }

  /// The first reading becomes our column. It keeps the place of its cell, for messages and for relative paths.
  void adopt(const std::string& ours, const std::vector<ColumnReading>& readings) {
    const Input cell = result_.row.at(readings.front().column);
    remove(readings, Json{{ours, readings.front().value}}, cell);
  }

  void remove(const std::vector<ColumnReading>& readings, Json changes = Json::object(), const Input& place = {}) {
    for (const ColumnReading& reading : readings) {
      changes[reading.column] = nullptr;
      used_.insert(reading.column);
    }
    result_.row = result_.row.merged(Input(std::move(changes), place.where(), place.directory()));
  }

  void refuse(const std::string& column, std::string_view cause) {
    result_.errors.push_back({column, fmt::format("{}: {}", result_.row.at(column).where(), cause)});
  }

  [[nodiscard]] bool would_mislead(const std::string& column, const LookAlike& look_alike) const {
    if (has_any(look_alike.answered_by) || (look_alike.measurement && use_ == RowUse::kQuestions)) return false;
    return look_alike.matters == nullptr || look_alike.matters(result_.row.at(column));
  }

  [[nodiscard]] bool has_any(const std::vector<std::string_view>& columns) const {
    return std::ranges::any_of(columns, [&](std::string_view column) { return result_.row.has(column); });
  }

  [[nodiscard]] bool has_problem(const std::string& column) const {
    return std::ranges::any_of(result_.errors, [&](const ColumnProblem& each) { return each.column == column; });
  }

  TranslatedRow result_;
  const TableHeader* header_;
  const Input* stated_;
  RowUse use_;
  std::set<std::string> used_;
  std::vector<std::pair<std::string, ColumnProblem>> unreadable_;  ///< Each with our column that it was to fill.
};

}  // namespace

TranslatedRow translate_row(const Input& row, const TableHeader& header, const Input& stated, RowUse use) {
  if (header.columns == nullptr) return {row};
  return RowTranslator(row, header, stated, use).translate();
}

}  // namespace epochcast::studies
