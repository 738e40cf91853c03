#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "studies/calibration/figure_errors.hpp"
#include "studies/calibration/own_parameters.hpp"
#include "studies/calibration/own_spreads.hpp"

namespace epochcast::studies {

using Shifts = std::vector<Posterior::Estimate>;

/// The figures of a user's cases in one domain, and whose they are.
class OwnFigures {
 public:
  /// `expected` has each case's answer under `start`, if they are runs. All four must outlive it.
  OwnFigures(const Calibration& start, const TableKind& kind, std::span<const Case* const> cases,
             std::span<const Answer> expected);

  [[nodiscard]] const std::vector<FittedFigure>& figures() const { return errors_.figures(); }
  /// The figures that have not been set aside.
  [[nodiscard]] const std::vector<std::size_t>& kept() const { return kept_; }
  [[nodiscard]] const OwnParameters& own() const { return own_; }

  /// Caches make some reads of a storage benchmark several times quicker, so no one spread describes them.
  [[nodiscard]] bool has_normal_noise() const { return kind_.domain != "storage"; }

  /// Takes places in kept().
  void set_aside(std::vector<std::size_t> places);

  /// The jobs of the kept figures, if they are runs.
  [[nodiscard]] std::vector<StoredJob> jobs(const OwnSpreads& spreads) const;

  /// All of an own fit but its shifts and slopes.
  [[nodiscard]] OwnFit outline(const OwnSpreads& spreads) const;

  /// Of every figure, with slopes in this domain.
  [[nodiscard]] std::vector<Traced> errors(OwnFit fit) const;
  /// The same with all the slopes that an interval needs.
  [[nodiscard]] std::vector<Traced> errors_with_doubt(OwnFit fit) const;

  /// A figure's group and noise.
  [[nodiscard]] LinearFigure unlinearised(std::size_t f) const;

  /// The figure, from its error under these shifts and spreads.
  [[nodiscard]] std::vector<LinearFigure> linearised(std::span<const std::size_t> which, std::span<const Traced> errors,
                                                     const Shifts& shifts, const OwnSpreads& spreads) const;

  /// For each kept figure: by what factor it must miss the others to be set aside. None may be, where that would leave
  /// under half of its field's figures.
  [[nodiscard]] std::vector<double> least_factors(double between_others, double beyond_others) const;

 private:
  std::vector<const RunPrediction*> note_runs(std::span<const Case* const> cases, std::span<const Answer> expected);

  /// Null outside the domain of runs.
  [[nodiscard]] const RunPrediction* run_of(std::size_t f) const;

  /// Its name is empty where the row has none.
  [[nodiscard]] OwnFit::Machine machine_of(std::size_t f) const;

  const Calibration& start_;
  const TableKind& kind_;
  FigureErrors errors_;
  std::unordered_map<const Case*, const RunPrediction*> run_of_case_;
  OwnParameters own_;
  std::vector<std::size_t> kept_;
};

}  // namespace epochcast::studies
