// TensorBoard's event files. The tensorboard package decodes them, in a child process (event_files.py).

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>

#include "core/input/files.hpp"
#include "core/input/text.hpp"
#include "core/python_process.hpp"
#include "studies/readers/log_text.hpp"
#include "studies/readers/scalar_series.hpp"
#include "studies/readers/trainer_arguments.hpp"

namespace epochcast::studies {
namespace {

struct EventFile {
  const LogPlace* place;
  std::filesystem::path folder;
  ScalarSeries series;
  TrainerArguments texts;
  std::string refusal;
  bool adds_nothing = false;  ///< It is another rank's, or holds only another file's evaluations.
};

EventFile parse_event_file(std::string_view line, const LogPlace& place) {
  const Json decoded = Json::parse(line);
  EventFile file{.place = &place, .folder = std::filesystem::path(place.path).parent_path()};
  if (decoded.contains("refusal")) {
    file.refusal = fmt::format("{}: {}", place.path, decoded["refusal"].get<std::string>());
    return file;
  }
  if (decoded["truncated"].get<bool>()) place.warn("is cut short or damaged; the events before that were read");
  for (const auto& [name, points] : decoded["scalars"].items()) {
    std::vector<ScalarPoint>& series = file.series[name];
    for (const Json& point : points)
      series.push_back({.step = point[0], .clock = point[1].get<double>(), .value = point[2]});
  }
  file.texts = decoded["texts"].get<TrainerArguments>();
  return file;
}

std::vector<EventFile> decode_event_files(std::span<const LogPlace> places) {
  std::string request = fmt::format("{} {}", kLargestLogBytes, kMostLogEvents);
  for (const LogPlace& place : places) request += '\0' + std::filesystem::absolute(place.path).string();
  std::string reply;
  try {
    reply = run_python_module("epochcast.event_files", request);
  } catch (const InputError& error) {
    places.front().fail(fmt::format(
        "TensorBoard's files are read with the Python packages epochcast and tensorboard, but {}", error.what()));
  }
  const std::vector<std::string_view> lines = split(trim(reply), '\n');
  if (lines.size() < places.size()) places.front().fail(fmt::format("{} gave no answer for it", python_interpreter()));
  std::vector<EventFile> files;
  // Whatever the interpreter printed as it started comes first.
  for (const std::string_view line : std::span(lines).last(places.size()))
    files.push_back(parse_event_file(line, places[files.size()]));
  return files;
}

/// Keras and add_scalars() write the evaluations to a folder of their own, such as `validation` or `Loss_val`.
void share_evaluations(EventFile& evaluations, std::span<EventFile> files) {
  const std::vector<std::string> words = words_of_name(evaluations.folder.filename().string());
  constexpr auto kNames = std::to_array<std::string_view>({"val", "valid", "validation", "eval", "test"});
  if (words.empty() || std::ranges::find(kNames, words.back()) == kNames.end() || evaluations.series.empty()) return;
  const std::vector<ScalarPoint>& points = evaluations.series.begin()->second;
  for (EventFile& file : files) {
    const bool beside = file.folder == evaluations.folder.parent_path() ||
                        (file.folder.parent_path() == evaluations.folder.parent_path() &&
                         lower_case(file.folder.string()).ends_with("train"));
    const std::vector<ScalarPoint>* training = beside ? training_series(file.series) : nullptr;
    if (training == nullptr || points.front().clock > training->back().clock ||
        points.back().clock < training->front().clock)
      continue;
    std::ranges::copy(points, std::back_inserter(file.series["validation"]));
    evaluations.adds_nothing = true;
  }
}

/// The ranks of one job reach each step together, but for the skew of their hosts' clocks. Two jobs drift apart.
bool in_lockstep(std::span<const ScalarPoint> a, std::span<const ScalarPoint> b) {
  constexpr double kLargestSkewSeconds = 2;
  constexpr double kLargestDrift = 0.01;
  // The middle and the end, as ranks may start their first step at different times. A killed rank's file ends early.
  const std::size_t last = std::min(a.size(), b.size()) - 1;
  const std::size_t middle = last / 2;
  if (a[middle].step != b[middle].step || a[last].step != b[last].step) return false;
  const auto skew = [&](std::size_t at) { return a[at].clock.value_or(0) - b[at].clock.value_or(0); };
  const double span = a[last].clock.value_or(0) - a[middle].clock.value_or(0);
  return std::abs(skew(last)) < kLargestSkewSeconds && std::abs(skew(last) - skew(middle)) <= kLargestDrift * span;
}

/// Of the files of one job's ranks, the one with the most metrics is kept: often only rank 0 logs the evaluations.
void pass_over_other_ranks(std::span<EventFile> files) {
  std::vector<std::pair<EventFile*, const std::vector<ScalarPoint>*>> timed;
  for (EventFile& file : files) {
    if (const auto* training = training_series(file.series); training != nullptr && !file.adds_nothing)
      timed.emplace_back(&file, training);
  }
  std::ranges::stable_sort(timed, std::greater(),
                           [](const auto& each) { return std::pair(each.first->series.size(), each.second->size()); });
  std::vector<std::pair<EventFile*, const std::vector<ScalarPoint>*>> kept;
  for (const auto& rank : timed) {
    rank.first->adds_nothing = std::ranges::any_of(kept, [&](const auto& other) {
      return in_lockstep(*other.second, *rank.second) &&
             other.first->place->stated.json() == rank.first->place->stated.json();
    });
    if (!rank.first->adds_nothing) kept.push_back(rank);
  }
}

/// The Hugging Face Trainer logs its arguments as one text in JSON, and Megatron-LM each as a text of its own.
Json settings_of_event_texts(const TrainerArguments& texts) {
  if (texts.contains("tensor_model_parallel_size")) return megatron_settings(texts);
  const Json logged = texts.contains("args") ? Json::parse(texts.at("args"), nullptr, false) : Json();
  TrainerArguments arguments;
  if (logged.is_object()) {
    for (const auto& [name, value] : logged.items()) {
      if (value.is_primitive()) arguments[name] = value.dump();
    }
  }
  return hf_settings(arguments);
}

/// The files of one folder are the starts of one run. Its rows go to the first of them.
void read_event_folder(std::span<const EventFile> files, std::span<const std::size_t> indices,
                       std::span<FileRows> answers) {
  const EventFile& first = files[indices.front()];
  const LogPlace folder{first.folder.empty() ? "." : first.folder.string(), first.place->stated, first.place->notes};
  std::vector<TrainerRun> runs;
  bool has_rank_elsewhere = false;
  for (const std::size_t index : indices) {
    const EventFile& file = files[index];
    has_rank_elsewhere = has_rank_elsewhere || file.adds_nothing;
    if (file.adds_nothing) continue;
    try {
      if (std::optional<TrainerRun> run = run_of_scalars(file.series, *file.place)) {
        run->settings = settings_of_event_texts(file.texts);
        runs.push_back(std::move(*run));
      }
    } catch (const InputError& error) {
      answers[index].refusal = error.what();
    }
  }
  if (runs.empty() && has_rank_elsewhere) return;
  try {
    if (runs.empty()) {
      folder.fail(
          "has no times in it for the training steps: no scalar was logged at two or more of them. Log the loss every "
          "few steps");
    }
    answers[indices.front()].rows = rows_of_runs(runs, folder.path, folder);
  } catch (const InputError& error) {
    for (const std::size_t index : indices) {
      if (answers[index].refusal.empty()) answers[index].refusal = error.what();
    }
  }
}

std::vector<FileRows> read_event_files(std::span<const LogPlace> places) {
  std::vector<EventFile> files = decode_event_files(places);
  for (EventFile& file : files) share_evaluations(file, files);
  pass_over_other_ranks(files);
  std::vector<FileRows> answers(files.size());
  std::map<std::filesystem::path, std::vector<std::size_t>> by_folder;
  for (std::size_t index = 0; index < files.size(); ++index) {
    answers[index].refusal = files[index].refusal;
    if (files[index].refusal.empty()) by_folder[files[index].folder].push_back(index);
  }
  for (const auto& [folder, indices] : by_folder) read_event_folder(files, indices, answers);
  return answers;
}

}  // namespace

LogFormat tensorboard_format() {
  // The first event names the file's version.
  const auto matches = [](std::string_view text) { return mentions(text.substr(0, 64), "brain.Event:"); };
  return {.name = "TensorBoard", .matches = matches, .read_together = read_event_files, .name_part = "tfevents"};
}

}  // namespace epochcast::studies
