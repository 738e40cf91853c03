#include "studies/explore/explanation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <vector>

#include "core/quantity.hpp"

namespace epochcast::studies {
namespace {

/// Less than this share of a time is no effect worth the name.
constexpr double kNoticeable = 0.005;
/// It only regroups the breakdown by phase.
constexpr std::string_view kProgramByActivity = "time";

/// One of a result's breakdowns.
struct Whole {
  std::string name;
  Json times, limits;
  double total = 0;

  Whole(const Json& result, const std::string& whole)
      : name(whole),
        times(result["breakdown"].value(whole, Json::object())),
        limits(result.value("limits", Json::object()).value(whole, Json::object())) {
    for (const Json& time : times) total += time.get<double>();
  }

  [[nodiscard]] double time(const std::string& key) const { return times.value(key, 0.0); }

  static std::string words(std::string key) {
    key.resize(key.size() - 2);
    std::replace(key.begin(), key.end(), '_', ' ');
    return key;
  }

  /// "compute (85%, device arithmetic)"
  [[nodiscard]] std::string share(const std::string& key) const {
    const std::string limit = limits.value(key.substr(0, key.size() - 2), "");
    return fmt::format("{} ({:.0f}%{}{})", words(key), 100 * time(key) / total, limit.empty() ? "" : ", ", limit);
  }

  /// The key with the most of `measure`.
  template <class Measure>
  [[nodiscard]] std::string largest(const Measure& measure) const {
    std::string best;
    for (const auto& part : times.items()) {
      if (best.empty() || measure(part.key()) > measure(best)) best = part.key();
    }
    return best;
  }
};

}  // namespace

std::string_view whole_time_field(const Json& result) {
  return result.contains("time_to_train_s") ? "time_to_train_s" : "time_s";
}

std::string explain_limit(const Json& result) {
  std::vector<std::string> sentences;
  for (const auto& entry : result["breakdown"].items()) {
    const Whole whole(result, entry.key());
    if (whole.total <= 0 || whole.name == kProgramByActivity) continue;
    const std::string largest = whole.largest([&](const std::string& key) { return whole.time(key); });
    if (largest == "training_s") continue;  // The step has told it.
    std::string sentence = fmt::format("The {} is limited by {}", whole.name, whole.share(largest));
    if (largest != "communication_s" && whole.time("communication_s") > 0)
      sentence += ", and also waits for " + whole.share("communication_s");
    sentences.push_back(sentence + '.');
  }
  return fmt::format("{}", fmt::join(sentences, " "));
}

std::string explain_change(const Json& before, const Json& after) {
  std::vector<std::string> moves;
  for (const auto& entry : after["breakdown"].items()) {
    const Whole was(before, entry.key());
    const Whole now(after, entry.key());
    const auto shift = [&](const std::string& key) {
      return key == "training_s" ? 0 : std::abs(now.time(key) - was.time(key));
    };
    const std::string key = now.largest(shift);
    if (key.empty() || now.name == kProgramByActivity || shift(key) <= kNoticeable * was.total) continue;
    moves.push_back(fmt::format("{} in the {} goes from {} to {}", Whole::words(key), now.name,
                                to_text(Seconds(was.time(key))), to_text(Seconds(now.time(key)))));
  }
  for (const std::string_view key : {"global_batch", "epochs"}) {
    const double was = before.value(key, 0.0);
    const double now = after.value(key, 0.0);
    if (std::abs(now - was) <= kNoticeable * was || was * now == 0) continue;
    moves.push_back(key == "epochs" ? fmt::format("epochs go from {:.1f} to {:.1f}", was, now)
                                    : fmt::format("the global batch goes from {} to {}", was, now));
  }
  const std::string_view field = whole_time_field(after);
  const double ratio = after.value(field, 0.0) / before.value(field, 0.0);
  std::string text = fmt::format("{}", fmt::join(moves, "; "));
  if (moves.empty())
    text = std::abs(ratio - 1) < 1e-9 ? "no effect" : fmt::format("little effect ({:+.2f}%)", 100 * (ratio - 1));
  text.front() = static_cast<char>(std::toupper(text.front()));
  return fmt::format("{}. {}", text, explain_limit(after));
}

}  // namespace epochcast::studies
