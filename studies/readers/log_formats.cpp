#include <fmt/format.h>

#include <array>

#include "studies/readers/log_format.hpp"

namespace epochcast::studies {

void LogPlace::warn(std::string_view message) const {
  constexpr std::size_t kMostWarnings = 1000;
  if (notes->warnings.size() < kMostWarnings) notes->warn(fmt::format("{}: {}", path, message));
  if (notes->warnings.size() == kMostWarnings) notes->warn("further warnings about the logs are left out");
}

void LogPlace::limit(std::size_t count, std::size_t most, std::string_view what) const {
  if (count > most) fail(fmt::format("holds more than the limit of {} {}", most, what));
}

LogFormat mlperf_format();
LogFormat nccl_tests_format();
LogFormat nccl_json_format();
LogFormat rccl_json_format();
LogFormat rccl_csv_format();
LogFormat imb_format();
LogFormat osu_format();
LogFormat ior_format();
LogFormat mdtest_format();
LogFormat fio_format();
LogFormat kineto_format();
LogFormat tensorboard_format();
LogFormat megatron_format();
LogFormat torchtitan_format();
LogFormat hf_trainer_format();
LogFormat keras_format();
LogFormat tqdm_format();
LogFormat wandb_format();
LogFormat lightning_format();

std::span<const LogFormat> log_formats() {
  // Any trainer may print progress bars, so they come after the trainers.
  static const std::array formats{
      tensorboard_format(), mlperf_format(), nccl_tests_format(), nccl_json_format(),  rccl_json_format(),
      rccl_csv_format(),    imb_format(),    osu_format(),        ior_format(),        mdtest_format(),
      fio_format(),         kineto_format(), megatron_format(),   torchtitan_format(), hf_trainer_format(),
      keras_format(),       tqdm_format(),   wandb_format(),      lightning_format(),
  };
  return formats;
}

}  // namespace epochcast::studies
