#include "core/quantity.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <vector>

#include "core/errors.hpp"
#include "core/input/text.hpp"

namespace epochcast::core {
namespace {

struct Unit {
  std::string symbol;
  double size;
};

struct UnitSystem {
  Dimension dimension;
  std::string_view example;
  std::vector<Unit> printed;  ///< Ascending.
  std::vector<Unit> also_read;
};

std::vector<Unit> decimal_units(std::string_view symbol, double size = 1) {
  std::vector<Unit> units;
  for (const std::string_view prefix : {"", "k", "M", "G", "T", "P", "E"}) {
    units.push_back({fmt::format("{}{}", prefix, symbol), size});
    size *= 1000;
  }
  return units;
}

std::vector<Unit> other_data_units(std::string_view per) {
  std::vector<Unit> units{{fmt::format("KB{}", per), 1e3}};
  double size = 1;
  for (const char prefix : std::string_view("KMGTPE"))
    units.push_back({fmt::format("{}iB{}", prefix, per), size *= 1024});
  for (const std::string_view bit : {"bit", "b"}) {
    for (Unit& unit : decimal_units(fmt::format("{}{}", bit, per), 0.125)) units.push_back(std::move(unit));
  }
  if (!per.empty()) {
    for (Unit& unit : decimal_units("bps", 0.125)) units.push_back(std::move(unit));
  }
  return units;
}

const UnitSystem& unit_system(Dimension dimension) {
  static const std::vector<UnitSystem> systems{
      {Seconds::dimension,
       R"("1.5 us" or "30 s")",
       {{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"min", 60}, {"h", 3600}, {"d", 86400}},
       {{"\u00b5s", 1e-6}, {"\u03bcs", 1e-6}, {"sec", 1}, {"y", 365.25 * 86400}, {"years", 365.25 * 86400}}},
      {Bytes::dimension, R"("100 MB" or "1 GiB")", decimal_units("B"), other_data_units("")},
      {Bandwidth::dimension, R"("25 GB/s" or "200 Gbit/s")", decimal_units("B/s"), other_data_units("/s")},
      {Flops::dimension, R"("20 GFLOP")", decimal_units("FLOP"), decimal_units("Op")},
      {FlopRate::dimension, R"("125 TFLOP/s")", decimal_units("FLOP/s"),
       [] {
         std::vector<Unit> units = decimal_units("FLOPS");
         for (Unit& unit : decimal_units("Op/s")) units.push_back(std::move(unit));
         return units;
       }()},
      {Watts::dimension, R"("700 W" or "4.6 kW")", decimal_units("W"), {}},
      {Joules::dimension, R"("3 MJ" or "1 kWh")", decimal_units("J"), decimal_units("Wh", 3600)},
      {Frequency::dimension, R"("50000 /s" or "200 MHz")", {{"/s", 1}}, decimal_units("Hz")}};
  for (const UnitSystem& system : systems) {
    if (system.dimension == dimension) return system;
  }
  throw std::logic_error("a dimension has no units");
}

}  // namespace

double parse_amount(std::string_view text, Dimension dimension) {
  constexpr double kLargest = 1e24;
  constexpr double kSmallest = 1e-15;
  const UnitSystem& system = unit_system(dimension);
  text = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || !std::isfinite(number)) {
    throw InputError(fmt::format("{} is not a finite number with a unit, such as {}", quoted(text), system.example));
  }
  const std::string_view symbol = trim(text.substr(end - text.data()));
  if (symbol.empty()) throw InputError(fmt::format("{} needs a unit, such as {}", quoted(text), system.example));
  for (const auto* units : {&system.printed, &system.also_read}) {
    for (const Unit& unit : *units) {
      if (unit.symbol != symbol) continue;
      const double amount = number * unit.size;
      if (std::abs(amount) > kLargest || (amount != 0 && std::abs(amount) < kSmallest)) {
        throw InputError(fmt::format("{} is out of range (1e-15 to 1e24 in base units)", quoted(text)));
      }
      return amount;
    }
  }
  throw InputError(
      fmt::format("{} has the unknown unit {}; write it like {}", quoted(text), quoted(symbol), system.example));
}

std::string format_amount(double amount, Dimension dimension) {
  if (std::isinf(amount)) return "unlimited";
  const std::vector<Unit>& units = unit_system(dimension).printed;
  const double size = amount == 0 ? 1 : std::abs(amount);
  const Unit* best = &units.front();
  for (const Unit& unit : units) {
    // 90 s and 100 min read better than 1.5 min and 1.67 h.
    const bool clock_unit = dimension == Seconds::dimension && unit.size > 1;
    if (size >= unit.size * (clock_unit ? 2 : 1)) best = &unit;
  }
  const double number = amount / best->size;
  return std::abs(number) >= 100 ? fmt::format("{:.0f} {}", number, best->symbol)
                                 : fmt::format("{:.3g} {}", number, best->symbol);
}

}  // namespace epochcast::core
