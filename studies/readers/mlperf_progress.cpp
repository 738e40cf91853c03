#include "studies/readers/mlperf_progress.hpp"

#include <algorithm>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>

#include "studies/readers/mlperf_marks.hpp"
#include "studies/readers/mlperf_units.hpp"

namespace epochcast::studies {
namespace {

constexpr std::size_t kEnoughStretches = 3;  ///< For their median to outvote an odd one.

/// Stretches of a run that are timed in the same way.
class TimedStretches {
 public:
  void add(double samples, double seconds) {
    constexpr double kFewestSamples = 1e-6;
    if (samples < kFewestSamples || seconds <= 0) return;
    seconds_per_sample_.push_back(seconds / samples);
    samples_ += samples;
  }
  [[nodiscard]] std::size_t size() const { return seconds_per_sample_.size(); }
  [[nodiscard]] std::optional<MlperfPace> pace() const {
    if (seconds_per_sample_.empty()) return std::nullopt;
    std::vector<double> values = seconds_per_sample_;
    return MlperfPace{boost::math::statistics::median(values), samples_};
  }

 private:
  std::vector<double> seconds_per_sample_;
  double samples_ = 0;
};

struct PlacedEvaluation : MlperfEvaluation {
  double samples;  ///< Trained before it.
  bool beside_training = false;

