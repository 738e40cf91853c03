#include "models/layers/kernel_terms.hpp"

#include <fmt/format.h>

#include <span>

namespace epochcast::models {
namespace {

constexpr std::array<std::string_view, 7> kKernelKindNames{"conv", "gemm",      "depthwise", "pool",
                                                           "norm", "pointwise", "coarse"};
constexpr std::array<std::string_view, 3> kKernelPassNames{"forward", "data", "filter"};

/// A term, and its prior spread at each level at which it may differ. A level without a spread is left out.
struct TermPrior {
  std::string_view name;
  Traced KernelTerms<Traced>::*traced;
  double KernelTerms<double>::*plain;
  struct {
    double all = 0;
    double group = 0;  ///< Matrix units or CPUs, against a GPU's vector units.
    double pass = 0, architecture = 0, architecture_pass = 0, device = 0, untuned = 0;
  } conv, gemm, streaming;
};

#define TERM(name) #name, &KernelTerms < Traced> ::name, &KernelTerms < double> ::name
// clang-format off
constexpr std::array<TermPrior, 21> kTermPriors{{
  //                         all  group pass arch a.pass device untuned
  {TERM(scale),             {0,   0,    0,   0,   0,     .1,    .3},  {0,  0,   0,  0,   0,   .1,  .1}, {0,  0,  0,  0,  0,  .1}},
  {TERM(launch),            {.7,  .5,   .3,  .4,  0,     .25,   2},   {.7, .5,  0,  .4,  0,   .25, 2},  {.2, .3, .1, .3, .2, .2}},
  {TERM(math),              {.3,  .15,  .15, .15, .15,   .08,   .2},  {.3, .15, .1, .15, .05, .1,  .2}, {.2, .2, .1, .2, .2, .1}},
  {TERM(memory),            {.3,  .3,   .3,  0,   .3,    0,     .3},  {.3, .2,  .2, .2,  .2,  .1,  .3}, {.1, .2, .05, .1, .1, .1}},
  {TERM(waves),             {.3,  .2,   .2,  .2},                     {.5, .2,  0,  .2}},
  {TERM(ramp),              {1,   .5,   0,   .5},                     {1,  .5,  0,  .5}},
  {TERM(epilogue),          {1,   .5,   0,   .5,  0,     0,     .5},  {1,  .5,  0,  .5,  0,   0,   1}},
  {TERM(latency),           {1,   .7,   .7,  .7},                     {1,  .7,  0,  .7}},
  {TERM(narrow),            {.3,  .2,   .2,  0,   .2},                {.3, .3,  0,  .3}},
  {TERM(filter),            {1,   .7,   .7,  .7}},
  {TERM(gather),            {1,   .7,   .7,  0,   .7}},
  {TERM(pointwise),         {.2,  .15,  .15, .15}},
  {TERM(strided),           {.3,  .3,   .3,  0,   .3}},
  {TERM(strided_pointwise), {.2,  .2,   .2,  0,   .2}},
  {TERM(thin),              {.3,  .3,   .3,  0,   .3}},
  {TERM(grouped),           {.2,  0,    0,   .2}},
  {TERM(fourier),           {.3,  0,    0,   .2}},
  {TERM(winograd_math),     {.3,  0,    .2,  .3,  0,     .2,    .3}},
  {TERM(winograd_memory),   {.3,  0,    0,   0,   0,     0,     .3}},
  {TERM(cached),            {},                                       {},                               {.1, .2, 0,  .2}},
  {TERM(balance)},
}};
// clang-format on
#undef TERM

bool is_product(KernelKind kind) {
  return kind == KernelKind::kConv || kind == KernelKind::kGemm || kind == KernelKind::kCoarse;
}

/// Names a device or architecture together with the arithmetic that this kind of kernel uses on it.
std::string with_units(std::string_view name, KernelKind kind, bool matrix) {
  return fmt::format("{}{}", name, matrix && is_product(kind) ? "+matrix" : "");
}

std::string layers_effect(KernelKind kind, std::string_view level, std::string_view term) {
  return fmt::format("layers.{}.{}.{}", kKernelKindNames[static_cast<std::size_t>(kind)], level, term);
}

/// Every measured kernel depends on its launch.
bool level_measured(const Calibration& calibration, KernelKind kind, std::string_view level) {
  return calibration.knows(layers_effect(kind == KernelKind::kCoarse ? KernelKind::kGemm : kind, level, "launch"));
}

}  // namespace

bool uses_matrix_units(const Device& device, Precision precision) {
  const bool low = precision == Precision::kTf32 || precision == Precision::kBf16 || precision == Precision::kMixedFp16;
  return low && device.matrix_units && device.peaks[static_cast<std::size_t>(precision)].value() > 0;
}

DeviceTerms::Key DeviceTerms::key_of(const Device& device, Precision precision, KernelSetting setting,
                                     const Calibration& calibration) {
  return {
      .device = "device-" + device.calibrated_as,
      .borrower = device.borrowed ? "borrower-" + device.name : "",
      .architecture = device.kind + "-" + (device.architecture.empty() ? device.calibrated_as : device.architecture),
      .cpu = device.kind != "gpu",
      .matrix = uses_matrix_units(device, precision),
      .setting = setting,
      .layers = &calibration.posterior("layers"),
      .networks = setting == KernelSetting::kInNetwork ? &calibration.posterior("networks") : nullptr,
      .traces_layers = calibration.traces("layers"),
      .traces_networks = calibration.traces("networks")};
}

std::shared_ptr<DeviceTerms> DeviceTerms::find(const Device& device, Precision precision, KernelSetting setting,
                                               const Calibration& calibration) {
  thread_local std::shared_ptr<DeviceTerms> last;
  Key key = key_of(device, precision, setting, calibration);
  if (!last || last->key_ != key) last = std::make_shared<DeviceTerms>(DeviceTerms(std::move(key), calibration));
  return last;
}

bool DeviceTerms::measured(const Device& device, Precision precision, KernelKind kind, const Calibration& calibration) {
  const Key key = key_of(device, precision, KernelSetting::kAlone, calibration);
  return level_measured(calibration, kind, device.borrowed ? key.borrower : with_units(key.device, kind, key.matrix));
}

const DeviceTerms::Entry& DeviceTerms::entry(KernelKind kind, KernelPass pass) {
  // Products differ by whether their first matrix is transposed, which it is in the forward pass alone.
  if (kind == KernelKind::kGemm && pass == KernelPass::kBackwardFilter) pass = KernelPass::kBackwardData;
  std::unique_ptr<Entry>& entry = entries_[static_cast<std::size_t>(kind)][static_cast<std::size_t>(pass)];
  if (!entry) {
    entry = std::make_unique<Entry>(Entry{from_layers(kind, pass)});
    if (key_.setting == KernelSetting::kInNetwork) add_from_networks(kind, entry->traced);
    for (const TermPrior& term : kTermPriors) entry->plain.*term.plain = (entry->traced.*term.traced).value();
  }
  return *entry;
}

KernelTerms<Traced> DeviceTerms::from_layers(KernelKind kind, KernelPass pass) const {
  if (kind == KernelKind::kCoarse) kind = KernelKind::kGemm;
  const std::string_view pass_name = kKernelPassNames[static_cast<std::size_t>(pass)];
  const std::string architecture = with_units(key_.architecture, kind, key_.matrix);
  const std::string architecture_pass = fmt::format("{}.{}", architecture, pass_name);
  const std::string device = with_units(key_.device, kind, key_.matrix);
  // What is known of GPUs says less about other devices, and least about pooling, which CPUs may not vectorise.
  const double cpu_doubt = is_product(kind) ? 2 : (kind == KernelKind::kPool ? 8 : 3);
  const double doubt = key_.cpu ? cpu_doubt : 1;
  KernelTerms<Traced> terms;
  for (const TermPrior& term : kTermPriors) {
    const auto& sd = kind == KernelKind::kConv ? term.conv : (kind == KernelKind::kGemm ? term.gemm : term.streaming);
    const auto add = [&](std::string_view level, double prior_sd) {
      if (prior_sd > 0) terms.*term.traced += calibration_.effect(layers_effect(kind, level, term.name), prior_sd);
    };
    add("all", sd.all);
    if (key_.cpu) add("cpu", doubt * sd.group);
    if (key_.matrix && is_product(kind)) add("matrix", sd.group);
    add(pass_name, sd.pass);
    add(architecture, doubt * sd.architecture);
    add(architecture_pass, doubt * sd.architecture_pass);
    add(term.name == "scale" ? key_.device : device, sd.device);
    if (!key_.borrower.empty()) add(key_.borrower, sd.device);
    if (key_.setting == KernelSetting::kUntuned) add("untuned", sd.untuned);
  }
  // One doubt for all kinds of kernel, which therefore does not average out over a network.
  if (!key_.borrower.empty()) terms.scale += calibration_.effect(fmt::format("layers.{}.scale", key_.borrower), 0.15);
  return terms;
}

void DeviceTerms::add_from_networks(KernelKind kind, KernelTerms<Traced>& terms) const {
  const auto effect = [&](std::string_view level, std::string_view term, double prior_sd) {
    return calibration_.effect(fmt::format("networks.{}.{}", level, term), prior_sd);
  };
  const std::string architecture = with_units(key_.architecture, kind, key_.matrix);
  if (kind == KernelKind::kConv && !calibration_.knows(layers_effect(kind, architecture, "grouped"))) {
    terms.grouped += effect(key_.matrix ? "matrix" : "vector", "grouped", 0.5);
  }
  // Measured layers come first, and are not corrected.
  if (level_measured(calibration_, kind, with_units(key_.device, kind, key_.matrix))) return;
  terms.scale += effect(key_.device, "scale", key_.cpu ? 0.2 : 0.07);
  if (level_measured(calibration_, kind, architecture)) return;
  terms.memory += effect(key_.architecture, "memory", key_.cpu ? 0.4 : 0.08);
  if (is_product(kind)) {
    terms.math += effect(architecture, "math", key_.cpu ? 0.4 : 0.15);
    if (key_.matrix) terms.balance = effect("matrix", "balance", 0.4);
  } else {
    const std::string_view name = kKernelKindNames[static_cast<std::size_t>(kind)];
    terms.math += effect(name, "math", kind == KernelKind::kPointwise ? 0.3 : 0.5) +
                  effect(key_.architecture, "streaming_math", 0.4);
    terms.memory += effect(name, "memory", kind == KernelKind::kPointwise ? 0.08 : 0.2);
  }
}

}  // namespace epochcast::models
