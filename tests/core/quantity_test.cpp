#include "core/quantity.hpp"

#include <cmath>

#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

template <class A, class B>
concept Addable = requires(A a, B b) {
  a + b;
};
static_assert(Addable<Seconds, Duration> && !Addable<Seconds, Bytes> && !Addable<Seconds, double>);
static_assert(std::same_as<decltype(Bytes() / Bandwidth()), Seconds> && !std::convertible_to<double, Bytes>);

TEST(Quantity, KnownAnswer3Units) {
  const auto link = parse_quantity<Bandwidth>("200 Gbit/s");
  for (const char* same : {"25 GB/s", "200Gb/s", "200 Gbps", " 2.5e4 MB/s "})
    EXPECT_EQ(parse_quantity<Bandwidth>(same), link) << same;
  EXPECT_DOUBLE_EQ((parse_quantity<Bytes>("1 GB") / link).value(), 0.040);
  EXPECT_NEAR((parse_quantity<Bytes>("1 GiB") / link).value(), 0.042950, 5e-7);
  EXPECT_THAT(refusal([] { return parse_quantity<Bandwidth>("25"); }), HasSubstr("needs a unit"));
}

TEST(Quantity, RefusesWhatIsAmbiguousOrOutOfRange) {
  for (const char* text :
       {"25 gb/s", "25 GB", "1,5 GB/s", "nan GB/s", "inf GB/s", "1e400 GB/s", "1e30 GB/s", "GB/s", ""}) {
    EXPECT_NE(refusal([&] { return parse_quantity<Bandwidth>(text); }), "") << text;
  }
}

TEST(Quantity, PrintsInAUnitThatSuitsTheSize) {
  EXPECT_EQ(to_text(Seconds(0.04295)), "43 ms");
  EXPECT_EQ(to_text(Seconds(90)), "90 s");
  EXPECT_EQ(to_text(Seconds(9000)), "2.5 h");
  EXPECT_EQ(to_text(Bytes(5.1e12)), "5.1 TB");
  EXPECT_EQ(to_text(Seconds(0)), "0 s");
}

TEST(Traced, SlopesAreTheDerivatives) {
  const Traced x(2, {{&Parameter::named("test.x", 1), 1}});
  const Traced y(3, {{&Parameter::named("test.y", 1), 1}});
  const Traced f = pow(x, y) / (x + y) - log(x) * exp(y);
  ASSERT_EQ(f.slopes().size(), 2);
  for (const auto& [parameter, slope] : f.slopes()) {
    const double by_hand = parameter->name == "test.x" ? 12.0 / 5 - 8.0 / 25 - std::exp(3) / 2
                                                       : 8 * std::log(2) / 5 - 8.0 / 25 - std::log(2) * std::exp(3);
    EXPECT_NEAR(slope, by_hand, 1e-12);
  }
}

}  // namespace
}  // namespace epochcast::tests
