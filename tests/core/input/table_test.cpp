#include "core/input/table.hpp"

#include <nlohmann/json.hpp>
#include <random>

#include "core/input/text.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

std::string csv_as_json(std::string_view text) {
  Json rows = Json::array();
  for (const Input& row : parse_csv(text, "t.csv")) rows.push_back(row.json());
  return rows.dump();
}

std::string csv_refusal(std::string_view text) {
  return refusal([&] { return parse_csv(text, "t.csv"); });
}

TEST(Csv, ReadsTheSameHoweverItWasSaved) {
  for (const std::string_view text : {
           "id,time_us\na,1.5\nb,2\n",
           "id,time_us\r\na,1.5\r\nb,2",
           "id,time_us\ra,1.5\rb,2\r",
           "id;time_us\na;1,5\nb;2\n",
           "sep=;\nid;time_us\na;1,5\nb;2\n",
           "```csv\nid,time\u00a0us\na,1.5\u00a0\nb,2\n```\n",
           "id\ttime_us\na\t1.5\nb\t2\n",
           " ID , Time us \n a , 1.5\n\n,\n\"b\", \"2\"\n",
           "Results of May,,\n\nid,time_us,\na,1.5,\nb,2,\n",
           "# by hand, in May\nid,time_us\na,1.5\nid,time_us\nb,2\n",
           ",id,time_us\n0,a,\"1,5\"\n1,b,2\n",
       }) {
    EXPECT_EQ(csv_as_json(text), R"([{"id":"a","time_us":"1.5"},{"id":"b","time_us":"2"}])") << text;
  }
}

TEST(Csv, OtherCellsSettleWhatAMarkMeans) {
  EXPECT_EQ(csv_as_json("a;b\n1,024;2,5\n"), R"([{"a":"1.024","b":"2.5"}])");
  EXPECT_EQ(csv_as_json("a;b\n1,024;2.5\n"), R"([{"a":"1024","b":"2.5"}])");
  EXPECT_EQ(csv_as_json("a;b\n1.024;1.234,5\n"), R"([{"a":"1024","b":"1234.5"}])");
  EXPECT_THAT(csv_refusal("a;b\n1,024;2\n"), HasSubstr(R"(t.csv: line 2: a: "1,024" is ambiguous)"));
}

TEST(Csv, AVersionIsNeverANumberWithThousands) {
  EXPECT_EQ(csv_as_json("library_version;b\n2.18.3;2,5\n"), R"([{"library_version":"2.18.3","b":"2.5"}])");
}

TEST(Csv, RowsKnowTheirLine) {
  EXPECT_EQ(parse_csv("a,b\n\"x\ny\",1\n\nz,2\n", "t.csv")[1].at("b").where(), "t.csv: line 5: b");
}

TEST(Csv, RefusalsNameTheCause) {
  EXPECT_THAT(csv_refusal("a,b\n1,2,3\n"), HasSubstr("line 2: 3 cells, but the header on line 1 has 2"));
  EXPECT_THAT(csv_refusal("a,b\n1,\"2\n"), HasSubstr("line 2: a quote is never closed"));
  EXPECT_THAT(csv_refusal("a,A\n1,2\n"), HasSubstr("appears twice"));
  EXPECT_THAT(csv_refusal("a,b\nJ\xFClich,2\n"), HasSubstr("line 2: the text is not UTF-8"));
  EXPECT_THAT(csv_refusal("\n\n"), HasSubstr("is empty"));
  EXPECT_THAT(csv_refusal("a" + std::string(2000, ',') + "b\n"), HasSubstr("limit of 1024 columns"));
}

TEST(Csv, WritesNestedFieldsAndGuardsFormulas) {
  EXPECT_EQ(to_csv(Json::parse(R"([{"id": "=1+1", "x": -2, "in": {"y": [1, 2]}}, {"id": "<b>", "w": ["a", "b"]}])")),
            "id,x,in.y,w\n'=1+1,-2,\"[1,2]\",\n<b>,,,\"a; b\"\n");
}

TEST(Csv, AnyTextSurvivesARoundTrip) {
  constexpr std::string_view kLetters = "=+-@'\",;\t\n# a";
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text;
    for (int i = 0; i < 4; ++i) text += kLetters[random() % kLetters.size()];
    text += 'z';
    text = std::string(trim(text));
    const Json rows = Json::array({{{"id", text}, {"note", text}}});
    ASSERT_EQ(csv_as_json(to_csv(rows)), rows.dump());
  }
}

}  // namespace
}  // namespace epochcast::tests
