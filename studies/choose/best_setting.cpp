#include "studies/choose/best_setting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "studies/choose/setting_space.hpp"
#include "studies/explore/bounds.hpp"
#include "studies/explore/predict_each.hpp"
#include "studies/predict/run_prediction.hpp"
#include "studies/tune/least_times.hpp"
#include "studies/tune/tune.hpp"

namespace epochcast::studies {
namespace {

/// A run that might be simulated.
struct Trial {
  Json keys;
  Count instances = 1;
  Seconds least_time;  ///< A bound below its time to train.
  Setting setting;
  bool tuned = false;  ///< Its layout is left to `tune`.

  [[nodiscard]] double least_score() const { return least_time.value() / static_cast<double>(instances); }
};

/// What the run would still take if its data cost nothing: no staging, no wait for input and no evaluation.
Seconds time_without_data(const RunTimes& run) {
  const auto input = std::ranges::find(run.step.parts, Part::kInput, &TimePart::part);
  const double waiting = input == run.step.parts.end() ? 0 : input->time / run.step.time.plain();
  const Seconds epoch = run.train_epoch.plain() * (1 - waiting) + run.between_epochs.plain();
  return (run.warm_up.plain() + epoch * (run.epochs * run.slowest_instance).value()) * kBelowRounding;
}

/// It minimises a score: the time to train over the instances.
class BestFirst {
 public:
  BestFirst(const SettingSearch& search, const Calibration& calibration, std::uint64_t seed)
      : search_(search),
        calibration_(calibration.tracing("")),
        seed_(seed),
        space_(search.job, search.most_nodes, calibration) {}

  /// Takes a setting that is known to run as the one to beat.
  void start_from(const Json& found) { best_ = {found["time_s"], found["time_s"], found["keys"]}; }

  Json run() {
    const bool is_list = !space_.job().workload->transformer;
    if (is_list) search_settings();
    if (is_list && !any_fits_ && space_.batches().known()) {
      space_.batches().admit_smaller();
      tried_.clear();
      search_settings();
    }
    if (!any_fits_) search_layouts();
    if (!best_) return {{"error", error_.empty() ? "no setting has a batch that is known to converge" : error_}};
    return {{"keys", best_->keys}, {"time_s", best_->time}, {"simulated", simulated_}};
  }

 private:
  struct Best {
    double score, time;
    Json keys;
  };

  void search_settings() {
    for (const Setting& setting : space_.coarse_settings()) add_setting(setting);
    try_open();
    while (!space_.holds_nodes() && add_settings_between()) try_open();
  }

  /// Halves the gaps in nodes on each side of the leading settings. Returns whether any gap was left.
  bool add_settings_between() {
    constexpr std::size_t kLeaders = 8;
    std::vector<std::pair<double, Setting>> leaders;
    for (const auto& [setting, score] : tried_) {
      if (std::isfinite(score)) leaders.emplace_back(score, setting);
    }
    std::ranges::sort(leaders);
    leaders.resize(std::min(leaders.size(), kLeaders));
    const std::size_t before = tried_.size();
    for (const auto& [score, leader] : leaders) {
      const auto nodes_of = [&, &leader = leader](auto neighbour, Count otherwise) {
        const bool alike = neighbour != tried_.end() && neighbour->first.local_batch == leader.local_batch &&
                           neighbour->first.model_parallel == leader.model_parallel;
        return alike ? neighbour->first.nodes : otherwise;
      };
      const auto place = tried_.find(leader);
      const Count below = nodes_of(place == tried_.begin() ? tried_.end() : std::prev(place), leader.nodes * 3 / 4);
      const Count above = nodes_of(std::next(place), std::min(leader.nodes * 5 / 4, search_.most_nodes) + 1);
      for (const Count nodes : {(below + leader.nodes + 1) / 2, (leader.nodes + above) / 2})
        add_setting({leader.model_parallel, leader.local_batch, nodes});
    }
    return tried_.size() > before;
  }

  void add_setting(const Setting& setting) {
    check_interrupt();
    if (!tried_.try_emplace(setting, INFINITY).second) return;
    try {
      std::optional<SettingSpace::Candidate> candidate = space_.candidate(setting);
      if (!candidate) return;
      any_fits_ = true;
      add_filling({std::move(candidate->keys), 1, candidate->least_run, setting}, candidate->held_nodes);
    } catch (const InputError& error) {
      note_error(setting, error.what());
    }
  }

