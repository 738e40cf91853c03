// Four layers of 6.25 ms forward, 12 ms backward and 50 MB each, on two nodes. 50 MB cross a link in 2 ms, and a ring
// all-reduces them in 2 ms. With the optimiser's 1 ms, the device alone takes 74 ms.

#include <cmath>

#include "core/distributions/distribution.hpp"
#include "models/training/buckets.hpp"
#include "tests/jobs.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

/// The samples come over a link of their own, so that the gradients have the network to themselves.
double step_ms(std::string_view sync, std::string_view more = "{}") {
  const Input job = textbook_job(more)
                        .with("platform.storage.shared.via", "own-link", "")
                        .with("sync", nullptr, "")
                        .with("sync", Json::parse(sync), "test");
  return 1e3 * predicted(job)["step_s"].get<double>();
}

constexpr std::string_view kSlowLinks = R"({"platform": {"network": {"link_bandwidth": "2.5 GB/s"}}})";

TEST(Synchronous, KnownAnswer8Stragglers) {
  const auto* job = R"({"nodes": 2000, "slow_ranks": [{"count": 1, "factor": 1.5}], "workload": {"sample_size": "1 kB",
      "optimizer_time": "0 ms", "layers": [{"op": "timed", "forward": "30 ms", "backward": "70 ms", "gradient": "0 B"}]}})";
  EXPECT_NEAR(textbook(job, "step_s"), 0.150, 1e-9);

  const Input delayed = textbook_job(job)
                            .with("slow_ranks", nullptr, "")
                            .with("workload.layers.0.backward", "71 ms", "")
                            .with("jitter", {{"distribution", "exponential"}, {"shift", "100 ms"}}, "");
  EXPECT_NEAR(predicted(delayed)["step_s"], 0.108178, 1e-6);
  const Json sampled = predict(delayed, Calibration(), {.simulation = {.exhaustive = true}}).result;
  const double error = sampled["monte_carlo"]["step_error_s"];
  // The longest of many exponential delays has a standard deviation of pi / sqrt(6) times their mean, or 1.28 ms.
  // So many ranks get just four steps.
  EXPECT_NEAR(error, 2 * 1.28e-3 / std::sqrt(4), 0.4e-3);
  EXPECT_NEAR(sampled["step_s"], 0.108178, 0.5 * error);
}

TEST(Synchronous, ASlowerDeviceHoldsBackTheRest) {
  const Input job = json_input(R"({"platform": "abci", "workload": "resnet18", "stack": "ideal", "nodes": 2})");
  const auto pass = [](const Input& scenario) {
    const Json parts = predicted(scenario)["breakdown"]["step"];
    return parts["compute_s"].get<double>() + parts["stragglers_s"].get<double>();
  };
  const double mixed = pass(job.merged(json_input(R"({"slow_ranks": [{"nodes": 1, "device": "p100-sxm2"}]})")));
  EXPECT_NEAR(mixed, pass(job.with("device", "p100-sxm2", "")), 1e-9);
  EXPECT_GT(mixed, 1.1 * pass(job));
}

TEST(Synchronous, HalfPrecisionHalvesTheBytes) {
  EXPECT_NEAR(step_ms(R"({"algorithm": "ring", "overlap": false})"), 82, 1e-6);
  EXPECT_NEAR(step_ms(R"({"algorithm": "ring", "overlap": false, "precision": "fp16"})"), 78, 1e-6);
}

TEST(Synchronous, HorovodWaitsForItsCycle) {
  // The last gradient is ready 48 ms into the backward pass, and the cycle after that starts at 50 ms.
  EXPECT_NEAR(step_ms(R"({"method": "horovod", "algorithm": "ring", "cycle": "10 ms"})"), 78, 1e-6);
  EXPECT_NEAR(step_ms(R"({"method": "horovod", "algorithm": "ring", "cycle": "0 ms"})"), 76, 1e-6);
  // On slow links, the reductions run back to back from the first gradient on, fused or not.
  EXPECT_NEAR(step_ms(R"({"method": "horovod", "algorithm": "ring", "cycle": "0 ms"})", kSlowLinks), 118, 1e-6);
}

TEST(Synchronous, FusionSavesLatency) {
  const auto* far = R"({"platform": {"network": {"latency": "20 ms"}}})";
  // A call takes 40 ms and 2 ms for each layer. While the first runs, the other three become ready.
  EXPECT_NEAR(step_ms(R"({"method": "horovod", "algorithm": "ring", "cycle": "0 s", "bucket": "0 B"})", far),
              38 + 4 * 42, 1e-6);
  EXPECT_NEAR(step_ms(R"({"method": "horovod", "algorithm": "ring", "cycle": "0 s", "bucket": "1 GB"})", far),
              38 + 42 + 46, 1e-6);
  EXPECT_NEAR(step_ms(R"({"method": "horovod", "algorithm": "ring", "cycle": "0 s"})", far), 38 + 42 + 44 + 42, 1e-6);
}

