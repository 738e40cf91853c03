#include "studies/formats/default_batch.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "models/parallel/divided_model.hpp"
#include "models/parallel/layout_rules.hpp"

namespace epochcast::studies {
namespace {

bool fits_device(const Scenario& job) { return scenario_memory(job).total() <= job.platform.node.device.memory; }

/// The key that sets the size of the job's pass, or null if the scenario has settled that.
const char* open_key(const Input& stated, const Layout& layout) {
  if (stated.has("micro_batch")) return nullptr;
  if (layout.micro_batched) return "micro_batch";
  return stated.has("local_batch") || stated.has("global_batch") ? nullptr : "local_batch";
}

}  // namespace

std::optional<Input> with_batch_that_fits(const Input& stated, const Calibration& calibration, Notes& notes) {
  Notes unused;
  const Scenario usual = parse_scenario(stated, calibration, unused);
  const Layout& layout = usual.layout;
  const char* key = open_key(stated, layout);
  if (key == nullptr || !usual.check_memory || fits_device(usual)) return std::nullopt;
  // Only the one size changes: other defaults that follow from a stated batch stay as they were.
  Input kept = stated;
  if (layout.model_parallel > 1) kept = kept.with("model_parallel", layout.model_parallel, "");
  if (layout.micro_batched && !stated.has("global_batch"))
    kept = kept.with("local_batch", layout.local_batch * layout.passes_in_step(), "");
  for (Count size = layout.local_batch / 2; size >= 1; size /= 2) {
    while (layout.micro_batched && layout.local_batch % size != 0) --size;
    const Input smaller = kept.with(key, size, "");
    try {
      if (!fits_device(parse_scenario(smaller, calibration, unused))) continue;
    } catch (const InputError&) {
      continue;  // A pipeline's schedule may not take so many passes.
    }
    const std::string why = fmt::format("the usual {} does not fit the {} of {}", layout.local_batch,
                                        to_text(usual.platform.node.device.memory), usual.platform.node.device.name);
    notes.defaulted(key, fmt::format("{}: {}", size, why));
    notes.warn(fmt::format("{}: is taken as {}, since {}", key, size, why));
    return smaller;
  }
  return std::nullopt;
}

}  // namespace epochcast::studies
