#include "studies/tables/run_synonyms.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/input/text.hpp"
#include "studies/tables/run_throughput.hpp"

namespace epochcast::studies {
namespace {

/// ZeRO's stage, by FSDP's name for it or by whether FSDP is on.
std::optional<double> sharding_of_fsdp(const ForeignCell& given) {
  const std::string word = given.cell.is_text() ? lower_case(given.cell.text()) : "";
  if (word.starts_with("shard_grad_op")) return 2;
  if (word == "no_shard" || word == "none") return 0;
  return word.starts_with("full") || given.cell.flag() ? 3 : 0;
}

Count passes_per_update(const ForeignCell& given) { return given.row.count_or("grad_accumulation", 1); }

/// The figure may describe the machine, whose last node the job does not fill.
std::optional<double> nodes_by_devices_per_node(const ForeignCell& given) {
  if (!given.row.has("devices")) return std::nullopt;
  return std::ceil(given.row.at("devices").number() / given.cell.count());
}

std::optional<double> devices_by_devices_per_node(const ForeignCell& given) {
  if (given.row.has("devices") || !given.row.has("nodes")) return std::nullopt;
  return given.row.at("nodes").count(1, kMostNodes) * given.cell.count(1, kMostNodes);
}

std::optional<double> batch_of_one_device(const ForeignCell& given) {
  if (const Count sharing = given.row.count_or("model_parallel", 1); sharing > 1) {
    given.cell.fail(fmt::format(
        "is ambiguous where {} devices share each sample; state the batch of one replica as `local_batch`", sharing));
  }
  return given.cell.count();
}

/// Trainers count the global batch over an update, and `global_batch` is that of a pass. Beside a `local_batch` a
/// scenario takes either.
std::optional<double> global_batch_of_update(const ForeignCell& given) {
  const Count batch = given.cell.count();
  const Count passes = passes_per_update(given);
  if (passes > 1 && given.row.has("global_batch")) return std::nullopt;
  if (given.row.has("local_batch")) return batch;
  if (batch % passes != 0)
    given.cell.fail(fmt::format("{} does not divide into the {} passes of an update", batch, passes));
  return batch / passes;
}

std::optional<double> time_in_its_unit(const ForeignCell& given) { return given.cell.number() * given.unit_s; }

/// Some trainers call a pass a step, and others an update.
void refuse_step_with_accumulation(const ForeignCell& given) {
  if (passes_per_update(given) == 1) return;
  given.cell.fail(
      fmt::format("is ambiguous with a grad_accumulation of {}; name it for what it counts, as in `update_ms` or "
                  "`updates_per_s` for the optimizer's updates, and `pass_ms` or `passes_per_s` for single passes",
                  passes_per_update(given)));
}

std::optional<double> pass_by_pass_rate(const ForeignCell& given) { return given.unit_s / given.cell.number(); }

std::optional<double> pass_by_step_time(const ForeignCell& given) {
  refuse_step_with_accumulation(given);
  return time_in_its_unit(given);
}

std::optional<double> pass_by_step_rate(const ForeignCell& given) {
  refuse_step_with_accumulation(given);
  return pass_by_pass_rate(given);
}

/// Without accumulation, the time of a pass or of an update is more likely one part of the step.
std::optional<double> pass_by_pass_time(const ForeignCell& given) {
  return passes_per_update(given) > 1 ? time_in_its_unit(given) : std::nullopt;
}

std::optional<double> pass_by_update_time(const ForeignCell& given) {
  const std::optional<double> update = pass_by_pass_time(given);
  return update ? std::optional(*update / passes_per_update(given)) : std::nullopt;
}

std::optional<double> pass_by_update_rate(const ForeignCell& given) {
  return given.unit_s / given.cell.number() / passes_per_update(given);
}

template <Throughput::Counts counts, Throughput::Of of>
std::optional<double> pass_by_throughput(const ForeignCell& given) {
  return step_of_throughput({counts, of, given.cell.number() / given.unit_s}, given.cell, given.row).value();
}

/// Words before a measurement's name that change nothing. "train/it_per_s" has become train_per_it_per_s. What follows
/// must not be `it_s`, which is written both for a time and for a rate.
constexpr std::string_view kMeasurementPrefix =
    "((avg|average|mean|median|train|training|throughput|speed)_(per_)?)*(?!(it|iter)_s$)";

/// For a step: step_ms, step_time_ms, ms_per_step, time_per_step_ms, step_time_ms_per_step.
ColumnPattern time_names(std::string_view of, std::string_view units) {
  return ColumnPattern(fmt::format(
      "{0}(({1})(_?time|_duration)?_(in_)?({2})(_per_({1}))?|(time_)?({2})_per_({1})|(elapsed_)?time_per_({1})_({2}))",
      kMeasurementPrefix, of, units));
}

ColumnPattern rate_names(std::string_view of) {
  return ColumnPattern(fmt::format("{}({})_(per_s|s|per_min)", kMeasurementPrefix, of));
}

ColumnPattern per_device_rate_names(std::string_view of) {
  return ColumnPattern(
      fmt::format("{0}(({1})_(per_)?s_per_{2}|({1})_per_{2}_per_s|(throughput_)?per_{2}_(throughput_)?({1})_per_s)",
                  kMeasurementPrefix, of, "(gpu|device)"));
}

std::vector<Synonym> run_setting_synonyms() {
  constexpr auto kCount = Synonym::Holds::kCount;
  const ColumnPattern per_node("((n|num)_?)?(gpus?|devices|accelerators)_per_node|nproc_per_node");
  return {
      platform_synonym(),
      {"workload", ColumnPattern("model(_name)?")},
      precision_synonym(),
      {"tensor_parallel", ColumnPattern("tp(_size|_degree)?|tensor(_model)?_parallel_(size|degree)")},
      {"pipeline_parallel", ColumnPattern("pp(_size|_degree)?|pipeline(_model)?_parallel_(size|degree)")},
      {"context_parallel", ColumnPattern("(cp|context_parallel)_(size|degree)")},
      {"expert_parallel", ColumnPattern("(ep|expert(_model)?_parallel)_(size|degree)")},
      {"sharding", ColumnPattern("zero(_stage)?")},
      {"sharding", ColumnPattern("fsdp"), kCount, sharding_of_fsdp},
      {"recompute", ColumnPattern("(grad|gradient|activation)_checkpointing")},
      count_synonym("sequence_length", "(max_)?(seq|sequence|context)_?(len|length)"),
      count_synonym("model_parallel", "(mp|model_parallel)_(size|degree)"),
      count_synonym("grad_accumulation",
                    "((grad|gradient)_)?(accum|accumulation)(_steps)?|grad_acc(_steps)?|accumulate_grad_batches"),
      count_synonym("train_samples", "num_train(ing)?_(samples|examples|images)|train(ing)?_set_size"),
      nodes_synonym(),
      devices_synonym("devices"),
      {"nodes", per_node, kCount, nodes_by_devices_per_node},
      {"devices", per_node, kCount, devices_by_devices_per_node},
      count_synonym("local_batch", "local_(batch_?size|bs)|batch(_size)?_per_replica"),
      {"local_batch",
       ColumnPattern("(train_)?(batch|batch_?size|bs)_per_(gpu|device|rank)|"
                     "per_(gpu|device|rank)_(train_)?(batch|batch_?size|bs)"),
       kCount, batch_of_one_device},
      {"global_batch", ColumnPattern("gbs|(global|total|effective)_(train_)?(batch|batch_?size|bs)"), kCount,
       global_batch_of_update},
      count_synonym("micro_batch", "mbs|(train_)?micro_?batch(_size)?(_per_gpu)?"),
  };
}

}  // namespace

std::vector<Synonym> run_synonyms() {
  using enum Throughput::Counts;
  using enum Throughput::Of;
  constexpr std::string_view kShort = "us|ms|s";  // `step_time_min` is more likely a minimum than minutes.
  constexpr std::string_view kLong = "ms|s|min|h";
  constexpr std::string_view kSampleWords = "samples?|images?|imgs?|examples|sequences|seqs?";
  constexpr std::string_view kTokenWords = "tokens?|toks?";
  std::vector<Synonym> synonyms = run_setting_synonyms();
  const auto measured = [&](std::string_view column, ColumnPattern names, decltype(Synonym::convert) convert) {
    synonyms.push_back({column, std::move(names), Synonym::Holds::kMeasurement, convert});
  };
  measured("train_epoch_s", time_names("epoch", kLong), time_in_its_unit);
  measured("eval_s", time_names("eval|evaluation|validation", kLong), time_in_its_unit);
  measured("staging_s", time_names("staging", kLong), time_in_its_unit);
  measured("time_to_train_s", time_names("time_to_train", kLong), time_in_its_unit);
  measured("step_s", time_names("step|it|iter|iteration|batch", kShort), pass_by_step_time);
  measured("step_s", rate_names("steps|its?|iters?|iterations|batches"), pass_by_step_rate);
  measured("step_s", time_names("update", kShort), pass_by_update_time);
  measured("step_s", rate_names("updates"), pass_by_update_rate);
  measured("step_s", time_names("pass", kShort), pass_by_pass_time);
  measured("step_s", rate_names("passes"), pass_by_pass_rate);
  measured("step_s", rate_names(kSampleWords), pass_by_throughput<kSamples, kJob>);
  measured("step_s", per_device_rate_names(kSampleWords), pass_by_throughput<kSamples, kDevice>);
  measured("step_s", rate_names(kTokenWords), pass_by_throughput<kTokens, kJob>);
  measured("step_s", per_device_rate_names(kTokenWords), pass_by_throughput<kTokens, kDevice>);
  return synonyms;
}

std::vector<LookAlike> run_look_alikes() {
  constexpr std::string_view kCounting = "n|nb|num|number|of|no|total|count|size|used|alloc|allocated|mpi";
  return {
      {names_made_of("batch|bs|bsz", "size|sz|mini|train|training|node|gpu|device|worker|process|per"),
       {"local_batch", "global_batch", "micro_batch"},
       "is ambiguous: it may be the batch of one device or of the whole job; rename it to `local_batch` or "
       "`global_batch`, or state one of them with --set",
       holds_a_number},
      {names_made_of("nodes?|hosts|servers|machines", kCounting),
       {"nodes", "devices"},
       "looks like the size of the job, which would otherwise be defaulted; state `nodes` or `devices`, as a column or "
       "with --set",
       holds_a_number},
      {names_made_of("gpus?|tpus?|gcds?|devices|accelerators|chips|cards|ranks|procs?|processes|tasks|replicas|dp|"
                     "data_parallel",
                     fmt::format("{}|per_node", kCounting)),
       {"devices"},
       "looks like the number of devices, which would otherwise be defaulted; state `devices`, for the whole job, as a "
       "column or with --set",
       holds_a_number},
      precision_look_alike(),
      {names_made_of("accum|accumulate|accumulated|accumulation|gas|update_freq|micro_?batches",
                     "n|num|grad|grads|gradient|steps?|iters?|batches|freq|frequency|factor"),
       {"grad_accumulation"},
       "looks like gradient accumulation, which would otherwise be taken as none; state `grad_accumulation`, the "
       "passes for each update, as a column or with --set",
       holds_more_than_one},
      {names_made_of("parallel|parallelism|mp", "model|tensor|pipeline|pipe|spatial|size|degree|ways?"),
       {"model_parallel"},
       "looks like model parallelism, which would otherwise be defaulted; state `model_parallel`, the devices in one "
       "replica, as a column or with --set",
       holds_more_than_one},
  };
}

}  // namespace epochcast::studies
