#include "studies/formats/sync_format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "models/collectives/algorithm.hpp"
#include "platforms/platform.hpp"

namespace epochcast::studies {
namespace {

using SyncKeys = std::vector<std::string_view>;

/// By SyncMethod, besides `method` and `precision`.
const std::array<SyncKeys, kSyncMethodNames.size()> kKeysOfMethod{{
    {"algorithm", "bucket", "overlap"},
    {"algorithm", "bucket", "overlap", "cycle", "cache"},
    {"servers", "bucket", "overlap", "partition"},
    {"algorithm", "bcast_algorithm"},
    {"algorithm", "bcast_algorithm"},
    {"algorithm", "bcast_algorithm", "bucket"},
    {"algorithm", "host_memory_bandwidth", "tolerance", "max_events"},
    {"servers", "wait_for", "after_push", "max_staleness", "max_lead", "host_memory_bandwidth", "tolerance",
     "max_events"},
}};

/// The settings that the method reads.
Input own_settings(const Input& sync, SyncMethod method, Notes& notes) {
  SyncKeys all{"method", "precision"};
  for (const SyncKeys& keys : kKeysOfMethod) all.insert(all.end(), keys.begin(), keys.end());
  std::sort(all.begin(), all.end());
  all.erase(std::unique(all.begin(), all.end()), all.end());
  sync.allow(all);
  const auto index = static_cast<std::size_t>(method);
  const SyncKeys& own = kKeysOfMethod[index];
  Input kept = sync;
  for (const auto& [key, value] : sync.members()) {
    if (key == "method" || key == "precision" || std::find(own.begin(), own.end(), key) != own.end()) continue;
    notes.warn(fmt::format("sync.{} has no effect on the method {}", key, kSyncMethodNames[index]));
    kept = kept.with(key, nullptr, "");
  }
  return kept;
}

void parse_buckets(const Input& sync, SyncSpec& spec) {
  constexpr Bytes kMebibyte{1 << 20};
  // The defaults are PyTorch DDP's, Horovod's and BytePS's.
  Bytes usual;
  if (spec.method == SyncMethod::kAllreduce) usual = 25 * kMebibyte;
  if (spec.method == SyncMethod::kHorovod) usual = 128 * kMebibyte;
  if (spec.method == SyncMethod::kScB || spec.method == SyncMethod::kScOb) usual = Bytes(kUnlimited.value());
  spec.bucket = sync.quantity_or("bucket", usual, Sign::kNotNegative);
  spec.first_bucket = spec.method == SyncMethod::kAllreduce && !sync.has("bucket") ? kMebibyte : spec.bucket;
  spec.overlap = sync.flag_or("overlap", true);
  spec.cycle = sync.quantity_or("cycle", Seconds(1e-3), Sign::kNotNegative);
  spec.cache = sync.flag_or("cache", true);
  spec.partition = sync.quantity_or("partition", Bytes(4'096'000));
}

ServerPolicy parse_policy(const Input& sync) {
  ServerPolicy policy;
  policy.wait_for = sync.count_or("wait_for", 1);
  if (const auto after = sync.find("after_push"))
    policy.after_push = static_cast<AfterPush>(after->choice(kAfterPushNames));
  policy.max_staleness = sync.count_or("max_staleness", policy.max_staleness, 0);
  policy.max_lead = sync.count_or("max_lead", policy.max_lead, 0);
  if (sync.has("max_lead") && policy.after_push != AfterPush::kContinue) {
    sync.fail("max_lead", R"(applies only where after_push is "continue")");
  }
  return policy;
}

}  // namespace

SyncSpec parse_sync(const Input& sync, Notes& notes) {
  constexpr Count kMostEvents = 1'000'000'000;
  SyncSpec spec;
  if (const auto method = sync.find("method")) spec.method = static_cast<SyncMethod>(method->choice(kSyncMethodNames));
  const Input own = own_settings(sync, spec.method, notes);
  spec.source = Source(own);
  const auto read_algorithm = [&](std::string_view key, CollectiveOp op, std::string& name) {
    name = own.text_or(key, name);
    if (own.has(key) && name != "default") find_algorithm(op, name, own.at(key).where());
  };
  read_algorithm("algorithm", spec.rooted() ? CollectiveOp::kReduce : CollectiveOp::kAllreduce, spec.algorithm);
  read_algorithm("bcast_algorithm", CollectiveOp::kBcast, spec.bcast_algorithm);
  if (const auto precision = own.find("precision")) {
    spec.gradient_scale = std::array{1.0, 0.5, 0.5, 0.25}.at(precision->choice({"fp32", "fp16", "bf16", "fp8"}));
  }
  parse_buckets(own, spec);
  spec.servers = own.count_or("servers", 0, 1, kMostNodes);
  spec.policy = parse_policy(own);
  spec.settling = {own.number_or("tolerance", spec.settling.tolerance),
                   own.count_or("max_events", spec.settling.max_events, 1, kMostEvents)};
  if (spec.settling.tolerance >= 1) own.fail("tolerance", "must be below 1; 0.01 is 1%");
  if (const auto memory = own.find("host_memory_bandwidth")) spec.host_memory_bandwidth = memory->quantity<Bandwidth>();
  return spec;
}

}  // namespace epochcast::studies
