#include "studies/formats/formula.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <utility>
#include <vector>

#include "core/input/text.hpp"

namespace epochcast::studies {
namespace {

constexpr int kDeepestFormula = 64;

using LookUp = std::function<Amount(std::string_view name, const Input& formula)>;

/// "B s^-1"
std::string dimension_text(Dimension dimension) {
  std::vector<std::string> parts;
  for (const auto& [symbol, power] :
       {std::pair{"B", dimension.bytes}, {"FLOP", dimension.flops}, {"s", dimension.seconds}}) {
    if (power != 0) parts.push_back(power == 1 ? symbol : fmt::format("{}^{}", symbol, power));
  }
  return parts.empty() ? "a plain number" : fmt::format("in {}", fmt::join(parts, " "));
}

bool in_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0; }

/// Recursive descent over one formula, which works it out as it reads.
class FormulaReader {
 public:
  FormulaReader(const Input& formula, const LookUp& look_up)
      : formula_(formula), look_up_(look_up), text_(formula.text()), rest_(text_) {}

  Amount whole() {
    const Amount result = sum();
    if (!rest_.empty()) fail("needs an operator before " + quoted(rest_));
    return result;
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const { formula_.fail(quoted(text_) + " " + cause); }

  bool take(char symbol) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view word() {
    rest_ = trim(rest_);
    const std::string_view found =
        rest_.substr(0, std::find_if_not(rest_.begin(), rest_.end(), in_name) - rest_.begin());
    rest_.remove_prefix(found.size());
    return found;
  }

  [[nodiscard]] Amount finite(double value, Dimension dimension = {}) const {
    constexpr int kHighestPower = 8;
    if (!std::isfinite(value)) fail("has no finite value");
    if (std::max({std::abs(dimension.seconds), std::abs(dimension.bytes), std::abs(dimension.flops)}) > kHighestPower) {
      fail("raises a unit too high");
    }
    return {value, dimension};
  }

  void need_alike(const Amount& a, const Amount& b) const {
    if (a.dimension == b.dimension) return;
    fail(fmt::format("mixes a term that is {} with one that is {}", dimension_text(a.dimension),
                     dimension_text(b.dimension)));
  }

  [[nodiscard]] double plain(const Amount& x, std::string_view use) const {
    if (x.dimension != Dimension{}) fail(fmt::format("needs a plain number for {}; divide by the unit first", use));
    return x.value;
  }

  Amount sum() {
    Amount total = product();
    for (bool adds = take('+'); adds || take('-'); adds = take('+')) {
      const Amount term = product();
      need_alike(total, term);
      total = finite(adds ? total.value + term.value : total.value - term.value, total.dimension);
    }
    return total;
  }

  Amount product() {
    Amount total = power();
    for (bool times = take('*'); times || take('/'); times = take('*')) {
      const Amount factor = power();
      total = finite(times ? total.value * factor.value : total.value / factor.value,
                     total.dimension.times(factor.dimension, times ? 1 : -1));
    }
    return total;
  }

  Amount power() {
    if (++depth_ > kDeepestFormula) fail(fmt::format("nests deeper than the limit of {}", kDeepestFormula));
    const bool negated = take('-');
    Amount result = negated ? power() : operand();
    if (negated) result.value = -result.value;
    if (take('^')) result = finite(std::pow(plain(result, "a power"), plain(power(), "a power")));
    --depth_;
    return result;
  }

  Amount closed(Amount inside) {
    if (!take(')')) fail("lacks a closing bracket");
    return inside;
  }

  Amount operand() {
    if (take('(')) return closed(sum());
    if (!rest_.empty() && (std::isdigit(static_cast<unsigned char>(rest_.front())) != 0 || rest_.front() == '.')) {
      return literal();
    }
    const std::string_view name = word();
    if (name.empty()) fail(rest_.empty() ? "ends too soon" : "needs a number or a name before " + quoted(rest_));
    return take('(') ? closed(function(name)) : look_up_(name, formula_);
  }

  /// A number, and any unit. A "/s" that follows at once belongs to the unit.
  Amount literal() {
    double number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc{}) fail("has a number that cannot be read");
    rest_.remove_prefix(end - rest_.data());
    std::string unit(word());
    if (rest_.starts_with("/s") && (rest_.size() == 2 || !in_name(rest_[2]))) {
      unit += "/s";
      rest_.remove_prefix(2);
    }
    if (unit.empty()) return {number};
    for (const Dimension dimension : {Bytes::dimension, Seconds::dimension, Flops::dimension, Bandwidth::dimension,
                                      FlopRate::dimension, Frequency::dimension}) {
      try {
        return finite(number * parse_amount("1 " + unit, dimension), dimension);
      } catch (const InputError&) {
        continue;  // It may be a unit of the next dimension.
      }
    }
    fail(fmt::format("has the unknown unit {}; a product needs its *", quoted(unit)));
  }

