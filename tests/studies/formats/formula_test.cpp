#include "studies/formats/formula.hpp"

#include <nlohmann/json.hpp>

#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

Input formula_input(const std::string& text) { return {Json(text), "test.json"}; }
Formulas on_six_nodes(std::string_view constants = "{}") { return {{{"nodes", {6}}}, json_input(constants)}; }

TEST(ProgramFormula, FollowsTheRulesOfArithmetic) {
  for (const auto& [text, value] : std::vector<std::pair<std::string, double>>{{"2 + 3 * 4", 14},
                                                                               {"10 - 4 - 3", 3},
                                                                               {"24 / 4 / 2", 3},
                                                                               {"2^3^2", 512},
                                                                               {"5 + -2^2", 1},
                                                                               {"2^-1", 0.5},
                                                                               {" (1 + 1) * nodes ", 12},
                                                                               {"ceil(log2(nodes))", 3},
                                                                               {"ceil(0.1 * 3 * 10)", 3},
                                                                               {"floor(sqrt(nodes))", 2},
                                                                               {"min(9, nodes, 7) + max(1, 2)", 8},
                                                                               {"1.5e3", 1500},
                                                                               {"1 KiB / 8 B", 128}}) {
    EXPECT_DOUBLE_EQ(on_six_nodes().number(formula_input(text)), value) << text;
  }
}

TEST(ProgramFormula, CarriesUnitsThroughConstantsInAnyOrder) {
  const Formulas formulas =
      on_six_nodes(R"({"share": "total / nodes", "total": "6 GB", "size": 2, "clock": "200 MHz"})");
  EXPECT_DOUBLE_EQ(formulas.quantity<Seconds>(formula_input("share / 200 Gbit/s")).value(), 0.04);
  EXPECT_DOUBLE_EQ(formulas.quantity<Seconds>(formula_input("100 / clock + 1us")).value(), 1.5e-6);
  EXPECT_DOUBLE_EQ(formulas.quantity<Flops>(formula_input("2 TFLOP/s * 1 ms")).value(), 2e9);
  EXPECT_DOUBLE_EQ(formulas.quantity<Bytes>(formula_input("1 GB/size")).value(), 5e8);
}

TEST(ProgramFormula, SaysWhatIsWrong) {
  for (const auto& [text, cause] :
       std::vector<std::pair<std::string, std::string>>{{"25", "is a plain number, but must be in B"},
                                                        {"1 GB / 1 s", "is in B s^-1, but must be in B"},
                                                        {"1 GB + 1", "mixes"},
                                                        {"1e-300 B", "at least 1e-15"},
                                                        {"1 GB / (nodes - 6)", "no finite value"},
                                                        {"1 GB * (1 - nodes)", "must be from 0"},
                                                        {"1 GB / node", R"(did you mean "nodes")"},
                                                        {"2 nodes", "a product needs its *"},
                                                        {"1 GB * (2", "closing bracket"},
                                                        {"1 GB *", "ends too soon"},
                                                        {"", "ends too soon"},
                                                        {"1,5 GB", "needs an operator"},
                                                        {"ceil(1 GB)", "needs a plain number"},
                                                        {"sqr(4) * 1 B", R"(did you mean "sqrt")"},
                                                        {std::string(100000, '('), "nests deeper"},
                                                        {std::string(100000, '-'), "nests deeper"}}) {
    const Input formula = formula_input(text);
    EXPECT_THAT(refusal([&] { return on_six_nodes().quantity<Bytes>(formula); }), HasSubstr(cause));
  }
  EXPECT_THAT(refusal([] { return on_six_nodes().count(formula_input("nodes / 4"), 0, 9); }),
              HasSubstr("must be whole"));
  EXPECT_THAT(refusal([] { return on_six_nodes(R"({"a": "b + 1", "b": "a"})"); }), HasSubstr("a -> b -> a"));
  EXPECT_THAT(refusal([] { return on_six_nodes(R"({"nodes": 1})"); }), HasSubstr("follows from the job"));
}

}  // namespace
}  // namespace epochcast::tests
