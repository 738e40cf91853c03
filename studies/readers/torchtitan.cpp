// The output of torchtitan. A step line has no time, but the tokens that each device trained in a second.

#include <fmt/format.h>

#include <ctime>
#include <map>

#include "core/input/text.hpp"
#include "studies/readers/log_text.hpp"
#include "studies/readers/trainer_run.hpp"

namespace epochcast::studies {
namespace {

constexpr Count kLargestMeshDimension = 1'000'000;

struct TitanStep {
  Count step;
  double tokens_per_s;  ///< Of one device.
  std::optional<double> timestamp;
  bool interrupted;  ///< Since the line before.
};

struct TitanRun {
  Json settings = Json::object();
  double tokens_in_step = 0;
  std::vector<TitanStep> steps;
};

/// Early versions say `wps`.
std::optional<double> titan_tokens_per_s(std::string_view line) {
  if (!mentions(line, "step:") || !mentions(line, "memory:")) return std::nullopt;
  return number_after(line, mentions(line, " tps:") ? " tps:" : " wps:");
}

/// The seconds since 1970 of Python's "2025-02-13 11:33:35,026", anywhere near the start of the line.
std::optional<double> titan_timestamp(std::string_view line) {
  const std::string start(line.substr(0, 100));
  for (std::size_t at = start.find("20"); at != std::string::npos; at = start.find("20", at + 1)) {
    std::tm time{};
    const char* rest = strptime(&start[at], "%Y-%m-%d %H:%M:%S,", &time);
    if (rest == nullptr) continue;
    if (const auto milliseconds = parse_count(std::string_view(rest).substr(0, 3), 0))
      return timegm(&time) + *milliseconds / 1000.0;
  }
  return std::nullopt;
}

/// From "with ['dp_shard', 'tp'], [4, 2]", or from "with parallelism: pp=1, dp_shard=4, tp=2".
std::map<std::string, Count> titan_mesh(std::string_view line) {
  constexpr std::size_t kLongestMesh = 300;
  std::string listed(line.substr(line.find("mesh with")).substr(0, kLongestMesh));
  std::ranges::replace_if(
      listed, [](char c) { return mentions("[]',=", std::string_view(&c, 1)); }, ' ');
  std::vector<std::string_view> names;
  std::map<std::string, Count> mesh;
  for (const std::string_view word : split(listed, ' ')) {
    if (const auto size = parse_count(word); size && *size <= kLargestMeshDimension && mesh.size() < names.size()) {
      mesh.emplace(names[mesh.size()], *size);
    } else if (word.starts_with("dp") || (word.size() < 4 && word.ends_with('p'))) {
      names.push_back(word);
    }
  }
  return mesh;
}

void note_titan_mesh(std::string_view line, Json& settings) {
  const std::map<std::string, Count> mesh = titan_mesh(line);
  const auto size = [&](const char* name) { return mesh.contains(name) ? mesh.at(name) : 1; };
  const Count shards = size("dp_shard") * size("dp_shard_mod_ep") * size("dp_shard_in_ep");
  const double devices = 1.0 * size("dp") * size("dp_replicate") * shards * size("cp") * size("tp") * size("pp");
  if (devices > static_cast<double>(kLargestCount)) return;
  settings["devices"] = static_cast<Count>(devices);
  settings["tensor_parallel"] = size("tp");
  settings["pipeline_parallel"] = size("pp");
  settings["context_parallel"] = size("cp");
  if (mesh.contains("ep")) settings["expert_parallel"] = size("ep");
  if (mesh.contains("dp_shard_in_ep")) settings["expert_parallel"] = size("dp_shard_in_ep") * size("cp") * size("tp");
  if (shards > 1) settings["sharding"] = "full";
  if (shards > 1 && size("dp_replicate") > 1) settings["shard_group"] = shards;
}

void note_titan_batches(std::string_view line, TitanRun& run) {
  Json& settings = run.settings;
  const auto length = count_after(line, mentions(line, "context length") ? "context length" : "sequence length");
  if (length) settings["sequence_length"] = *length;
  const Count passes = count_after(line, "gradient accumulation steps").value_or(1);
  if (const auto local = count_after(line, "local batch size")) set_batches(settings, *local, passes);
  if (const auto global = count_after(line, "global batch size")) {
    settings["global_batch"] = *global;
    run.tokens_in_step = 1.0 * *global * length.value_or(0);
  } else if (const auto tokens = count_after(line, "tokens per DP rank,")) {
    run.tokens_in_step = *tokens;
    if (length && *tokens % *length == 0) settings["global_batch"] = *tokens / *length;
    const Count in_pass = count_after(line, "initialized with").value_or(0);
    if (length && in_pass > 0 && in_pass % *length == 0) set_batches(settings, in_pass / *length, passes);
  }
}

void note_titan_setting(const LogLine& line, TitanRun& run) {
  if (line.has("Building") && line.has("device mesh with")) note_titan_mesh(line.text, run.settings);
  if (line.has("Trainer is initialized with") || line.has("Training starts at step"))
    note_titan_batches(line.text, run);
  if (line.has("Applied full activation checkpointing")) run.settings["recompute"] = "full";
  if (line.has("Applied selective activation checkpointing")) run.settings["recompute"] = "selective";
  if (line.has("Applied FSDP") && run.settings.value("devices", Count{0}) != 1) run.settings["sharding"] = "full";
  if (line.has("Float8") && line.has("training active")) run.settings["precision"] = "fp8";
}

/// A step takes (its tokens) / (tokens per second x devices). Where those are not known, the lines' timestamps serve.
TrainerRun timed_titan_run(const TitanRun& run, const LogPlace& file) {
  std::vector<std::string> missing;
  const auto known = [&](const char* key) {
    const double value = run.settings.value(key, file.stated.number_or(key, 0));
    if (value == 0) missing.push_back(fmt::format("--set {}=N", key));
    return value;
  };
  const double devices = known("devices");
  double tokens = run.tokens_in_step;
  if (tokens == 0) {
    tokens = known("global_batch") * file.stated.count_or("grad_accumulation", 1);
    tokens *= known("sequence_length");
  }
  StepMarks marks;
  for (const TitanStep& line : run.steps) {
    if (line.interrupted) marks.interrupt();
    if (missing.empty()) {
      marks.averaged(line.step, tokens / (line.tokens_per_s * devices));
    } else if (line.timestamp) {
      marks.reached(line.step, *line.timestamp);
    }
  }
  if (marks.stretches().empty()) {
    file.fail(fmt::format("has no times in it, only tokens per second. To turn them into a step's time, add {}",
                          fmt::join(missing, " ")));
  }
  return {.settings = run.settings, .stretches = marks.stretches(), .clock_stops = missing.empty()};
}

std::vector<Json> read_torchtitan(std::string_view text, const LogPlace& file) {
  std::vector<TrainerRun> runs;
  TitanRun run;
  const auto end_run = [&] {
    if (run.steps.empty()) return;
    runs.push_back(timed_titan_run(run, file));
    file.limit(runs.size(), kMostLogRows, "runs");
    run = {};
  };
  bool interrupted = false;
  for (LogLines lines(text); const LogLine* line = lines.next();) {
    if (line->has("validate step:") || (line->has("Saving") && line->has("checkpoint")) || line->has("Dumping")) {
      interrupted = true;
    } else if (const auto rate = titan_tokens_per_s(line->text)) {
      const std::optional<Count> step = count_after(line->text, "step:");
      // A line that ends in its rate may have been cut in the middle of it.
      if (!step || *rate == 0 || !(line->has("mfu") || line->has("tflops"))) continue;
      run.steps.push_back({*step, *rate, titan_timestamp(line->text), std::exchange(interrupted, false)});
      file.limit(run.steps.size(), kMostLogEvents, "step lines");
    } else {
      if (line->has("Starting job:") || line->has("device mesh with") || line->has("Trainer is initialized with"))
        end_run();
      note_titan_setting(*line, run);
    }
  }
  end_run();
  if (runs.empty()) file.fail("has no times in it: torchtitan printed no whole step line");
  return rows_of_runs(runs, file.path, file);
}

bool matches_torchtitan(std::string_view text) {
  return mentions(text, "ps:") &&
         any_line(text, [](const LogLine& line) { return titan_tokens_per_s(line.text).has_value(); });
}

}  // namespace

LogFormat torchtitan_format() { return {"torchtitan", matches_torchtitan, read_torchtitan}; }

}  // namespace epochcast::studies
