#include "studies/formats/program_format.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/input/text.hpp"

namespace epochcast::studies {
namespace {

/// The places in `list` of the phases that the one at `index` waits for. Unless it says otherwise, that is the one
/// before.
std::vector<std::size_t> awaited(const Input& input, const std::vector<ProgramPhase>& list, std::size_t index) {
  const std::optional<Input> after = input.find("after");
  if (!after) return index == 0 ? std::vector<std::size_t>{} : std::vector{index - 1};
  std::vector<std::string_view> names;
  names.reserve(list.size());
  for (const ProgramPhase& phase : list) names.push_back(phase.name);
  std::set<std::size_t> places;
  for (const Input& item : after->is_list() ? after->items() : std::vector{*after}) {
    const std::string name = item.text();
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end())
      item.fail(fmt::format("{} is not a phase of the same list; {}", quoted(name), suggest(name, names)));
    places.insert(found - names.begin());
  }
  return {places.begin(), places.end()};
}

/// Puts each phase after all that it waits for, by a depth-first search.
std::vector<ProgramPhase> in_running_order(std::vector<ProgramPhase> list) {
  std::vector<ProgramPhase> ordered;
  std::vector<std::optional<std::size_t>> places(list.size());
  std::vector<std::string> open;
  const auto place = [&](const auto& self, std::size_t index) -> std::size_t {
    if (places[index]) return *places[index];
    ProgramPhase& phase = list[index];
    const auto start = std::find(open.begin(), open.end(), quoted(phase.name));
    if (start != open.end()) {
      phase.source.fail("after", fmt::format("the phase {} waits for itself: {} -> {}", *start,
                                             fmt::join(start, open.end(), " -> "), *start));
    }
    open.push_back(quoted(phase.name));
    for (std::size_t& earlier : phase.after) earlier = self(self, earlier);
    open.pop_back();
    ordered.push_back(std::move(phase));
    return places[index].emplace(ordered.size() - 1);
  };
  for (std::size_t i = 0; i < list.size(); ++i) place(place, i);
  return ordered;
}

class ProgramReader {
 public:
  explicit ProgramReader(PhaseContext& context) : context_(context) {}

  /// `count` is how often the list runs in all.
  std::vector<ProgramPhase> list(const std::vector<Input>& items, Site site, double count) {
    std::vector<ProgramPhase> phases;
    phases.reserve(items.size());
    for (const Input& item : items) phases.push_back(phase(item, site, count));
    for (std::size_t i = 0; i < phases.size(); ++i)
      in_phase(phases[i].name, [&] { phases[i].after = awaited(items[i], phases, i); });
    return in_running_order(std::move(phases));
  }

  static std::vector<Input> items_of(const Input& owner) {
    std::vector<Input> items = owner.at("phases").items();
    if (items.empty()) owner.fail("phases", "needs at least one phase");
    return items;
  }

 private:
  ProgramPhase phase(const Input& input, Site site, double count) {
    ProgramPhase phase{.source = Source(input), .name = input.at("name").text(), .site = site};
    if (trim(phase.name).empty()) input.fail("name", "is empty");
    if (!names_.insert(phase.name).second)
      input.fail("name", fmt::format("another phase is named {}", quoted(phase.name)));
    if (names_.size() > kMostPhases)
      input.fail(fmt::format("the program has more than the limit of {} phases", kMostPhases));
    std::vector<Input> inner;
    in_phase(phase.name, [&] {
      const PhaseKind& kind = find_phase_kind(input.at("kind"));
      if (const auto on = input.find("on")) phase.site = parse_site(*on, context_.job);
      phase.repeat = context_.formulas.count_or(input, "repeat", 1, 0, kLargestCount);
      phase.total_repeats = count * static_cast<double>(phase.repeat);
      if (phase.total_repeats > static_cast<double>(kLargestCount))
        input.fail("repeat", "makes more than the limit of 1e15 repeats in all");
      input.allow(kind.keys);
      if (!kind.is_loop()) {
        phase.operation = operations_++;
        parse_operation(kind, input, context_, phase);
        return;
      }
      phase.work = LoopPhase{.pipeline = context_.formulas.count_or(input, "pipeline", 1, 1, kDeepestPipeline)};
      inner = items_of(input);
    });
    if (auto* loop = std::get_if<LoopPhase>(&phase.work)) loop->body = list(inner, phase.site, phase.total_repeats);
    return phase;
  }

  PhaseContext& context_;
  std::set<std::string> names_;
  std::size_t operations_ = 0;
};

}  // namespace

const SectionInfo& program_fields() {
  static const SectionInfo fields(
      "program",
      {{"constants",
        {fmt::format(R"({{"type": ["object", "null"], "additionalProperties": {}, "maxProperties": {}}})",
                     formula_type().schema, kMostConstants)},
        "Names for formulas."},
       {"on", ChoiceType(kSiteNames), "Where its phases run, unless they say otherwise."},
       {"phases", list_type(section_type("phase")), "Each follows the one before, unless it states `after`."}});
  return fields;
}

ProgramPhase parse_program(const Input& program, PhaseContext& context) {
  const std::vector<Input> items = ProgramReader::items_of(program);
  const Site site = program.has("on") ? parse_site(program.at("on"), context.job) : Site::kDevice;
  return {.source = Source(program),
          .name = "program",
          .site = site,
          .work = LoopPhase{ProgramReader(context).list(items, site, 1)}};
}

}  // namespace epochcast::studies
