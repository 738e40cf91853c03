#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "studies/readers/log_text.hpp"
#include "studies/readers/trainer_run.hpp"

namespace epochcast::studies {

/// Follows the tqdm bars in a job's output, and tells the training's from the others.
class ProgressBars {
 public:
  enum class Role { kTraining, kUnlabelled, kEvaluation, kOther };

  struct Mark {
    Count done;
    double seconds;
    std::size_t line;
  };

  /// One bar from its first drawing to its last. Drawings that other ranks repeat are left out.
  struct Bar {
    std::string label;
    Count total;
    Role role;
    std::optional<Count> epoch;  ///< The number in its label.
    std::vector<Mark> marks;

    [[nodiscard]] bool finished() const { return marks.back().done == total; }
  };

  explicit ProgressBars(const LogPlace& file) : file_(&file) {}

  /// Takes the line's bar, if it has one.
  void read(const LogLine& line);
  /// The line shows that an evaluation or a checkpoint took place.
  void interrupt(const LogLine& line) { interruptions_.push_back(line.number); }

  /// The runs that the training bars time, in order. Empty if there are none.
  [[nodiscard]] std::vector<TrainerRun> runs() const;
  /// The same for a trainer that has one unlabelled bar for the whole run. `total` is its steps and `seconds` its time,
  /// or 0 if not known.
  [[nodiscard]] std::vector<TrainerRun> runs_of_one_bar(Count total, double seconds) const;

 private:
  [[nodiscard]] std::vector<TrainerRun> runs_of(const std::vector<const Bar*>& training, bool bars_are_epochs) const;

  const LogPlace* file_;
  std::vector<Bar> bars_;
  std::map<std::pair<std::string, Count>, std::size_t> latest_;  ///< Index in bars_, by label and total.
  std::vector<std::size_t> interruptions_;                       ///< Line numbers.
  std::size_t drawings_ = 0;
};

}  // namespace epochcast::studies