TEST(Synchronous, BucketsHoldEveryGradientOnceAndInOrder) {
  Generator random(3, 0);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<LayerWork> layers(1 + random() % 30);
    for (LayerWork& layer : layers) {
      layer.backward = Seconds(1e-4 * (random() % 50));
      layer.gradient = Bytes(1e6 * (random() % 3) * (random() % 20));
    }
    SyncSpec sync;
    sync.first_bucket = sync.bucket = Bytes(1e6 * (random() % 60));
    sync.overlap = random() % 4 > 0;
    sync.cycle = Seconds(1e-3 * (random() % 3));
    const FusionPace pace{.allreduce = [](Bytes size) { return size / Bandwidth(5e9); }, .interference = 0.2};
    for (const std::vector<Bucket>& buckets : {capped_buckets(layers, sync), fused_buckets(layers, sync, pace)}) {
      Bytes sent;
      Bytes made;
      std::size_t done = 0;
      for (const Bucket& bucket : buckets) {
        ASSERT_GE(bucket.layers, done);
        for (; done < bucket.layers; ++done) made += layers[layers.size() - 1 - done].gradient;
        ASSERT_LE((sent += bucket.bytes).value(), made.value());
      }
      for (; done < layers.size(); ++done) made += layers[layers.size() - 1 - done].gradient;
      ASSERT_EQ(sent.value(), made.value());
    }
  }
}

TEST(Synchronous, SCaffeHidesFirstTheBroadcastAndThenTheReduce) {
  const auto step = [](const std::string& method) {
    return step_ms(R"({"algorithm": "binomial", "bcast_algorithm": "binomial", "method": ")" + method + "\"}");
  };
  EXPECT_NEAR(step("sc-b"), 8 + 74 + 8, 1e-6);
  EXPECT_NEAR(step("sc-ob"), 2 + 74 + 8, 1e-6);
  EXPECT_NEAR(step("sc-obr"), 2 + 74 + 2, 1e-6);
}

TEST(Synchronous, AHierarchicalReduceBeatsABinomialOneOnLargeBuffers) {
  // On 64 ranks, 200 MB take six rounds of 8 ms by a binomial tree. Chains of eight need 8 ms and three such rounds.
  const auto* many = R"({"nodes": 64})";
  EXPECT_NEAR(step_ms(R"({"method": "sc-b", "algorithm": "binomial", "bcast_algorithm": "binomial"})", many),
              48 + 74 + 48, 1e-6);
  EXPECT_NEAR(step_ms(R"({"method": "sc-b", "algorithm": "cb-8", "bcast_algorithm": "binomial"})", many), 48 + 74 + 32,
              1);
}

TEST(Synchronous, PushPullPipelinesItsPartitions) {
  // With a server for each node, the last layer's push takes 2 ms, and the pull of its last tenth 0.2 ms more.
  EXPECT_NEAR(step_ms(R"({"method": "push-pull", "partition": "5 MB"})"), 76.2, 1e-6);
  EXPECT_NEAR(step_ms(R"({"method": "push-pull", "partition": "50 MB"})"), 78, 1e-6);
  EXPECT_NEAR(step_ms(R"({"method": "push-pull", "partition": "5 MB", "servers": 1})"), 78.4, 1e-6);
  EXPECT_NEAR(step_ms(R"({"method": "push-pull"})", R"({"nodes": 1})"), 74, 1e-6);
}

TEST(Synchronous, ExhaustiveAgreesForEveryMethod) {
  for (const char* method : {"allreduce", "horovod", "sc-b", "sc-ob", "sc-obr"}) {
    const Input job = textbook_job(R"({"nodes": 6, "sync": {"bcast_algorithm": "binomial"}})")
                          .with("sync.method", method, "")
                          .with("sync.algorithm", method[0] == 's' ? "binomial" : "ring", "");
    const double exhaustive = predict(job, Calibration(), {.simulation = {.exhaustive = true}}).result["step_s"];
    EXPECT_NEAR(predicted(job)["step_s"], exhaustive, 1e-7) << method;
  }
}

TEST(Synchronous, SettingsAreCheckedAndStrayOnesAreWarnedOf) {
  EXPECT_THAT(textbook_refusal(R"({"sync": {"method": "horovd"}})"), HasSubstr("did you mean \"horovod\""));
  EXPECT_THAT(textbook_refusal(R"({"sync": {"buckets": "1 MB"}})"), HasSubstr("sync.buckets"));
  EXPECT_THAT(textbook_refusal(R"({"sync": {"method": "horovod", "cycle": "-1 ms"}})"), HasSubstr("sync.cycle"));
  EXPECT_THAT(textbook_refusal(R"({"nodes": 4000, "sync": {"method": "push-pull"}})"), HasSubstr("sync.servers"));
  EXPECT_THAT(predicted(textbook_job(R"({"sync": {"cycle": "5 ms"}})"))["warnings"].dump(),
              HasSubstr("sync.cycle has no effect"));
}

}  // namespace
}  // namespace epochcast::tests
