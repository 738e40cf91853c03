#include <filesystem>

#include "tests/studies/readers/reading.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

TEST(TableRows, TextWithCommasIsRefusedWithTheFormatsThatAreRead) {
  for (const std::string_view text :
       {"Hello from rank 0, thread 0, on node0\nHello from rank 1, thread 0, on node0\n",
        "0, 0.51, 12.5\n1, 0.43, 12.4\n2, 0.40, 12.6\n",
        "index, temperature.gpu, utilization.gpu [%]\n0, 41, 97\n1, 43, 98\n", "name,age,city\nAda,36,London\n",
        "Loading modules, please wait, 3 left\ncuda, 12.2, done\nnccl, 2.19, done\n"}) {
    for (const std::string_view name : {"job.out", "job.csv"}) {
      EXPECT_THAT(refusal([&] { return read_text(text, "{}", name); }),
                  testing::AllOf(HasSubstr("has no run in it"), HasSubstr("nccl-tests")))
          << name << ": " << text;
    }
  }
}

TEST(TableRows, ATableIsKnownByItsColumnsUnderAnyName) {
  for (const std::string_view name : {"pipe", "runs.txt", "runs.csv"})
    EXPECT_EQ(read_text("date,# GPUs,step_ms\nMonday,8,120\n", "{}", name).column("date"), "Monday");
}

TEST(TableRows, ALinkToAFileThatIsNoLogHidesNoTable) {
  const Scratch scratch;
  const std::filesystem::path notes = scratch.write("a.txt", "Some notes.\n");
  std::filesystem::create_symlink(notes, notes.parent_path() / "b.txt");
  static_cast<void>(scratch.write("runs.csv", "id,nodes,step_s\nfirst,2,0.5\n"));
  EXPECT_EQ(read_path(notes.parent_path()).column("id"), "first");
}

TEST(TableRows, ASpreadsheetsTotalIsNoMeasurement) {
  const Reading reading =
      read_text("id,nodes,step_s\nfirst,2,0.5\nmean,4,0.6\nTotal,,1.1\n", R"({"platform": "abci"})", "runs.csv");
  EXPECT_EQ(reading.column("id"), "first mean");
  EXPECT_THAT(reading.warnings, HasSubstr("runs.csv: line 4: only sums up other rows"));
}

}  // namespace
}  // namespace epochcast::tests
