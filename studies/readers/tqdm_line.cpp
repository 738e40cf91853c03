#include "studies/readers/tqdm_line.hpp"

#include <algorithm>

#include "core/input/text.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

constexpr std::size_t kLongestBarLine = 2000;

/// From "03:50" or "1:03:50".
std::optional<double> bar_clock_seconds(std::string_view clock) {
  const std::vector<std::string_view> parts = split(clock, ':');
  if (parts.size() != 2 && parts.size() != 3) return std::nullopt;
  double seconds = 0;
  for (const std::string_view part : parts) {
    const std::optional<Count> number = parse_count(part, 0);
    if (!number) return std::nullopt;
    seconds = 60 * seconds + *number;
  }
  return seconds;
}

struct BarRate {
  std::string_view unit;
  double seconds_each;  ///< 0 if the bar has no rate yet.
};

/// From "13.40it/s", "1.52s/it" or "?it/s".
std::optional<BarRate> bar_rate(std::string_view rate) {
  const std::size_t end = std::min(rate.find_first_not_of("0123456789.?"), rate.size());
  const std::optional<double> number = parse_positive(rate.substr(0, end));
  const std::string_view unit = rate.substr(end);
  if (unit.ends_with("/s")) return BarRate{trim(unit.substr(0, unit.size() - 2)), number ? 1 / *number : 0};
  if (unit.starts_with("s/")) return BarRate{trim(unit.substr(2)), number.value_or(0)};
  return std::nullopt;
}

/// From "Epoch 3:  40%|████      | 1250/3125", or without a total "Epoch 3: 1250it" and "Epoch 3: |   | 1250/?".
bool read_bar_count(std::string_view before, TqdmLine& bar) {
  const std::size_t start = before.find_last_of(" |") + 1;
  const std::string_view count = before.substr(start);
  const std::size_t end = std::min(count.find_first_not_of(kDigits), count.size());
  const std::optional<Count> done = parse_count(count.substr(0, end), 0);
  const std::string_view rest = count.substr(end);
  if (rest.starts_with('/')) bar.total = parse_count(rest.substr(1)).value_or(0);
  if (!done || (bar.total == 0 && rest != "/?" && rest != bar.unit)) return false;
  bar.done = *done;

  std::string_view label = before.substr(0, std::min(start, before.find('|')));
  if (const std::size_t percent = before.rfind('%', start); percent != std::string_view::npos) {
    label = before.substr(0, before.substr(0, percent).find_last_not_of(kDigits) + 1);
  }
  // torchrun puts "[rank0]:" before it.
  if (label.starts_with('[') && mentions(label, "]:")) label.remove_prefix(label.find("]:") + 2);
  bar.label = trim(label.substr(0, label.find_last_not_of(": ") + 1));
  return true;
}

}  // namespace

std::optional<TqdmLine> parse_tqdm_line(std::string_view line) {
  line = line.substr(0, kLongestBarLine);
  for (std::size_t open = line.find(" ["); open != std::string_view::npos; open = line.find(" [", open + 1)) {
    const std::size_t close = line.find_first_of("[]", open + 2);
    if (close == std::string_view::npos) break;
    const std::string_view inside = line.substr(open + 2, close - open - 2);
    const std::vector<std::string_view> fields = split(inside, ',');
    const std::optional<double> seconds = bar_clock_seconds(fields[0].substr(0, fields[0].find('<')));
    const std::optional<BarRate> rate = fields.size() > 1 ? bar_rate(trim(fields[1])) : std::nullopt;
    if (!seconds || !rate) continue;
    TqdmLine bar{.seconds = *seconds, .unit = rate->unit, .shows_loss = mentions(inside, "loss")};
    if (!read_bar_count(line.substr(0, open), bar)) continue;
    const double by_rate = bar.done * rate->seconds_each;
    if (by_rate >= bar.seconds && by_rate < bar.seconds + 1) bar.seconds = by_rate;
    return bar;
  }
  return std::nullopt;
}

}  // namespace epochcast::studies
