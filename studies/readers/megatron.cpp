// The output of Megatron-LM and its forks: the list of arguments, then a line for each logged interval.

#include <fmt/format.h>

#include "core/input/text.hpp"
#include "studies/readers/log_text.hpp"
#include "studies/readers/trainer_arguments.hpp"
#include "studies/readers/trainer_run.hpp"

namespace epochcast::studies {
namespace {

constexpr std::string_view kMegatronTime = "elapsed time per iteration (";
constexpr std::size_t kMostMegatronArguments = 5000;

/// From "  seq_length .......... 2048", after any prefix.
void note_megatron_argument(const LogLine& line, TrainerArguments& arguments) {
  for (std::size_t at = 1; at < line.words.size() && arguments.size() < kMostMegatronArguments; ++at) {
    if (line.words[at].size() < 3 || line.words[at].find_first_not_of('.') != std::string_view::npos) continue;
    // DeepSpeed lists its own settings in the same way, later, and some have the same names.
    arguments.emplace(line.words[at - 1], line.word(at + 1));
    return;
  }
}

/// Primus prints "current/mean", of which this is the first.
std::optional<double> megatron_step_seconds(const LogLine& line) {
  if (const auto milliseconds = number_after(line.text, "elapsed time per iteration (ms):"))
    return *milliseconds / 1000;
  return number_after(line.text, "elapsed time per iteration (s):");
}

std::vector<Json> read_megatron(std::string_view text, const LogPlace& file) {
  std::vector<TrainerRun> runs;
  TrainerArguments arguments;
  StepMarks marks;
  Count batch = 0;
  const auto end_run = [&] {
    if (marks.stretches().empty()) return;
    if (batch > 0) arguments["global_batch_size"] = std::to_string(batch);
    runs.push_back({.settings = megatron_settings(arguments), .stretches = marks.stretches(), .clock_stops = true});
    file.limit(runs.size(), kMostLogRows, "runs");
    marks = {};
  };
  std::size_t lines_timed = 0;
  for (LogLines lines(text); const LogLine* line = lines.next();) {
    if (line->has(kMegatronTime)) {
      const std::optional<Count> step = count_after(line->text.substr(0, line->text.find(kMegatronTime)), "iteration ");
      const double seconds = megatron_step_seconds(*line).value_or(0);
      // A line that ends in its time may have been cut in the middle of it.
      if (!step || seconds == 0 || line->text.find('|', line->text.find(kMegatronTime)) == std::string_view::npos)
        continue;
      // While the batch is ramped up, each size is a run of its own.
      const Count logged_batch = count_after(line->text, "global batch size:").value_or(0);
      if (logged_batch > 0 && logged_batch != batch && line->text.ends_with('|')) {
        end_run();
        batch = logged_batch;
      }
      marks.averaged(*step, seconds);
      file.limit(++lines_timed, kMostLogEvents, "step lines");
    } else if (line->has("- arguments -")) {
      end_run();
      arguments.clear();
      batch = 0;
    } else if (line->has("validation loss at") || line->has("validation results at") ||
               line->has("saving checkpoint at")) {
      marks.interrupt();
    } else if (line->has("...")) {
      note_megatron_argument(*line, arguments);
    }
  }
  end_run();
  if (runs.empty()) file.fail("has no times in it: Megatron-LM printed no whole \"elapsed time per iteration\" line");
  return rows_of_runs(runs, file.path, file);
}

}  // namespace

LogFormat megatron_format() {
  const auto matches = [](std::string_view text) {
    return mentions(text, kMegatronTime) || mentions(text, "- end of arguments -");
  };
  return {"Megatron-LM", matches, read_megatron};
}

}  // namespace epochcast::studies
