#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "bindings/verbs/arguments.hpp"
#include "core/input/table.hpp"
#include "models/collectives/algorithm.hpp"
#include "studies/calibration/calibrate.hpp"
#include "studies/calibration/validate.hpp"
#include "tests/machines.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

Json ask_collectives(std::string_view verb, const Json& arguments) {
  Session session;
  const auto found = std::find_if(verbs().begin(), verbs().end(), [&](const Verb& each) { return each.name == verb; });
  return run_verb(*found, Input(arguments, "test"), session);
}

Json flat_collective(const Json& changes) {
  Json arguments =
      Json::parse(R"({"op": "allreduce", "size": "1 GB", "nodes": 8, "library": "ideal", "platform": {"nodes": 64,
      "node": {"device": "v100-sxm2"}, "network": {"topology": "fat-tree", "link_bandwidth": "175 GB/s", "latency": "0 us"}}})");
  arguments.update(changes);
  return ask_collectives("collective", arguments);
}

TEST(KnownAnswer4, BusBandwidth) {
  const Json reduced = flat_collective({{"algorithm", "ring"}});
  EXPECT_NEAR(reduced["time_s"], 10e-3, 1e-12);
  EXPECT_NEAR(reduced["algbw_bytes_per_s"], 100e9, 1e2);
  EXPECT_NEAR(reduced["busbw_bytes_per_s"], 175e9, 1e2);
  const Json gathered =
      flat_collective({{"op", "all_gather"}, {"set", {{"platform.network.link_bandwidth", "87.5 GB/s"}}}});
  EXPECT_NEAR(gathered["algbw_bytes_per_s"], 100e9, 1e2);
  EXPECT_NEAR(gathered["busbw_bytes_per_s"], 87.5e9, 1e2);
  EXPECT_EQ(bus_factor(CollectiveOp::kBcast, 8), 1);
}

TEST(CollectiveVerb, ListsSizesAndAlgorithmsSideBySide) {
  const Json sizes = flat_collective({{"size", "1kB..5kB,1MB"}});
  std::vector<double> bytes;
  for (const Json& row : sizes) bytes.push_back(row["bytes"]);
  EXPECT_THAT(bytes, testing::ElementsAre(1e3, 2e3, 4e3, 5e3, 1e6));

  std::map<std::string, Json> by_name;
  for (const Json& row : flat_collective({{"algorithm", "all"}})) by_name[row["requested"]] = row;
  EXPECT_THAT(by_name.at("trinaryx3")["needs"], HasSubstr("torus"));
  EXPECT_NEAR(by_name.at("default")["time_s"], 10e-3, 1e-12);
  EXPECT_NEAR(by_name.at("recursive-doubling")["time_s"], 3 / 175.0, 1e-12);
}

TEST(CollectiveVerb, NamesTheFieldOfBadInput) {
  const auto why = [](const char* key, const Json& value) {
    return refusal([&] { return flat_collective({{key, value}}); });
  };
  for (const Json& nodes : {Json(0), Json(-4), Json(65), Json("many")})
    EXPECT_THAT(why("nodes", nodes), HasSubstr("nodes: "));
  for (const Json& size : {Json(25), Json("25"), Json("1 us"), Json("-1 MB"), Json("1MB..1kB"), Json("1e30 B")}) {
    EXPECT_THAT(why("size", size), HasSubstr("size: "));
  }
  EXPECT_THAT(why("ranks", 4), HasSubstr("ranks: 4 are too few"));
  EXPECT_THAT(why("op", "alreduce"), HasSubstr("did you mean \"allreduce\""));
  EXPECT_THAT(why("algorithm", "rign"), HasSubstr("did you mean \"ring\""));
  EXPECT_THAT(why("library", "ncl"), HasSubstr("did you mean \"nccl\""));
  EXPECT_THAT(why("set", {{"nodes", 4}}), HasSubstr("only the platform"));
}

Json validate_collective_rows(std::string_view lines) {
  Notes notes;
  const std::string text =
      fmt::format("platform,op,algorithm,nodes,bytes,time_us\nabci,allreduce,ring,2,8,20\n{}", lines);
  return validate(parse_csv(text, "rows.csv"), Calibration(), false, notes, {});
}

TEST(CollectivesTable, SkipsWhatHasNoModelAndRefusesSlips) {
  const Json result = validate_collective_rows(
      "our-cluster,allreduce,ring,2,8,20\nabci,gatherv,default,2,8,20\nabci,allreduce,rdbc,2,8,20\n");
  EXPECT_EQ(result["rows"].size(), 1);
  EXPECT_EQ(result["skipped"].size(), 3);
  EXPECT_THAT(refusal([] { return validate_collective_rows("fugako,allreduce,ring,2,8,20\n"); }),
              AllOf(HasSubstr("line 3"), HasSubstr("did you mean \"fugaku\"")));
  EXPECT_THAT(refusal([] { return validate_collective_rows("abci,allreduce,ring,2,8,-1\n"); }), HasSubstr("time_us"));
}

