#include "studies/formats/run_format.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "models/parameters/convergence.hpp"

namespace epochcast::studies {
namespace {

constexpr NumberType::Ceiling kWidestLevel{
    .value = 3, .refusal = "is the spread of a logarithm, and must be at most 3; 0.1 is 10%"};

struct StatedPoint {
  double batch = 0;
  std::optional<double> sd;
  bool apart = false;
};

struct StatedCurve {
  ConvergenceCurve curve;
  double cv = 0.06;  ///< For a point that states no spread.
};

const Section<StatedPoint>& point_fields() {
  using F = Field<StatedPoint>;
  static const Section<StatedPoint> fields(
      "convergence_point",
      {
          F::stored<&StatedPoint::batch>("global_batch", NumberType(),
                                         "Samples in an update. It rises from point to point.")
              .needed(),
          F::declared("epochs", NumberType(), "The mean that runs needed."),
          F::declared("samples", NumberType(), "In place of `epochs`: the mean that runs trained on."),
          F::stored<&StatedPoint::sd>("sd", NumberType(Sign::kNotNegative), "Between seeds, in the unit of the mean."),
          F::declared("from", TextType(), "The first `rules` under which it holds."),
          F::declared("until", TextType(), "The last `rules` under which it holds."),
          F::stored<&StatedPoint::apart>("apart", FlagType(), "No line joins it to the next point."),
      });
  return fields;
}

const Section<StatedCurve>& convergence_fields() {
  using F = Field<StatedCurve>;
  static const Section<StatedCurve> fields(
      "convergence",
      {
          F::declared("points", list_type(section_type("convergence_point")), "What runs needed at each batch."),
          F::stored<&StatedCurve::cv>("cv", NumberType(Sign::kNotNegative), "Between seeds, for a point without `sd`."),
          F::stored<&StatedCurve::curve, &ConvergenceCurve::level_sd>(
              "level_sd", NumberType(Sign::kPositive, kWidestLevel), "The doubt of the logarithm of the whole curve."),
          F::stored<&StatedCurve::curve, &ConvergenceCurve::calibrated_as>(
              "calibrated_as", TextType(), "The name under which its fitted terms are kept."),
          F::declared("source", any_type(), "Where the points come from, in any form."),
      });
  return fields;
}

}  // namespace

const Section<DataSettings>& data_fields() {
  using F = Field<DataSettings>;
  static const Section<DataSettings> fields(
      "",
      {
          F::stored<&DataSettings::staging>("staging", ChoiceType(kStagingNames),
                                            "Where the data is copied or cached."),
          F::stored<&DataSettings::staging_timed>("staging_timed", FlagType(),
                                                  "Whether staging counts in the time to train."),
          F::stored<&DataSettings::compression>("compression", ChoiceType(kCompressionNames),
                                                "Of the records as they are stored."),
          F::stored<&DataSettings::copies>("data_copies", NumberType(),
                                           "Copies of the data set that an instance stages."),
          F::stored<&DataSettings::broadcast_staging>("broadcast_staging", FlagType(),
                                                      "One instance reads, and sends to the others."),
          F::stored<&DataSettings::prefetch>("prefetch", CountType(0, 64), "Batches that the loader may hold ready."),
      });
  return fields;
}

const Section<GivenTimes>& given_fields() {
  using F = Field<GivenTimes>;
  static const Section<GivenTimes> fields(
      "given",
      {
          F::stored<&GivenTimes::train_epoch>("train_epoch", QuantityType<Seconds>(), "One epoch, training only."),
          F::stored<&GivenTimes::eval>("eval", QuantityType<Seconds>(Sign::kNotNegative), "One evaluation."),
          F::stored<&GivenTimes::staging>("staging", QuantityType<Seconds>(Sign::kNotNegative),
                                          "The copy before training."),
      });
  return fields;
}

const Section<Prices>& price_fields() {
  using F = Field<Prices>;
  static const Section<Prices> fields(
      "prices", {
                    F::stored<&Prices::node_hour>("node_hour", NumberType(Sign::kNotNegative),
                                                  "Of one node, without its electricity."),
                    F::stored<&Prices::kwh>("kwh", NumberType(Sign::kNotNegative), "Of electricity."),
                    F::stored<&Prices::lifetime>("lifetime", QuantityType<Seconds>(),
                                                 "Over which a node's price is written off."),
                    F::stored<&Prices::pue>("pue", NumberType(), "The site's power over that of the nodes."),
                });
  return fields;
}

const Section<RecordFormat>& record_fields() {
  using F = Field<RecordFormat>;
  static const Section<RecordFormat> fields(
      "data",
      {
          F::stored<&RecordFormat::compression_ratio>("compression_ratio", NumberType(),
                                                      "Of a compressed record or archive."),
          F::stored<&RecordFormat::samples_per_file>("samples_per_file", NumberType(),
                                                     "Samples read for each file opened."),
          F::stored<&RecordFormat::label_size>("label_size", QuantityType<Bytes>(Sign::kNotNegative), "Of one sample."),
          F::stored<&RecordFormat::replicated>("replicated", FlagType(), "Every node needs the whole data set."),
      });
  return fields;
}

std::vector<SectionInfo> convergence_sections() { return {convergence_fields(), point_fields()}; }

ConvergenceCurve parse_convergence(const Input& section, const Scenario& scenario) {
  // Runs that all stop at the same evaluation report a spread of 0, which only says that it is small.
  constexpr double kLeastStatedCv = 0.02;
  StatedCurve stated = convergence_fields().parse(
      section,
      {.curve = {.level_sd = convergence_term::kLevel.spreads.workload, .calibrated_as = scenario.workload->name}});
  const std::string rules(name_of(scenario.rules));
  std::vector<ReferencePoint>& points = stated.curve.points;
  for (const Input& item : section.at("points").items()) {
    point_fields().allow(item);
    if (rules < item.text_or("from", rules) || rules > item.text_or("until", rules)) continue;
    StatedPoint point;
    point_fields().read(item, point);
    if (!points.empty() && point.batch <= points.back().batch)
      item.fail("global_batch", "must rise from point to point");
    const double mean = item.at(item.has("samples") ? "samples" : "epochs").number();
    if (point.sd.value_or(0) > mean) item.fail("sd", "must not exceed the mean that it goes with");
    points.push_back({.batch = point.batch,
                      .epochs = item.has("samples") ? mean / scenario.samples_per_epoch : mean,
                      .cv = point.sd ? std::max(*point.sd / mean, kLeastStatedCv) : stated.cv,
                      .apart = point.apart});
  }
  if (points.empty()) section.fail("points", "has none for the rules " + rules);
  return std::move(stated.curve);
}

}  // namespace epochcast::studies