  /// The whole machine and its powers of two, each with the largest batch within the usual one that it divides well.
  void search_layouts() {
    constexpr Count kTokensInUsualUpdate = Count{1} << 22U;
    const Scenario& job = space_.job();
    const std::vector<double> landmarks = space_.batches().landmarks();
    Count usual = landmarks.empty() ? 0 : static_cast<Count>(landmarks.back());
    if (usual == 0 && job.workload->transformer) usual = std::max<Count>(1, kTokensInUsualUpdate / job.sequence_length);
    if (search_.job.has("global_batch") || search_.job.has("local_batch")) usual = 0;
    const std::vector<Count> powers = ladder_of_counts(1, 1, search_.most_nodes);
    std::set<Count> sizes(powers.begin(), powers.end());
    sizes.insert(search_.most_nodes);
    if (space_.holds_nodes()) sizes = {space_.coarse_settings().front().nodes};
    for (const Count nodes : sizes) {
      Json keys = space_.holds_nodes() ? Json::object() : Json{{"nodes", nodes}};
      // Tensor and context degrees are powers of two, so the odd part of the devices mostly goes to the replicas.
      const auto devices =
          static_cast<std::uint64_t>(search_.job.count_or("devices", nodes * job.platform.node.devices));
      const auto odd = static_cast<Count>(devices >> static_cast<unsigned>(std::countr_zero(devices)));
      if (usual > 0)
        keys["global_batch"] = odd > usual ? usual : odd * std::bit_floor(static_cast<std::uint64_t>(usual / odd));
      // It comes after every plain setting, whose error says more plainly why a list of layers does not fit.
      const Setting setting{kLargestCount, 0, nodes};
      try {
        Bounds bounds = bounds_of_tuned(search_.job.merged({keys, ""}), calibration_, seed_);
        add_filling({std::move(keys), 1, Seconds(bounds.least["time_to_train_s"]), setting, true}, nodes);
      } catch (const InputError& error) {
        note_error(setting, error.what());
      }
    }
    try_open();
  }

  void add_filling(Trial trial, Count held_nodes) {
    const bool fills = search_.goal == Goal::kMostModels && !search_.job.has("instances");
    trial.instances =
        fills ? std::max<Count>(1, search_.most_nodes / held_nodes) : search_.job.count_or("instances", 1);
    if (trial.instances * held_nodes > search_.most_nodes) {
      return note_error(trial.setting, fmt::format("the job needs {} nodes, and the machine would have {}",
                                                   trial.instances * held_nodes, search_.most_nodes));
    }
    add(std::move(trial));
  }

  void add(Trial trial) {
    if (search_.deadline && trial.least_time > *search_.deadline) return;
    const double bound = trial.least_score();
    open_.emplace(bound, std::move(trial));
  }

  /// The reason that is kept is that of the plainest setting, on the most nodes.
  void note_error(const Setting& setting, std::string error) {
    const Setting order{setting.model_parallel, setting.local_batch, -setting.nodes};
    if (!error_.empty() && order >= order_of_error_) return;
    order_of_error_ = order;
    error_ = std::move(error);
  }

  [[nodiscard]] Json keys_of(const Trial& trial) const {
    Json keys = trial.keys;
    if (trial.instances > 1) keys["instances"] = trial.instances;
    return keys;
  }

  /// Simulates the open trials in the order of their bounds, until none is left that could win.
  void try_open() {
    constexpr std::size_t kInWave = 8;
    const auto promising = [&] { return !open_.empty() && (!best_ || open_.begin()->first < best_->score); };
    while (promising()) {
      std::vector<Trial> wave;
      // Tuning takes far longer than simulating, so each tuned trial may prune the next.
      while (promising() && wave.size() < kInWave && (wave.empty() || !wave.back().tuned))
        wave.push_back(std::move(open_.extract(open_.begin()).mapped()));
      simulate_wave(wave);
    }
    open_.clear();
  }

