#include "studies/calibration/migration.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bindings/verbs/arguments.hpp"
#include "core/fit/posterior.hpp"
#include "core/input/table.hpp"
#include "models/parameters/runs.hpp"
#include "studies/calibration/calibration_file.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kRefitAdvice = "a refit would do better";

std::string fixture_path(std::string_view name) { return fmt::format("tests/frozen/v1-calibrations/{}", name); }

nlohmann::json stored_fit(std::string_view name) {
  return nlohmann::json::parse(read_file(fixture_path(name) + ".json.gz", kLargestJsonBytes));
}

/// The file as the release wrote it. The folder's README says how it is stored.
Json written_by_release(const std::string& table) {
  static const nlohmann::json released = stored_fit("released");
  nlohmann::json file = table.ends_with("from-scratch") ? nlohmann::json() : released;
  file.merge_patch(stored_fit(table));
  for (nlohmann::json& domain : file["domains"]) {
    std::vector<std::string> prints;
    for (const auto& print : domain["measurements"].items()) prints.push_back(print.key());
    domain["measurements"] = fmt::to_string(fmt::join(prints, " "));
    nlohmann::json parameters = nlohmann::json::array();
    for (std::size_t i = 0; i < domain["parameters"].size(); ++i) {
      nlohmann::json parameter = std::move(domain["parameters"][std::to_string(i)]);
      std::vector<std::string> entries;
      for (const auto& entry : parameter["information"].items())
        entries.push_back(entry.key() + ':' + entry.value().get<std::string>());
      parameter["information"] = fmt::to_string(fmt::join(entries, " "));
      parameters.push_back(std::move(parameter));
    }
    domain["parameters"] = std::move(parameters);
  }
  return Json(file);
}

Json answer_of(std::string_view verb, const Json& arguments, Session& session) {
  const auto found = std::ranges::find(verbs(), verb, &Verb::name);
  return run_verb(*found, Input(arguments, "test"), session);
}

Json answer_of(std::string_view verb, const Json& arguments) {
  Session session;
  return answer_of(verb, arguments, session);
}

std::vector<std::string> warnings_of(const Json& result) {
  return result.value("warnings", std::vector<std::string>());
}

class FormatOneCalibration : public testing::TestWithParam<std::string> {};

TEST_P(FormatOneCalibration, KeepsWhatItLearnt) {
  const Scratch scratch;
  const std::string table = fixture_path(GetParam() + ".csv");
  const std::string file = scratch.write("fitted.json", written_by_release(GetParam()).dump());
  const Json own = answer_of("predict", {{"table", table}, {"calibration", file}});
  const Json shipped = answer_of("predict", {{"table", table}});
  std::size_t compared = 0;
  for (const Input& line : parse_csv(read_file(fixture_path("ratios.txt"), kLargestJsonBytes), "ratios.txt")) {
    const std::string field = line.at("field").text();
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (own[i].at("id") != line.at("id").text()) continue;
      ASSERT_FALSE(own[i].contains("error")) << own[i];
      const double ratio = own[i].at(field).get<double>() / shipped[i].at(field).get<double>();
      EXPECT_NEAR(ratio / line.at("ratio").number(), 1, 0.15) << own[i].at("id") << ' ' << field;
      EXPECT_THAT(warnings_of(own[i]), Contains(HasSubstr(kRefitAdvice)));
      ++compared;
    }
  }
  EXPECT_GE(compared, own.size());

  const Json scored = answer_of("validate", {{"tables", {table}}, {"calibration", file}});
  EXPECT_GE(scored.at("rows").size(), own.size() - 1);
  for (const Json& row : scored.at("rows")) {
    ASSERT_TRUE(row.contains("interval")) << row;
    EXPECT_LT(row["interval"][0], row["measured"]) << row;
    EXPECT_GT(row["interval"][1], row["measured"]) << row;
  }
}