/// What ran for one row of `platform,library,protocol,bytes`: an all-reduce on two nodes.
Json predicted_collective_row(std::string_view cells) {
  const Scratch scratch;
  const std::string table = fmt::format("platform,library,protocol,bytes,op,nodes\n{},allreduce,2\n", cells);
  return ask_collectives("predict", {{"table", scratch.write("rows.csv", table)}}).at(0);
}

TEST(CollectivesTable, AnUnnamedMpiIsTheMachinesOwnAndNeverNccl) {
  EXPECT_EQ(predicted_collective_row("eos,mpi,,8")["time_s"], predicted_collective_row("eos,openmpi,,8")["time_s"]);
  EXPECT_EQ(predicted_collective_row("fugaku,mpi,,8")["time_s"],
            predicted_collective_row("fugaku,fujitsu-mpi,,8")["time_s"]);
  EXPECT_EQ(predicted_collective_row("eos,mpi-gpu,,8")["time_s"],
            predicted_collective_row("eos,mvapich2-gdr,,8")["time_s"]);
}

TEST(CollectivesTable, AForcedProtocolIsTheOneThatRuns) {
  // Half of what LL sends is flags, and Simple is the slowest to start.
  const auto time = [](std::string_view cells) { return predicted_collective_row(cells)["time_s"].get<double>(); };
  EXPECT_GT(time("eos,nccl,LL,1000000000"), 1.5 * time("eos,nccl,,1000000000"));
  EXPECT_GT(time("eos,nccl,simple,8"), 1.2 * time("eos,nccl,,8"));
  EXPECT_EQ(time("eos,nccl,\"ll,simple\",8"), time("eos,nccl,ll,8"));
}

TEST(CollectivesTable, SkipsALibraryOrProtocolThatCannotBeFitted) {
  Notes notes;
  const std::string table =
      "platform,library,protocol,op,nodes,bytes,time_us\nabci,nccl,,allreduce,2,8,20\nabci,intel-mpi,,allreduce,2,8,"
      "20\n"
      "frontier,nccl,,allreduce,2,8,20\nabci,nccl,ll64,allreduce,2,8,20\n";
  const Json skipped = validate(parse_csv(table, "rows.csv"), Calibration(), false, notes, {})["skipped"];
  ASSERT_EQ(skipped.size(), 3);
  EXPECT_THAT(skipped.dump(),
              AllOf(HasSubstr("intel-mpi is not modelled"), HasSubstr("library=rccl"), HasSubstr("ll64")));
}

TEST(CollectivesTable, AnMpiLogOnAGpuMachineMovesTheMpiAndNotNccl) {
  const Scratch scratch;
  const std::string log =
      scratch.write("osu.out", "# OSU MPI Allreduce Latency Test\n1048576 4000.00\n16777216 60000.00\n");
  ask_collectives("calibrate", {{"tables", {log}},
                                {"set", {{"platform", "eos"}, {"nodes", 2}, {"ranks", 16}}},
                                {"output", scratch.path("fit.json")}});
  const auto change = [&](const char* library, const char* figure = "/time_s") {
    Json question = {{"platform", "eos"}, {"op", "allreduce"}, {"nodes", 2}, {"size", "16 MiB"}, {"library", library}};
    const double before = ask_collectives("collective", question).at(Json::json_pointer(figure));
    question["calibration"] = scratch.path("fit.json");
    return ask_collectives("collective", question).at(Json::json_pointer(figure)).get<double>() / before;
  };
  EXPECT_NEAR(change("nccl", "/intervals/time_s/1"), 1, 0.01);
  EXPECT_NEAR(change("nccl"), 1, 1e-9);
  EXPECT_GT(change("openmpi"), 1.5);
}