  void simulate_wave(std::vector<Trial>& wave) {
    std::vector<RunTimes> runs(wave.size());
    const PredictOptions options{{.seed = seed_, .usual_staging = true}, false, false};
    const auto plan = [&](std::size_t i) {
      Trial& trial = wave[i];
      if (std::exchange(trial.tuned, false))
        trial.keys.update(fastest_keys(search_.job.merged({keys_of(trial), ""}), calibration_, options.simulation));
      return plan_run_prediction(search_.job.merged({keys_of(trial), ""}), calibration_, options)
          .then([&runs, i](RunPrediction prediction) {
            runs[i] = std::move(prediction.run);
            return Answer();
          });
    };
    const std::vector<Predicted> outcomes = predict_each(wave.size(), plan, {}, 1);
    for (std::size_t i = 0; i < wave.size(); ++i)
      outcomes[i].error.empty() ? consider(std::move(wave[i]), runs[i])
                                : note_error(wave[i].setting, outcomes[i].error);
  }

  void consider(Trial trial, const RunTimes& run) {
    ++simulated_;
    if (space_.job().loads_data() && !search_.job.has("staging") && !trial.keys.contains("staging")) {
      add_other_places(trial, run);
      trial.keys["staging"] = kStagingNames[static_cast<std::size_t>(run.data.staging)];
    }
    const Seconds time = run.time_to_train().plain();
    if (search_.deadline && time > *search_.deadline) {
      // Fewer instances share the storage, and wait for a less unlucky one.
      if (trial.instances == 1 || search_.job.has("instances")) return;
      trial.least_time = std::max(trial.least_time, time_without_data(run) / run.slowest_instance.value());
      trial.instances = trial.instances * 3 / 4;
      return add(std::move(trial));
    }
    const double score = time.value() / static_cast<double>(trial.instances);
    if (const auto tried = tried_.find(trial.setting); tried != tried_.end())
      tried->second = std::min(tried->second, score);
    if (!best_ || score < best_->score * kBelowRounding) best_ = {score, time.value(), keys_of(trial)};
  }

  /// The run in the usual place bounds those in the others.
  void add_other_places(const Trial& usual, const RunTimes& run) {
    const StorageSpec& storage = space_.job().platform.storage;
    for (const Staging place : {Staging::kRam, Staging::kLocalSsd, Staging::kBurstBuffer, Staging::kNone,
                                Staging::kRamCache, Staging::kGpuCache}) {
      if (place == run.data.staging || (place == Staging::kLocalSsd && !storage.local) ||
          (place == Staging::kBurstBuffer && !storage.burst_buffer))
        continue;
      Trial other = usual;
      other.keys["staging"] = kStagingNames[static_cast<std::size_t>(place)];
      // Reads from the file system also slow the step's own traffic, by an amount that no part shows.
      if (run.data.staging != Staging::kNone && !search_.deadline)
        other.least_time = std::max(other.least_time, time_without_data(run));
      add(std::move(other));
    }
  }

  const SettingSearch& search_;
  Calibration calibration_;
  std::uint64_t seed_;
  SettingSpace space_;
  std::multimap<double, Trial> open_;  ///< By the bound on the score.
  std::map<Setting, double> tried_;    ///< With the best score so far, which is infinite if it has none.
  std::optional<Best> best_;
  bool any_fits_ = false;  ///< Whether some setting converges and fits without dividing the model.
  std::size_t simulated_ = 0;
  std::string error_;
  Setting order_of_error_;
};

}  // namespace

Json best_setting(const SettingSearch& search, const Calibration& calibration, std::uint64_t seed) {
  try {
    SettingSearch plain{search.job, search.most_nodes, search.goal};
    if (search.goal == Goal::kFastest || !search.deadline) return BestFirst(plain, calibration, seed).run();
    const Json fastest = best_setting({search.job, search.most_nodes}, calibration, seed);
    if (fastest.value("time_s", INFINITY) > search.deadline->value()) return best_setting(plain, calibration, seed);
    if (search.job.has("instances")) return fastest;
    BestFirst in_time(search, calibration, seed);
    in_time.start_from(fastest);
    return in_time.run();
  } catch (const InputError& error) {
    return {{"error", error.what()}};
  }
}

}  // namespace epochcast::studies
