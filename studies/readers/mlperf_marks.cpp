#include "studies/readers/mlperf_marks.hpp"

namespace epochcast::studies {
namespace {

class MarkFinder {
 public:
  void add(const MlperfEvent& event) {
    const std::string& key = event.key;
    if (event.time_s < 0) return;
    if (key == "block_start" || key == "epoch_start") {
      begin_training(event);
    } else if (key == "block_stop") {
      end_block(event);
    } else if (key == "eval_start") {
      begin_evaluation(event);
    } else if (key == "eval_stop") {
      end_evaluation(event);
    } else if (key == "eval_accuracy" || key == "eval_error") {
      add_result(event);
    } else if (key == "train_loss" || (key == "tracked_stats" && event.value.is_number())) {
      return add_step_line(event);
    }
    if (key.starts_with("eval_") || key.starts_with("save_")) ++pauses_;
  }
  MlperfMarks take() { return std::move(marks_); }

 private:
  using Number = std::optional<double>;

  /// What the records of one evaluation have in common. They are paired by it, since evaluations may overlap.
  static Number number_of(const MlperfEvent& event) {
    const MlperfCounters& counters = event.counters;
    for (const Number& number : {counters.step, counters.samples_count, counters.epoch_num}) {
      if (number) return number;
    }
    return counters.step_num;
  }

  MlperfEvaluation* numbered_like(const MlperfEvent& event) {
    const auto found = latest_.find(number_of(event));
    return found == latest_.end() ? nullptr : &marks_.evaluations[found->second];
  }

  MlperfEvaluation* last_evaluation() { return marks_.evaluations.empty() ? nullptr : &marks_.evaluations.back(); }

  MlperfEvaluation& new_evaluation(const MlperfEvent& event) {
    latest_[number_of(event)] = marks_.evaluations.size();
    return marks_.evaluations.emplace_back(MlperfEvaluation{.counters = event.counters});
  }

  void begin_training(const MlperfEvent& event) {
    last_training_ = event.time_s;
    for (; resumed_ < marks_.evaluations.size(); ++resumed_) marks_.evaluations[resumed_].next_training = event.time_s;
    if (event.key == "block_start") {
      block_ = MlperfBlock{.start = event.time_s, .epoch_count = event.epoch_count, .at_start = event.counters};
    } else if (const Number number = event.counters.epoch_num; number && number != epoch_) {
      epoch_ = number;
      if (marks_.epoch_numbers.size() < 2) marks_.epoch_numbers.push_back(*number);
    }
  }

  void end_block(const MlperfEvent& event) {
    if (!block_) return;
    block_->stop = event.time_s;
    block_->at_stop = event.counters;
    block_->evaluations_before = marks_.evaluations.size();
    marks_.blocks.push_back(*block_);
    block_.reset();
    block_ended_ = true;
  }

  void begin_evaluation(const MlperfEvent& event) {
    if (const MlperfEvaluation* same = numbered_like(event); same != nullptr && !same->end()) return;
    MlperfEvaluation& evaluation = new_evaluation(event);
    evaluation.start = event.time_s;
    evaluation.last_training = last_training_;
    evaluation.epoch_begun = epoch_;
    block_.reset();
    block_ended_ = false;
  }

  /// The evaluation that lacks this mark: the one of the same number, or else the last if none has that number.
  MlperfEvaluation* lacking(Number MlperfEvaluation::*mark, const MlperfEvent& event) {
    MlperfEvaluation* same = numbered_like(event);
    if (same != nullptr && !(same->*mark)) return same;
    MlperfEvaluation* last = last_evaluation();
    return same == nullptr && last != nullptr && last->start && !(last->*mark) ? last : nullptr;
  }

  /// It may have run anywhere since the block before it began.
  MlperfEvaluation& evaluation_without_start(const MlperfEvent& event) {
    if (block_ended_ && !block_) marks_.blocks.pop_back();
    block_.reset();
    block_ended_ = false;
    return new_evaluation(event);
  }

  void end_evaluation(const MlperfEvent& event) {
    if (MlperfEvaluation* evaluation = lacking(&MlperfEvaluation::stop, event)) {
      evaluation->stop = event.time_s;
    } else if (numbered_like(event) == nullptr) {
      evaluation_without_start(event).stop = event.time_s;
    }
  }

  void add_result(const MlperfEvent& event) {
    constexpr double kRepeatedWithin = 1;  // Seconds: by other ranks, or for other metrics.
    MlperfEvaluation* evaluation = lacking(&MlperfEvaluation::result, event);
    if (evaluation == nullptr) {
      const MlperfEvaluation* same = numbered_like(event);
      if (same != nullptr &&
          (same->start || event.value == last_result_ || event.time_s - same->result.value_or(0) < kRepeatedWithin))
        return;
      evaluation = &evaluation_without_start(event);
    }
    evaluation->result = event.time_s;
    last_result_ = event.value;
    if (number_of(event)) evaluation->counters = event.counters;
    latest_[number_of(event)] = evaluation - marks_.evaluations.data();
  }

  void add_step_line(const MlperfEvent& event) {
    using enum MlperfCounterKey;
    const bool timed = event.key == "tracked_stats";
    for (const MlperfCounterKey key : {kSamplesCount, kStepNum, kStep}) {
      const Number counter = counter_of(event.counters, key);
      if (!counter) continue;
      std::vector<MlperfStepLine>& lines = marks_.step_lines[{key, timed}];
      if (!lines.empty() && *counter <= lines.back().counter) continue;
      lines.push_back({event.time_s, *counter, timed ? Number(event.value.get<double>()) : std::nullopt, pauses_});
    }
  }

  MlperfMarks marks_;
  std::map<Number, std::size_t> latest_;  ///< The last evaluation of each number.
  std::size_t resumed_ = 0;               ///< Evaluations that have their `next_training`.
  std::size_t pauses_ = 0;
  std::optional<MlperfBlock> block_;
  bool block_ended_ = false;  ///< Since the last evaluation began.
  Number last_training_, epoch_;
  Json last_result_;
};

}  // namespace

MlperfMarks find_mlperf_marks(std::span<const MlperfEvent> events) {
  MarkFinder finder;
  for (const MlperfEvent& event : events) finder.add(event);
  return finder.take();
}

std::optional<double> counter_of(const MlperfCounters& counters, MlperfCounterKey key) {
  switch (key) {
    case MlperfCounterKey::kEpochNum:
      return counters.epoch_num;
    case MlperfCounterKey::kSamplesCount:
      return counters.samples_count;
    case MlperfCounterKey::kStepNum:
      return counters.step_num;
    case MlperfCounterKey::kStep:
      break;
  }
  return counters.step;
}

}  // namespace epochcast::studies
