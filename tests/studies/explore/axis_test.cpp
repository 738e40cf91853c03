#include "studies/explore/axis.hpp"

#include "studies/explore/changes.hpp"
#include "studies/explore/condition.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<Json> axis_values(const std::string& text) { return parse_axes(Input("x=" + text, "")).front().values; }

TEST(Axis, ListsAndRanges) {
  EXPECT_THAT(axis_values("64..600:x2"), ElementsAre("64", "128", "256", "512"));
  EXPECT_THAT(axis_values("1..3, 8"), ElementsAre("1", "2", "3", "8"));
  EXPECT_THAT(axis_values("0.1..0.3:+0.1"), ElementsAre("0.1", "0.2", "0.3"));
  EXPECT_THAT(axis_values("500MB/s..2GB/s:x2"), ElementsAre("500 MB/s", "1000 MB/s", "2000 MB/s"));
  EXPECT_THAT(axis_values("1us..2us:+500ns"), ElementsAre("1 us", "1.5 us", "2 us"));
  EXPECT_THAT(axis_values("10Gbit/s..40Gbit/s:n3"), ElementsAre("10 Gbit/s", "25 Gbit/s", "40 Gbit/s"));
  EXPECT_THAT(axis_values("x0.5..x2:x2"), ElementsAre("x0.5", "x1", "x2"));
  EXPECT_THAT(axis_values("../a.json,2024/../b.json,4x4x8"), ElementsAre("../a.json", "2024/../b.json", "4x4x8"));
  EXPECT_THAT(axis_values("[1,2],null"), ElementsAre(Json::array({1, 2}), Json()));
}

TEST(Axis, RefusesRangesThatGoNowhere) {
  EXPECT_THAT(refusal([] { return axis_values("8..1"); }), HasSubstr("runs backwards"));
  EXPECT_THAT(refusal([] { return axis_values("1us..2GB:x2"); }), HasSubstr("not of one kind"));
  EXPECT_THAT(refusal([] { return axis_values("1,,2"); }), HasSubstr("empty value"));
  for (const char* range : {"1..8:x1", "0..8:x2", "1..8:+0", "1..8:n1", "1..8:", "1us..8us"}) {
    EXPECT_THAT(refusal([&] { return axis_values(range); }), HasSubstr("needs a step")) << range;
  }
}

TEST(Axis, RefusesTooManyPointsWithoutListingThem) {
  EXPECT_THAT(refusal([] { return axis_values("1..1e300"); }), HasSubstr("limit of 1000000 points"));
  const auto product = [](const char* last) { return parse_axes(Input(Json::array({"a=1..1000", last}), "")); };
  EXPECT_EQ(refusal([&] { return product("b=1..1000"); }), "");
  EXPECT_THAT(refusal([&] { return product("b=1..1001"); }), HasSubstr("--vary: b: takes the sweep past"));
  EXPECT_THAT(refusal([&] { return product("a=1"); }), HasSubstr("more than once"));
}

TEST(Change, MultipliesWhatTheCatalogStates) {
  Input scenario = json_input(R"({"platform": "abci"})");
  EXPECT_EQ(change(scenario, "platform.network.link_bandwidth", "x2", "--with"), "200 Gbit/s");
  EXPECT_EQ(change(scenario, "platform.network.link_bandwidth", "x2", "--with"), "400 Gbit/s");
  EXPECT_THAT(refusal([&] { return change(scenario, "platform.node.price", "x2", "--with"); }),
              HasSubstr("there is none"));
}

TEST(Change, ReachesTheDeviceThatAScenarioPutsInPlace) {
  Input scenario = json_input(R"({"platform": "abci", "device": {"name": "next", "like": "h100-sxm5"}})");
  const Json own = *stated_value(json_input(R"({"device": "h100-sxm5"})"), "device.memory_bandwidth");
  EXPECT_EQ(change(scenario, "platform.node.device.memory_bandwidth", "x2", ""), scaled_value(own, 2));
  EXPECT_TRUE(scenario.at("device").has("memory_bandwidth"));
}

TEST(Condition, ComparesInBaseUnits) {
  EXPECT_TRUE(Condition("time_to_train_s <= 5 min").holds(300));
  EXPECT_FALSE(Condition("time_to_train_s<5min").holds(300));
  EXPECT_TRUE(Condition("platform.network.link_bandwidth>=25GB/s").holds("200 Gbit/s"));
  EXPECT_TRUE(Condition("staging!=ram").holds("none"));
  const Condition near("minibatch.mean=138+-25%");
  EXPECT_TRUE(near.holds(103.5) && near.holds(172.5));
  EXPECT_FALSE(near.holds(103.4) || near.holds(172.6));
  EXPECT_THAT(refusal([] { return Condition("cost<5min"); }), HasSubstr("does not suit cost"));
  EXPECT_THAT(refusal([] { return Condition("cost=>5"); }), HasSubstr("needs one of"));
  EXPECT_THAT(refusal([] { return Condition("bottleneck<5").holds("NIC"); }), HasSubstr("compares numbers"));
}

}  // namespace
}  // namespace epochcast::tests
