// What launchers and log collectors put before each line of a benchmark's output.

#include "tests/studies/readers/storage_reading.hpp"

namespace epochcast::tests {
namespace {

std::string with_label(const std::string& text, const std::string& label) {
  return label + with_changed(text, "\n", "\n" + label);
}

TEST(LabelledLogs, GiveTheRowsOfPlainOnes) {
  constexpr std::string_view kStated = R"({"tier": "shared", "nodes": 4})";
  for (const char* name : {"ior.txt", "ior-2.txt", "ior-json.json", "ior-csv.csv", "mdtest.txt", "fio.json",
                           "fio-clients.json", "fio-text.txt", "fio-terse.csv"}) {
    const std::string text = sample_log(name);
    const Reading plain = read_text(text, kStated);
    ASSERT_FALSE(plain.rows.empty()) << name;
    for (const char* label : {"node07: ", "[1,0]<stdout>:", "2026-01-02T03:04:05.123456789Z ", "[pod/bench-x7/main] ",
                              "(worker pid=42, ip=10.0.0.1) ", "> ", "12:01:33  ", "bench-1  | "}) {
      const Reading labelled = read_text(with_label(text, label), kStated);
      for (const char* column : {"id", "access", "processes_per_node", "queue_depth", "transfer_bytes",
                                 "bandwidth_bytes_per_s", "files_per_s"}) {
        EXPECT_EQ(labelled.column(column), plain.column(column)) << name << " after " << label;
      }
    }
  }
}

TEST(LabelledLogs, AreNotConfusedWithLinesOfJson) {
  const std::string report = R"({"jobs": [{"read": {"bw_bytes": 5000, "runtime": 1000}}], "fio version": "fio-3.38"})";
  const std::string other = with_changed(report, "5000", "7000");
  EXPECT_EQ(read_text(report + "\n" + other + "\n").column("bandwidth_bytes_per_s"), "5000 7000");
}

}  // namespace
}  // namespace epochcast::tests