INSTANTIATE_TEST_SUITE_P(Tables, FormatOneCalibration,
                         testing::Values("runs-compute", "runs-faster", "runs-communication", "runs-split",
                                         "runs-batchnorm", "runs-input", "runs-staging", "runs-from-scratch",
                                         "sync-methods", "collectives", "layers", "networks", "storage", "updates"),
                         [](const auto& table) {
                           std::string name = table.param;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

TEST(Migration, EveryVerbAdvisesARefit) {
  const Scratch scratch;
  const Json old = written_by_release("runs-from-scratch");
  const std::string table = fixture_path("runs-compute.csv");
  const std::string job = scratch.write("job.json", R"({"schema": 1, "platform": "abci", "workload": "resnet18"})");
  const std::vector<std::pair<std::string, Json>> questions{
      {"predict", {{"scenario", job}}},
      {"sweep", {{"scenario", job}, {"vary", {"nodes=1,2"}}}},
      {"sweep", {{"scenario", job}, {"vary", {"nodes=1,2"}}, {"points", "0..1"}}},
      {"search", {{"scenario", job}, {"vary", {"nodes=1,2"}}, {"minimize", {"step_s"}}}},
      {"compare", {{"scenarios", {job, job}}}},
      {"collective", {{"platform", "abci"}, {"op", "allreduce"}, {"size", "1 MB"}, {"nodes", 2}}},
      {"layers", {{"workload", "resnet18"}, {"device", "a40"}}},
      {"validate", {{"tables", {table}}}},
      {"calibrate", {{"tables", {table}}, {"output", scratch.path("new.json")}}}};
  for (auto [verb, arguments] : questions) {
    Session session;
    arguments["calibration"] = old;
    const Json result = answer_of(verb, arguments, session);
    EXPECT_THAT(warnings_of(result.is_array() ? result.back() : result), Contains(HasSubstr(kRefitAdvice)).Times(1))
        << verb;
    EXPECT_THAT(session.notes.warnings, Contains(HasSubstr(kRefitAdvice))) << verb;
  }
  const Json afresh = answer_of("predict", {{"scenario", job}, {"calibration", scratch.path("new.json")}});
  EXPECT_THAT(warnings_of(afresh), Not(Contains(HasSubstr(kRefitAdvice))));
}

TEST(Migration, AFitInFormatTwoMovesTodaysAsItMovedItsOwn) {
  const ReleasedDomain released = shipped_in_format(2).at("runs");
  Posterior written{.measurements = released.measurements};
  for (const auto& [name, value] : released.values) written.estimates.push_back({&Parameter::named(name, 1), value});
  written.estimates.push_back({&Parameter::named("runs.platform.ours.compute", 0.11), 0.25});
  Json file = Calibration().with("runs", written).to_json();
  file["schema"] = 2;
  const Calibration opened = open_calibration(Input(file, "old.json"));
  EXPECT_THAT(opened.warning(), HasSubstr(kRefitAdvice));
  EXPECT_EQ(opened.effect("runs.platform.ours.compute", 0.11).value(), 0.25);
  for (const char* name : {"runs.family.dc-nv.host", "runs.tuned.compute"})
    EXPECT_EQ(opened.effect(name, 1).value(), Calibration::shipped().effect(name, 1).value()) << name;
}

TEST(Migration, ALaterFormatIsRefused) {
  EXPECT_THAT(refusal([] { return open_calibration(json_input(R"({"schema": 5, "domains": {}})")); }),
              HasSubstr("schema: format 5 is newer"));
}

/// Runs fitted to these rows, with an information of 100 on each parameter.
Calibration fit_of(const std::vector<std::pair<std::string, double>>& values, std::vector<std::uint32_t> rows) {
  Posterior posterior{.residual_sd = {{"step_s", 0.05}}, .measurements = std::move(rows)};
  for (const auto& [name, value] : values) {
    const auto index = static_cast<std::uint32_t>(posterior.estimates.size());
    posterior.estimates.push_back({&Parameter::named("runs." + name, 1), value});
    posterior.information.push_back({index, index, 100});
  }
  return Calibration().with("runs", std::move(posterior));
}

class MigrationToAChangedModel : public testing::Test {
 protected:
  [[nodiscard]] Calibration migrated(const Calibration& written) const {
    const ReleasedFit released{{"runs", {{{"runs.all.compute", 0.5}, {"runs.all.start", 1}}, {1, 2}}}};
    const std::vector<Succession> successions{
        {.domain = "runs", .term = "start", .successor = &run_term::kWarmUp},
        {.domain = "runs", .term = "stalls", .successor = &run_term::kCompute, .weight = 0.25},
        {.domain = "runs", .term = "split", .successor = &run_term::kWarmUp, .weight = 0.5, .besides = true},
        {.domain = "runs", .term = "gone"}};
    return migrate(written, released, today_, successions);
  }
  static double value(const Calibration& calibration, const std::string& name) {
    return calibration.effect("runs." + name, 1).value();
  }

  Calibration today_ = fit_of({{"all.compute", -1}, {"all.warm_up", 2}, {"all.new", 3}}, {1, 2, 9});
};

TEST_F(MigrationToAChangedModel, AUsersShiftMovesTodaysFit) {
  const Calibration result = migrated(
      fit_of({{"all.compute", 0.75}, {"all.start", 1.5}, {"all.stalls", 2}, {"stack.ours.start", -1}, {"all.gone", 1}},
             {1, 2, 7}));
  EXPECT_EQ(value(result, "all.compute"), -1 + 0.25 + 0.25 * 2);
  EXPECT_EQ(value(result, "all.warm_up"), 2 + 0.5);
  EXPECT_EQ(value(result, "stack.ours.warm_up"), -1);
  EXPECT_EQ(value(result, "all.new"), 3);
  ASSERT_EQ(result.posterior("runs").estimates.size(), 4U);
  for (const Posterior::Estimate& each : result.posterior("runs").estimates) {
    EXPECT_NEAR(result.variance(result.effect(each.parameter->name, 1), "runs"), 1.0 / 101, 1e-12);
  }
  EXPECT_THAT(result.posterior("runs").measurements, testing::ElementsAre(1, 2, 7, 9));
  EXPECT_GT(result.residual_sd("runs", "step_s", 0), 0.15);
}

TEST_F(MigrationToAChangedModel, ATermThatGaveUpPartOfItsWorkMovesItsSuccessorToo) {
  const Calibration result = migrated(fit_of({{"all.compute", 0.5}, {"all.start", 1}, {"all.split", 1}}, {1, 2, 7}));
  EXPECT_EQ(value(result, "all.split"), 1);
  EXPECT_EQ(value(result, "all.warm_up"), 2 + 0.5);
  EXPECT_FALSE(migrated(fit_of({{"all.split", 1}}, {7})).knows("runs.all.warm_up"));
}

TEST_F(MigrationToAChangedModel, AnUntouchedDomainBecomesTodays) {
  EXPECT_EQ(migrated(fit_of({{"all.compute", 0.5}, {"all.start", 1}}, {1, 2})).to_json(), today_.to_json());
}

TEST_F(MigrationToAChangedModel, AFitFromScratchTakesNothingFromTodays) {
  const Calibration result = migrated(fit_of({{"all.compute", 0.75}, {"all.start", 1.5}}, {7}));
  EXPECT_EQ(value(result, "all.compute"), 0.75);
  EXPECT_EQ(value(result, "all.warm_up"), 1.5);
  EXPECT_FALSE(result.knows("runs.all.new"));
  EXPECT_TRUE(migrated(Calibration()).posterior("runs").estimates.empty());
}

}  // namespace
}  // namespace epochcast::tests
