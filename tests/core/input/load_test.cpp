#include "core/input/load.hpp"

#include <nlohmann/json.hpp>

#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Load, AnErrorNamesTheFileThatStatedTheField) {
  const Scratch scratch;
  const std::string base =
      scratch.write("site/base.json", R"({"schema": 1, "network": {"link": 25, "latency": "1 us"}})");
  const std::string mine =
      scratch.write("site/mine.json", R"({"schema": 1, "extends": "base.json", "network": {"latency": "-1 us"}})");
  const Input network = resolve(load_file(mine), "platform").at("network");
  EXPECT_EQ(refusal([&] { return network.at("link").quantity<Bandwidth>(); }),
            base + R"(: network.link: "25" needs a unit, such as "25 GB/s" or "200 Gbit/s")");
  EXPECT_THAT(refusal([&] { return network.at("latency").quantity<Seconds>(); }),
              HasSubstr(mine + ": network.latency: must be above zero"));
  EXPECT_THAT(refusal([&] {
                network.allow({"links", "latency"});
              }),
              HasSubstr(R"(unknown key; did you mean "links"?)"));
}

TEST(Load, SettingAFieldOfANamedFileExtendsItWhereItLies) {
  const Scratch scratch;
  scratch.write("site/machine.json", R"({"schema": 1, "nodes": 4, "racks": [{"size": 1}, {"size": 2}]})");
  const Input scenario = load_file(scratch.write("site/job.json", R"({"schema": 1, "platform": "machine.json"})"));
  const Input platform = resolve(scenario.with("platform.racks.1.size", "many", "--set").at("platform"), "platform");
  EXPECT_EQ(platform.at("nodes").count(), 4);
  const std::vector<Input> racks = platform.at("racks").items();
  EXPECT_EQ(racks.at(0).at("size").count(), 1);
  EXPECT_THAT(refusal([&] { return racks.at(1).at("size").count(); }),
              HasSubstr("--set: platform.racks.1.size: must be a finite number"));
}

TEST(Load, RefusesBrokenFiles) {
  const Scratch scratch;
  const auto refused = [&](const std::string& text) {
    return refusal([&] { return resolve(load_file(scratch.write("x.json", text)), "platform"); });
  };
  EXPECT_THAT(refused("{\n\"schema\": 1,,}"), AllOf(HasSubstr("x.json: not valid JSON"), HasSubstr("line 2")));
  EXPECT_THAT(refused(R"({"schema": 1, "nodes": 1, "nodes": 2})"), HasSubstr("stands twice"));
  EXPECT_THAT(refused("{}"), HasSubstr("x.json: schema: is missing"));
  EXPECT_THAT(refused(R"({"schema": 2})"), HasSubstr("newer than this release"));
  EXPECT_THAT(refused(R"({"schema": 1, "extends": "x.json"})"), HasSubstr("circle"));
  EXPECT_THAT(refused(R"({"schema": 1, "extends": "fugako"})"), HasSubstr(R"(did you mean "fugaku"?)"));
  EXPECT_THAT(refused(std::string(100000, '[')), HasSubstr("nested deeper"));
  EXPECT_EQ(refused("\xEF\xBB\xBF{\r\n\"schema\": 1}\r\n"), "");
}

}  // namespace
}  // namespace epochcast::tests