TEST(CollectivesTable, LearnsASlowMachineFromSmallRunsAndPredictsALargeOne) {
  // A ring whose steps take 8 us and whose links carry 60% of 25 GB/s, by the textbook formula.
  const auto truth = [](double nodes, double bytes) { return 2 * (nodes - 1) * (8e-6 + bytes / nodes / 15e9); };
  const Scratch scratch;
  scratch.write("mine.json", R"({"schema": 1, "name": "mine", "nodes": 2048, "node": {"device": "v100-sxm2"},
      "network": {"topology": "fat-tree", "link_bandwidth": "25 GB/s", "latency": "1 us"}})");
  std::string table = "platform,library,op,algorithm,nodes,bytes,time_us\n";
  for (const int nodes : {2, 4, 8, 16}) {
    for (double bytes = 1024; bytes < 2e9; bytes *= 4)
      table += fmt::format("mine.json,nccl,allreduce,ring,{},{},{}\n", nodes, bytes, 1e6 * truth(nodes, bytes));
  }
  ask_collectives("calibrate", {{"tables", {scratch.write("runs.csv", table)}}, {"output", scratch.path("fit.json")}});
  for (const double bytes : {1e6, 1e9}) {
    const Json result = ask_collectives("collective", {{"platform", scratch.path("mine.json")},
                                                       {"op", "allreduce"},
                                                       {"algorithm", "ring"},
                                                       {"nodes", 2000},
                                                       {"size", fmt::format("{} B", bytes)},
                                                       {"calibration", scratch.path("fit.json")}});
    EXPECT_NEAR(result["time_s"].get<double>() / truth(2000, bytes), 1, 0.25);
    EXPECT_LT(result["intervals"]["time_s"][0], truth(2000, bytes));
    EXPECT_GT(result["intervals"]["time_s"][1], truth(2000, bytes));
  }
}

std::vector<Input> public_collectives(std::string_view table) {
  const std::string path = data_path(fmt::format("collectives/{}.csv", table));
  return parse_csv(read_file(path, 1 << 24), path);
}

struct HeldOutScore {
  std::size_t rows;
  double median, inside;
};

/// Fits to the public rows of NCCL and RCCL less those that are `left_out`, and scores the all-reduces among those.
template <class Predicate>
HeldOutScore score_without(const Predicate& left_out) {
  std::vector<Input> known, scored;
  for (const char* table : {"recorded", "cloud"}) {
    for (const Input& row : public_collectives(table)) {
      if (!row.at("library").text().ends_with("ccl")) continue;
      if (!left_out(row)) {
        known.push_back(row);
      } else if (row.at("op").text() == "allreduce") {
        scored.push_back(row);
      }
    }
  }
  Notes notes;
  const Json all = validate(scored, calibrate(known, Calibration(), notes).calibration, false, notes)["summary"][0];
  return {scored.size(), all["median"], all["inside_interval"]};
}

TEST(CollectivesTable, PredictsCloudMachinesWithoutSeeingAny) {
  SKIP_WITHOUT_DATA();
  const HeldOutScore score = score_without([](const Input& row) { return row.has("source"); });
  EXPECT_EQ(score.rows, 31);
  EXPECT_LT(score.median, 12);
  EXPECT_GE(score.inside, 80);
}

TEST(CollectivesTable, PredictsAMachineOnInfinibandOrNvswitchWithoutSeeingIt) {
  SKIP_WITHOUT_DATA();
  for (const auto& [machine, most] :
       {std::pair{"marenostrum5", 21.0}, {"h100-10node", 8.0}, {"a100-nvswitch-1node", 16.0}}) {
    const std::string name = machine;
    const HeldOutScore score = score_without([&](const Input& row) { return row.at("platform").text() == name; });
    EXPECT_LT(score.median, most) << name;
    EXPECT_GE(score.inside, 85) << name;
  }
}

TEST(CollectivesTable, AnswersEveryRowOfTheUnseenTables) {
  SKIP_WITHOUT_DATA();
  for (const char* table : {"unseen", "cloud-unseen"}) {
    const Json answers = ask_collectives("predict", {{"table", data_path(fmt::format("collectives/{}.csv", table))}});
    EXPECT_EQ(answers.size(), public_collectives(table).size());
    for (const Json& answer : answers) EXPECT_GT(answer.value("time_s", 0.0), 0) << answer;
  }
}

TEST(CollectivesTable, PredictsTheLargestAllreduceOfEachMachineWithoutSeeingIt) {
  SKIP_WITHOUT_DATA();
  const std::vector<Input> rows = public_collectives("recorded");
  std::map<std::string, Input> by_id;
  for (const Input& row : rows) by_id[row.at("id").text()] = row;
  Notes notes;
  const Json result = validate(rows, Calibration(), true, notes, {});
  std::map<std::string, std::vector<double>> errors;
  for (const Json& scored : result["rows"]) {
    const Input& row = by_id.at(scored["id"]);
    if (row.at("op").text() != "allreduce") continue;
    const std::string platform = row.at("platform").text();
    errors[platform].push_back(scored["error"]);
    if (platform != "leonardo" && platform != "h100-10node") errors["pooled"].push_back(scored["error"]);
  }
  ASSERT_EQ(errors.size(), 7);
  ASSERT_EQ(errors["pooled"].size(), 172);
  for (auto& [name, some] : errors) {
    std::sort(some.begin(), some.end());
    EXPECT_LT(some[some.size() / 2], name == "pooled" ? 0.14 : 0.2) << name;
  }
}

}  // namespace
}  // namespace epochcast::tests
