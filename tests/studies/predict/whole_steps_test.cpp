// Seeded properties of whole steps: folding changes them little, and their explanations are true.

#include <cmath>
#include <map>

#include "core/parallel.hpp"
#include "tests/jobs.hpp"
#include "tests/random_jobs.hpp"

namespace epochcast::tests {
namespace {

Json step_of(const Input& job, bool exhaustive = false) {
  return predict(job, Calibration::shipped(), {{.exhaustive = exhaustive}, false}).result;
}

/// `answer` for each job, on all cores.
template <class Answer>
auto for_each_job(const std::vector<Input>& jobs, const Answer& answer) {
  std::vector<decltype(answer(jobs.front()))> answers(jobs.size());
  parallel_for(jobs.size(), [&](std::size_t i) { answers[i] = answer(jobs[i]); });
  return answers;
}

TEST(WholeSteps, NineteenInTwentyAgreeWithTheExhaustiveRunAndTheFarOnesWarn) {
  struct Comparison {
    double error;
    bool warned;
  };
  const std::vector<Input> jobs = RandomJobs(12).next(200);
  const auto comparisons = for_each_job(jobs, [](const Input& job) {
    const Json folded = step_of(job);
    return Comparison{std::abs(folded["step_s"].get<double>() / step_of(job, true)["step_s"].get<double>() - 1),
                      folded["warnings"].dump().find("folded approximately") != std::string::npos};
  });
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    EXPECT_TRUE(comparisons[i].error <= 0.1 || comparisons[i].warned) << comparisons[i].error << " " << jobs[i].json();
  }
  EXPECT_LE(std::ranges::count_if(comparisons, [](Comparison each) { return each.error > 0.05; }), jobs.size() / 20);
  // A warning on every job would say nothing.
  EXPECT_LE(std::ranges::count_if(comparisons, &Comparison::warned), jobs.size() / 5);
}

/// What a buyer can improve: the figures of a platform that it changes, and the limits that stand for it.
struct Upgrade {
  std::vector<std::string> figures;
  bool is_a_time;
  std::vector<std::string> limits;
};

const std::vector<Upgrade> kUpgrades{
    {{"network.link_bandwidth"}, false, {"NIC", "torus link", "leaf uplink", "local link", "group link"}},
    {{"network.latency", "network.hop_latency"}, true, {"message latency"}},
    {{"node.fabric.bandwidth"}, false, {"node fabric", "device link"}},
    {{"node.fabric.latency"}, true, {"node fabric latency"}},
    {{"node.host_bandwidth"}, false, {"host link"}},
    {{"storage.shared.read_bandwidth"}, false, {"shared file system"}},
    {{"storage.shared.client_bandwidth"}, false, {"shared file system client"}},
    {{"node.device.peak.fp32"}, false, {"device arithmetic"}},
    {{"node.device.memory_bandwidth"}, false, {"device memory bandwidth"}},
    // Two resources at once are no rival to one, so this stands last.
    {{"node.host_bandwidth", "node.fabric.bandwidth"}, false, {"node fabric and host link"}},
};

/// The job with figures such as "5 GB/s" improved by `factor`.
Input upgraded(Input job, const Upgrade& upgrade, double factor) {
  for (const std::string& figure : upgrade.figures) {
    std::string pointer = "/platform/" + figure;
    std::ranges::replace(pointer, '.', '/');
    const std::string text = job.json().at(Json::json_pointer(pointer));
    std::size_t digits = 0;
    const double value = std::stod(text, &digits);
    job = job.with("platform." + figure,
                   fmt::format("{}{}", upgrade.is_a_time ? value / factor : value * factor, text.substr(digits)), "");
  }
  return job;
}

/// A part of a step whose limit is hardware, and the seconds that upgrades save of it.
struct Claim {
  std::string part, limit;
  double by_the_named, by_the_best;
};

std::vector<Claim> claims_about(const Input& job, double factor) {
  const Json before = step_of(job);
  std::vector<Json> after;
  after.reserve(kUpgrades.size());
  for (const Upgrade& upgrade : kUpgrades) after.push_back(step_of(upgraded(job, upgrade, factor)));
  std::vector<Claim> claims;
  for (const auto& entry : before["limits"]["step"].items()) {
    const std::string& part = entry.key();
    const std::string limit = entry.value();
    const auto named = std::ranges::find_if(
        kUpgrades, [&](const Upgrade& upgrade) { return std::ranges::count(upgrade.limits, limit) > 0; });
    if (named == kUpgrades.end()) continue;
    const auto time = [&](const Json& result) { return result["breakdown"]["step"][part + "_s"].get<double>(); };
    std::vector<double> savings;
    savings.reserve(after.size());
    for (const Json& result : after) savings.push_back(time(before) - time(result));
    const double by_the_named = savings[named - kUpgrades.begin()];
    savings.pop_back();
    claims.push_back({part, limit, by_the_named, std::ranges::max(savings)});
  }
  return claims;
}

TEST(WholeSteps, ImprovingTheNamedLimitShortensAPartMost) {
  const std::vector<Input> jobs = RandomJobs(13).next(200);
  const auto claims = for_each_job(jobs, [](const Input& job) { return claims_about(job, 1.1); });
  std::map<std::string, int> seen;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    for (const Claim& claim : claims[i]) {
      ++seen[claim.limit];
      EXPECT_GE(claim.by_the_named, 0.9 * claim.by_the_best - 1e-15)
          << claim.part << ": " << claim.limit << " in " << jobs[i].json();
    }
  }
  EXPECT_GE(seen.size(), 10);
}

TEST(WholeSteps, DeepcamOnAlpsIsLimitedByBandwidthAndSaysSo) {
  const Input job = json_input(R"({"platform": "alps", "workload": "deepcam", "nodes": 256})");
  const auto communication = [](const Input& scenario) {
    return step_of(scenario)["breakdown"]["step"]["communication_s"].get<double>();
  };
  EXPECT_EQ(step_of(job)["limits"]["step"]["communication"], "NIC");
  EXPECT_LT(communication(job.with("platform.network.link_bandwidth", "400 Gbit/s", "")),
            0.8 * communication(job.with("platform.network.latency", "0 us", "")));
}

}  // namespace
}  // namespace epochcast::tests
