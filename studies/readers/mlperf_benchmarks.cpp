#include "studies/readers/mlperf_benchmarks.hpp"

#include <algorithm>
#include <array>

namespace epochcast::studies {

const MlperfBenchmark& mlperf_benchmark(std::string_view name) {
  using enum MlperfSuite;
  static constexpr MlperfBenchmark kUnlisted;
  static constexpr auto kBenchmarks = std::to_array<MlperfBenchmark>({
      {.name = "cosmoflow", .suite = kHpc},
      {.name = "deepcam", .suite = kHpc},
      {.name = "oc20", .suite = kHpc, .workload = "opencatalyst"},
      {.name = "openfold", .suite = kHpc},
      {.name = "resnet", .suite = kTraining, .workload = "resnet50"},
      {.name = "retinanet", .suite = kTraining, .train_samples = 1'170'301, .eval_samples = 24'781},
      {.name = "unet3d", .suite = kTraining, .epoch_is_evaluation_interval = true, .unscored_runs = 4},
      {.name = "gpt3", .suite = kTraining, .workload = "gpt3-175b", .sequence_length = 2048, .eval_samples = 5660},
      {.name = "llama2_70b_lora", .suite = kTraining, .workload = "llama2-70b-lora", .sequence_length = 8192},
      {.name = "llama31_8b", .suite = kTraining, .workload = "llama3-8b", .sequence_length = 8192},
      {.name = "llama31_405b",
       .suite = kTraining,
       .workload = "llama3.1-405b",
       .sequence_length = 8192,
       .vocabulary = 32'000},
      {.name = "bert", .suite = kTraining},
      {.name = "dlrm", .suite = kTraining},
      {.name = "dlrm_dcnv2", .suite = kTraining},
      {.name = "flux1", .suite = kTraining},
      {.name = "gnmt", .suite = kTraining},
      {.name = "gnn", .suite = kTraining},
      {.name = "maskrcnn", .suite = kTraining},
      {.name = "minigo", .suite = kTraining},
      {.name = "rgat", .suite = kTraining},
      {.name = "rnnt", .suite = kTraining},
      {.name = "ssd", .suite = kTraining},
      {.name = "stable_diffusion", .suite = kTraining},
      {.name = "transformer", .suite = kTraining},
  });
  const auto* found = std::ranges::find(kBenchmarks, name, &MlperfBenchmark::name);
  return found == kBenchmarks.end() ? kUnlisted : *found;
}

}  // namespace epochcast::studies
