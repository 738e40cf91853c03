#include "studies/formats/run_format.hpp"

#include <algorithm>

#include "models/parameters/convergence.hpp"

namespace epochcast::studies {

DataSettings parse_data_settings(const Input& scenario, const Input& workload) {
  DataSettings data;
  if (const auto records = workload.find("data")) {
    records->allow({"compression_ratio", "samples_per_file", "label_size", "replicated"});
    if (const auto ratio = records->find("compression_ratio")) data.records.compression_ratio = ratio->number();
    data.records.samples_per_file = records->number_or("samples_per_file", 1);
    data.records.label_size = records->quantity_or("label_size", Bytes(), Sign::kNotNegative);
    data.records.replicated = records->flag_or("replicated", false);
  }
  if (const auto staging = scenario.find("staging"))
    data.staging = static_cast<Staging>(staging->choice(kStagingNames));
  if (const auto timed = scenario.find("staging_timed")) data.staging_timed = timed->flag();
  if (const auto name = scenario.find("compression"))
    data.compression = static_cast<Compression>(name->choice(kCompressionNames));
  data.copies = scenario.number_or("data_copies", data.copies);
  data.broadcast_staging = scenario.flag_or("broadcast_staging", false);
  data.prefetch = scenario.count_or("prefetch", data.prefetch, 0, 64);
  return data;
}

ConvergenceCurve parse_convergence(const Input& section, const Scenario& scenario) {
  // Runs that all stop at the same evaluation report a spread of 0, which only says that it is small.
  constexpr double kLeastStatedCv = 0.02;
  section.allow({"points", "cv", "level_sd", "calibrated_as", "source"});
  ConvergenceCurve curve{.level_sd = section.number_or("level_sd", convergence_term::kLevel.spreads.workload),
                         .calibrated_as = section.text_or("calibrated_as", scenario.workload->name)};
  if (curve.level_sd > 3) section.fail("level_sd", "is the spread of a logarithm, and must be at most 3; 0.1 is 10%");
  const double default_cv = section.number_or("cv", 0.06, Sign::kNotNegative);
  const std::string rules(name_of(scenario.rules));
  std::vector<ReferencePoint>& points = curve.points;
  for (const Input& item : section.at("points").items()) {
    item.allow({"global_batch", "epochs", "samples", "sd", "from", "until", "apart"});
    if (rules < item.text_or("from", rules) || rules > item.text_or("until", rules)) continue;
    const double batch = item.at("global_batch").number();
    if (!points.empty() && batch <= points.back().batch) item.fail("global_batch", "must rise from point to point");
    const double mean = item.at(item.has("samples") ? "samples" : "epochs").number();
    const double sd = item.number_or("sd", 0, Sign::kNotNegative);
    if (sd > mean) item.fail("sd", "must not exceed the mean that it goes with");
    points.push_back({.batch = batch,
                      .epochs = item.has("samples") ? mean / scenario.samples_per_epoch : mean,
                      .cv = item.has("sd") ? std::max(sd / mean, kLeastStatedCv) : default_cv,
                      .apart = item.flag_or("apart", false)});
  }
  if (points.empty()) section.fail("points", "has none for the rules " + rules);
  return curve;
}

GivenTimes parse_given(const Input& given) {
  given.allow({"train_epoch", "eval", "staging"});
  GivenTimes times;
  if (const auto epoch = given.find("train_epoch")) times.train_epoch = epoch->quantity<Seconds>();
  if (const auto eval = given.find("eval")) times.eval = eval->quantity<Seconds>(Sign::kNotNegative);
  if (const auto staging = given.find("staging")) times.staging = staging->quantity<Seconds>(Sign::kNotNegative);
  return times;
}

Prices parse_prices(const Input& prices) {
  prices.allow({"node_hour", "kwh", "lifetime", "pue"});
  Prices parsed;
  parsed.lifetime = prices.quantity_or("lifetime", parsed.lifetime);
  if (const auto price = prices.find("node_hour")) parsed.node_hour = price->number(Sign::kNotNegative);
  if (const auto price = prices.find("kwh")) parsed.kwh = price->number(Sign::kNotNegative);
  parsed.pue = prices.number_or("pue", 1);
  return parsed;
}

}  // namespace epochcast::studies