  Amount function(std::string_view name) {
    constexpr std::array<std::string_view, 6> kFunctions{"sqrt", "log2", "ceil", "floor", "min", "max"};
    // Without it, ceil(0.1 * 30) would be 4.
    constexpr double kRounding = 1e-13;
    if (std::find(kFunctions.begin(), kFunctions.end(), name) == kFunctions.end()) {
      fail(fmt::format("has the unknown function {}; {}", quoted(name), suggest(name, kFunctions)));
    }
    Amount x = sum();
    if (name == "sqrt") return finite(std::sqrt(plain(x, name)));
    if (name == "log2") return finite(std::log2(plain(x, name)));
    if (name == "ceil" || name == "floor") {
      const double nearest = std::round(plain(x, name));
      if (std::abs(x.value - nearest) <= kRounding * std::abs(nearest)) return {nearest};
      return {name == "ceil" ? std::ceil(x.value) : std::floor(x.value)};
    }
    while (take(',')) {
      const Amount other = sum();
      need_alike(x, other);
      x.value = name == "min" ? std::min(x.value, other.value) : std::max(x.value, other.value);
    }
    return x;
  }

  const Input& formula_;
  const LookUp& look_up_;
  std::string text_;
  std::string_view rest_;
  int depth_ = 0;
};

Amount work_out(const Input& formula, const LookUp& look_up) {
  return formula.is_text() ? FormulaReader(formula, look_up).whole() : Amount{formula.number(Sign::kAny)};
}

[[noreturn]] void refuse_name(std::string_view name, const Input& formula, const Formulas::Names& names) {
  std::vector<std::string_view> known;
  for (const auto& entry : names) known.push_back(entry.first);
  formula.fail(fmt::format("{} is not a constant; {}", quoted(name), suggest(name, known)));
}

}  // namespace

Formulas::Formulas(Names given, const Input& constants) : names_(std::move(given)) {
  constexpr std::size_t kLongestChain = 32;
  const auto stated = constants.members();
  if (stated.size() > kMostConstants) constants.fail(fmt::format("has more than the limit of {}", kMostConstants));
  for (const auto& [name, formula] : stated) {
    if (names_.contains(name)) formula.fail("follows from the job, so a constant cannot have that name");
    if (name.empty() || !std::all_of(name.begin(), name.end(), in_name) ||
        std::isdigit(static_cast<unsigned char>(name.front())) != 0) {
      formula.fail("a constant's name has only letters, digits and _, and starts with no digit");
    }
  }
  std::vector<std::string> open;
  const LookUp look_up = [&](std::string_view name, const Input& formula) {
    if (const auto found = names_.find(name); found != names_.end()) return found->second;
    if (!constants.has(name)) {
      for (const auto& member : stated) names_.try_emplace(member.first);
      refuse_name(name, formula, names_);
    }
    if (const auto start = std::find(open.begin(), open.end(), name); start != open.end()) {
      formula.fail(
          fmt::format("the constants go round in a circle: {} -> {}", fmt::join(start, open.end(), " -> "), name));
    }
    if (open.size() == kLongestChain) {
      formula.fail(fmt::format("constants wait on each other deeper than the limit of {}", kLongestChain));
    }
    open.emplace_back(name);
    const Amount amount = work_out(constants.at(name), look_up);
    open.pop_back();
    return names_[std::string(name)] = amount;
  };
  for (const auto& [name, formula] : stated) look_up(name, formula);
}

double Formulas::checked(const Input& formula, Dimension wanted) const {
  constexpr double kLargest = 1e30;
  constexpr double kSmallest = 1e-15;
  const Amount amount = work_out(formula, [this](std::string_view name, const Input& blamed) {
    const auto found = names_.find(name);
    if (found == names_.end()) refuse_name(name, blamed, names_);
    return found->second;
  });
  if (amount.dimension != wanted) {
    formula.fail(fmt::format("is {}, but must be {}", dimension_text(amount.dimension), dimension_text(wanted)));
  }
  if (amount.value < 0 || amount.value > kLargest) {
    formula.fail(fmt::format("comes to {:g}, but must be from 0 to {:g}", amount.value, kLargest));
  }
  if (amount.value > 0 && amount.value < kSmallest) {
    formula.fail(fmt::format("comes to {:g}, but must be 0 or at least {:g}", amount.value, kSmallest));
  }
  return amount.value;
}

Count Formulas::count(const Input& formula, Count least, Count most) const {
  const double value = number(formula);
  const double whole = std::round(value);
  if (std::abs(value - whole) > 1e-12 * whole) {
    formula.fail(fmt::format("comes to {}, but must be whole; ceil() rounds it up", value));
  }
  if (whole < static_cast<double>(least) || whole > static_cast<double>(most)) {
    formula.fail(fmt::format("comes to {:g}, but must be from {} to {}", whole, least, most));
  }
  return static_cast<Count>(whole);
}

Count Formulas::count_or(const Input& object, std::string_view key, Count fallback, Count least, Count most) const {
  const std::optional<Input> member = object.find(key);
  return member ? count(*member, least, most) : fallback;
}

}  // namespace epochcast::studies