  /// When training went on. An evaluation may be scored, or run altogether, while it does.
  [[nodiscard]] std::optional<double> resumption() const {
    if (beside_training) return start;
    if (!end() || !next_training) return next_training ? next_training : end();
    return std::min(end(), next_training);
  }
};

/// The series of step lines that times the most stretches between pauses.
struct LineSeries {
  std::span<const MlperfStepLine> lines;
  double samples_in_count = 0;
  TimedStretches stretches;
};

LineSeries best_line_series(const MlperfMarks& marks, const MlperfSizes& sizes) {
  LineSeries best;
  for (const auto& [kind, lines] : marks.step_lines) {
    LineSeries series{lines, samples_in_line_count(kind.first, lines, sizes)};
    for (std::size_t i = 1; i < lines.size(); ++i) {
      if (lines[i].pauses_before != lines[i - 1].pauses_before) continue;
      series.stretches.add((lines[i].counter - lines[i - 1].counter) * series.samples_in_count,
                           lines[i].time - lines[i - 1].time);
    }
    if (series.stretches.size() > best.stretches.size()) best = std::move(series);
  }
  return best;
}

/// A start that is logged together with the end marks nothing.
void drop_nominal_starts(std::vector<MlperfEvaluation>& evaluations) {
  constexpr double kShortestEvaluation = 0.0025;
  for (MlperfEvaluation& evaluation : evaluations) {
    const std::optional<double> end = evaluation.end();
    if (evaluation.start && end && *end - *evaluation.start < kShortestEvaluation) evaluation.start.reset();
  }
}

/// An evaluation on other devices begins just after a block has, and that block does not end with it.
bool runs_beside_training(const MlperfEvaluation& evaluation) {
  constexpr double kJustAfter = 0.1;  // Of the block.
  const std::optional<double> end = evaluation.end();
  if (!evaluation.start || !end || !evaluation.last_training || !evaluation.next_training) return false;
  const double head = *evaluation.start - *evaluation.last_training;
  const double block = *evaluation.next_training - *evaluation.last_training;
  return head < kJustAfter * block && std::abs(*evaluation.next_training - *end) > head;
}

std::vector<PlacedEvaluation> place_evaluations(const MlperfMarks& marks, const MlperfCounter& counter, double unit) {
  std::vector<PlacedEvaluation> placed;
  for (const MlperfEvaluation& evaluation : marks.evaluations) {
    const double samples =
        (counter_of(evaluation.counters, counter.key).value_or(counter.origin) - counter.origin) * unit;
    if (samples > 0) placed.push_back({evaluation, samples});
  }
  const auto beside = static_cast<std::size_t>(std::ranges::count_if(placed, runs_beside_training));
  for (PlacedEvaluation& evaluation : placed) evaluation.beside_training = 2 * beside >= placed.size();
  return placed;
}

/// An evaluation begins when the last step before it ends. Some codes log its start a batch late, or not at all.
/// Returns whether that was so.
bool start_evaluations_at_last_step(std::vector<PlacedEvaluation>& evaluations, const LineSeries& series) {
  constexpr double kLate = 0.02;  // Of the evaluation.
  bool late = false;
  for (PlacedEvaluation& evaluation : evaluations) {
    const std::optional<double> end = evaluation.end();
    if (!end) continue;
    const double first_mark = evaluation.start.value_or(evaluation.result.value_or(*end));
    const auto after = std::ranges::upper_bound(series.lines, first_mark, {}, &MlperfStepLine::time);
    if (after == series.lines.begin()) continue;
    // A bare loss may be logged only after the evaluation that followed its step.
    const MlperfStepLine& line = *std::prev(after);
    if (!line.step_seconds || std::abs(line.counter * series.samples_in_count - evaluation.samples) > 0.5) continue;
    if (first_mark - line.time <= kLate * (*end - line.time)) continue;
    evaluation.start = line.time;
    late = true;
  }
  return late;
}

/// The blocks after the first, by the lengths that they state. Those before any evaluation are the least disturbed, and
/// are taken alone if there are enough.
TimedStretches time_blocks(const MlperfMarks& marks, const MlperfSizes& sizes, bool evaluations_are_placed) {
  TimedStretches stretches;
  for (std::size_t i = 1; i < marks.blocks.size(); ++i) {
    const MlperfBlock& block = marks.blocks[i];
    if (block.evaluations_before > 0 && marks.blocks[i - 1].evaluations_before == 0 &&
        stretches.size() >= kEnoughStretches)
      break;
    const auto rise = [&](MlperfCounterKey key) {
      const std::optional<double> from = counter_of(block.at_start, key);
      return from ? counter_of(block.at_stop, key).value_or(*from) - *from : 0;
    };
    double samples = rise(MlperfCounterKey::kStepNum) * sizes.batch;
    if (block.epoch_count) {
      samples = *block.epoch_count * unit_of_epoch_key(*block.epoch_count, marks, sizes).value_or(MlperfUnit()).samples;
    } else if (samples == 0 && !evaluations_are_placed &&
               block.at_start.samples_count == marks.blocks[i - 1].at_stop.samples_count) {
      // A block's samples_count may be its start, its end or its length. Here each begins where the last ended.
      samples = rise(MlperfCounterKey::kSamplesCount);
    }
    stretches.add(samples, block.stop - block.start);
  }
  return stretches;
}

/// The stretches from one evaluation to the next.
struct EvaluationCycles {
  TimedStretches training, whole;
  std::vector<double> samples;
};

EvaluationCycles time_cycles(std::span<const PlacedEvaluation> evaluations) {
  EvaluationCycles cycles;
  for (std::size_t i = 1; i < evaluations.size(); ++i) {
    const PlacedEvaluation& from = evaluations[i - 1];
    const PlacedEvaluation& to = evaluations[i];
    const double samples = to.samples - from.samples;
    if (samples <= 0) continue;
    cycles.samples.push_back(samples);
    if (const auto resumed = from.resumption(); resumed && to.start) cycles.training.add(samples, *to.start - *resumed);
    if (from.result && to.result) {
      cycles.whole.add(samples, *to.result - *from.result);
    } else if (from.stop && to.stop) {
      cycles.whole.add(samples, *to.stop - *from.stop);
    }
  }
  return cycles;
}

/// From the start of the run to a lone evaluation.
std::optional<MlperfPace> pace_from_start(double samples, std::optional<double> time) {
  TimedStretches stretch;
  stretch.add(samples, time.value_or(0));
  std::optional<MlperfPace> pace = stretch.pace();
  if (pace) pace->holds_warm_up = true;
  return pace;
}

/// Blocks may state a length that they do not have, or end before the devices do. The evaluations show it.
bool blocks_agree(const MlperfPace& blocks, const EvaluationCycles& cycles, bool beside_training) {
  constexpr double kTolerance = 1.1;
  constexpr double kLeastShareOfCycle = 0.3;
  const std::optional<MlperfPace> whole = cycles.whole.pace();
  if (!whole) return true;
  const std::optional<MlperfPace> training = beside_training ? std::nullopt : cycles.training.pace();
  const double least =
      training ? training->seconds_per_sample / kTolerance : kLeastShareOfCycle * whole->seconds_per_sample;
  return blocks.seconds_per_sample >= least && blocks.seconds_per_sample <= kTolerance * whole->seconds_per_sample;
}

/// The last evaluation with a result, or failing that with an end. Later ones ran on while it was being scored.
const PlacedEvaluation* last_ended(std::span<const PlacedEvaluation> evaluations) {
  const PlacedEvaluation* last = nullptr;
  for (const PlacedEvaluation& evaluation : evaluations) {
    if (evaluation.result || (evaluation.stop && (last == nullptr || !last->result))) last = &evaluation;
  }
  return last;
}

void count_samples_trained(MlperfProgress& progress, const PlacedEvaluation& last) {
  constexpr double kMostTimeNeeded = 1.5;  // Over the time that passed. Early steps may be quicker than the median.
  const std::optional<MlperfPace> pace = progress.training ? progress.training : progress.with_evaluation;
  progress.resumed = pace && pace->seconds_per_sample * last.samples > kMostTimeNeeded * last.end().value_or(0);
  if (!progress.resumed) progress.samples = last.samples;
}

}  // namespace

MlperfProgress time_mlperf_progress(std::span<const MlperfEvent> events, const MlperfSizes& sizes) {
  MlperfMarks marks = find_mlperf_marks(events);
  drop_nominal_starts(marks.evaluations);
  const MlperfCounter counter = mlperf_evaluation_counter(marks, sizes);
  MlperfProgress progress{.counts_epochs = counter.unit && counter.unit->is_epoch,
                          .unsized = counter.unit && counter.unit->samples == 0,
                          .doubt = counter.doubt};
  std::vector<PlacedEvaluation> evaluations;
  const double unit = counter.unit && !progress.unsized ? counter.unit->samples : 1;
  if (counter.unit) evaluations = place_evaluations(marks, counter, unit);
  const LineSeries lines = progress.unsized ? LineSeries() : best_line_series(marks, sizes);
  const bool late_starts = start_evaluations_at_last_step(evaluations, lines);
  const EvaluationCycles cycles = time_cycles(evaluations);
  progress.evaluates_beside_training = !evaluations.empty() && evaluations.front().beside_training;

  const std::optional<MlperfPace> blocks =
      progress.unsized ? std::nullopt : time_blocks(marks, sizes, !evaluations.empty()).pace();
  const bool poorly_marked = late_starts || cycles.training.size() < kEnoughStretches;
  if (poorly_marked && lines.stretches.size() > cycles.training.size()) {
    progress.training = lines.stretches.pace();
  } else if (blocks && blocks_agree(*blocks, cycles, progress.evaluates_beside_training)) {
    progress.training = blocks;
  } else {
    progress.training = cycles.training.pace();
  }
  progress.with_evaluation = cycles.whole.pace();

  const auto note_length = [&](const MlperfEvaluation& evaluation) {
    const std::optional<double> end = evaluation.end();
    if (end) ++progress.evaluations;
    if (end && evaluation.start) progress.evaluation_times.push_back(*end - *evaluation.start);
  };
  if (evaluations.empty()) std::ranges::for_each(marks.evaluations, note_length);
  std::ranges::for_each(evaluations, note_length);

  const PlacedEvaluation* last = last_ended(evaluations);
  if (last == nullptr) return progress;
  if (evaluations.size() == 1 && !progress.training) progress.training = pace_from_start(last->samples, last->start);
  if (evaluations.size() == 1 && !progress.training)
    progress.with_evaluation = pace_from_start(last->samples, last->end());
  std::vector<double> intervals = cycles.samples;
  progress.interval = intervals.empty() ? last->samples : boost::math::statistics::median(intervals);
  progress.counts_parts_of_epochs = progress.counts_epochs && progress.interval < unit;
  count_samples_trained(progress, *last);
  return progress;
}

}  // namespace epochcast::studies
