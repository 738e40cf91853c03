// What the titles, sizes and columns of OSU and IMB mean, and which library they are of.

#include <boost/algorithm/string/replace.hpp>

#include "tests/studies/readers/reading.hpp"

namespace epochcast::tests {
namespace {

using boost::replace_all_copy;
using testing::HasSubstr;

constexpr std::string_view kEightRanks = R"({"nodes": 2, "ranks": 8})";

std::string osu_table(std::string_view title, std::string_view rest = "# Size  Avg Latency(us)\n1000  25.00\n") {
  return fmt::format("# OSU {} Test v7.3\n{}", title, rest);
}

std::string imb_run(std::string_view benchmark, std::string_view banner = "2021.4, MPI-1 part") {
  return fmt::format(
      "#    Intel(R) MPI Benchmarks {}\n# Benchmarking {}\n# #processes = 8\n"
      "  #bytes #repetitions t_min[usec] t_max[usec] t_avg[usec]\n  1000 100 20.00 30.00 25.00\n"
      "# All processes entering MPI_Finalize\n",
      banner, benchmark);
}

/// The cells of these columns, and then any warnings.
std::string cells_read(const std::string& text, std::initializer_list<const char*> columns,
                       std::string_view stated = kEightRanks) {
  const Reading reading = read_text(text, stated);
  std::vector<std::string> cells;
  for (const char* column : columns) cells.push_back(reading.column(column));
  return fmt::format("{}{}", fmt::join(cells, " "), reading.warnings);
}

TEST(OsuLog, EachTitleHasItsOwnMeaningOfSize) {
  for (const auto& [title, row] : {std::pair{"Allreduce", "allreduce 1000"},
                                   {"Reduce", "reduce 1000"},
                                   {"Broadcast", "bcast 1000"},
                                   {"Reduce_scatter", "reduce-scatter 1000"},
                                   {"Reduce_scatter_block", "reduce-scatter 1000"},
                                   {"Allgather", "allgather 8000"},
                                   {"All-to-All Personalized Exchange", "alltoall 8000"},
                                   {"Gather", "gather 8000"},
                                   {"Scatter", "scatter 8000"}}) {
    EXPECT_EQ(cells_read(osu_table(fmt::format("MPI {} Latency", title)), {"op", "bytes"}), row);
  }
  const std::string empty_parts = osu_table("NCCL-CUDA Reduce_scatter Latency", "16  2.00\n32  25.00\n");
  EXPECT_EQ(cells_read(empty_parts, {"bytes"}), "32");
}

TEST(OsuLog, EveryOtherTestIsSkippedByItsTitle) {
  for (const char* title :
       {"MPI_Get Latency", "MPI-CUDA_Put Latency", "MPI_Put-CUDA Latency", "MPI One Sided MPI_Put latency",
        "OpenSHMEM Broadcast Latency", "UPC Reduce Latency", "UPC++ Gather Latency",
        "MPI All-to-Allw Personalized Exchange Latency", "MPI Allgatherv Latency", "MPI Neighborhood Allgather Latency",
        "MPI Non-blocking Allreduce Latency", "MPI Allreduce Persistent Latency", "MPI Multi Latency",
        "MPI Multi-threaded Latency", "MPI Barrier Latency", "MPI Init", "NCCL-CUDA Bandwidth"}) {
    const Reading reading = read_text(osu_table("MPI Reduce Latency") + osu_table(title), kEightRanks);
    EXPECT_EQ(reading.column("op"), "reduce") << title;
    EXPECT_THAT(reading.warnings, AllOf(HasSubstr(title), HasSubstr("(skipped)")));
  }
}

TEST(OsuLog, APlainTitleOverAnotherKindOfRunIsSkipped) {
  const std::string_view title = "MPI-CUDA Allgather Latency";
  for (const std::string& text :
       {"Time took to create topology graph:80.10 us.\n" + osu_table(title),
        "mpirun ./osu_allgather_persistent\n" + osu_table(title),
        osu_table(title, "# Size  Avg Latency(us)  Transmit Size\n1000  25.00  500\n"),
        osu_table(title, "# Size  Avg Latency(us)  Validation\n1000  25.00  Fail\n"),
        osu_table("MPI-CUDA Latency", "# Send Buffer on HOST (H) and Receive Buffer on DEVICE (D)\n1000  25.00\n")}) {
    const Reading reading = read_text(text, kEightRanks);
    EXPECT_EQ(reading.rows.size(), 0) << text;
    EXPECT_THAT(reading.warnings, HasSubstr("(skipped)"));
  }
}

TEST(OsuLog, RowsStayWithTheirOwnTitle) {
  const std::string first = osu_table("MPI Reduce Latency");
  EXPECT_EQ(cells_read(first + "Warning! Limiting the size." + osu_table("MPI Gather Latency"), {"op"}),
            "reduce gather");
  const std::string again = "# Size  Avg Latency(us)\n1000  30.00\n";
  EXPECT_EQ(cells_read(first + "# Datatype: MPI_FLOAT.\n" + again, {"time_us"}), "25 30");
  EXPECT_THAT(cells_read(first + again, {"time_us"}),
              AllOf(testing::StartsWith("25/"), HasSubstr("lost its own title")));
}

TEST(OsuLog, TailLatenciesAreNotTheTime) {
  const std::string rest = "# Size  Avg Latency(us)  Validation  P50 Tail Lat(us)\n1000  25.00  Pass  24.00\n";
  EXPECT_EQ(cells_read(osu_table("MPI Allreduce Latency", rest), {"time_us"}), "25");
}

TEST(OsuLog, TheTitleNamesTheLibrary) {
  for (const auto& [word, library] : {std::pair{"MPI", "mpi"},
                                      {"MPI-CUDA", "mpi-gpu"},
                                      {"MPI-ROCM", "mpi-gpu"},
                                      {"NCCL-CUDA", "nccl"},
                                      {"RCCL-ROCM", "rccl"}}) {
    EXPECT_EQ(cells_read(osu_table(fmt::format("{} Allreduce Latency", word)), {"library"}), library);
  }
  const std::string on_hosts = "# Send Buffer on HOST (H) and Receive Buffer on HOST (H)\n1000  25.00\n";
  EXPECT_EQ(cells_read(osu_table("MPI-CUDA Latency", on_hosts), {"library"}, R"({"nodes": 2})"), "mpi");
  const std::string mpi = osu_table("MPI Allreduce Latency");
  EXPECT_EQ(cells_read("mpirun (Open MPI) 4.1.2\n" + mpi, {"library", "library_version"}), "openmpi 4.1.2");
  EXPECT_EQ(read_text(mpi, R"({"nodes": 2, "ranks": 8, "library": "fujitsu-mpi"})").warnings, "");
  EXPECT_THAT(read_text(mpi, R"({"nodes": 2, "ranks": 8, "library": "nccl"})").warnings,
              HasSubstr("library: the log says mpi; the stated nccl is used"));
}

TEST(OsuLog, AForcedAlgorithmIsThatOfItsOwnLibraryAndOperation) {
  const auto algorithm = [](const std::string& above, std::string_view title) {
    return read_text(above + "\n" + osu_table(title), kEightRanks).column("algorithm");
  };
  const std::string command =
      "mpirun --mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_allreduce_algorithm 6 a.out";
  EXPECT_EQ(algorithm(command, "MPI Allreduce Latency"), "rabenseifner");
  EXPECT_EQ(algorithm(command, "MPI Reduce Latency"), "default");
  EXPECT_EQ(algorithm("OMPI_MCA_coll_tuned_allreduce_algorithm=6", "MPI Allreduce Latency"), "default");
  EXPECT_EQ(algorithm("export I_MPI_ADJUST_ALLREDUCE=2", "MPI Allreduce Latency"), "number-2");
  EXPECT_EQ(algorithm("export NCCL_ALGO=Tree", "MPI Allreduce Latency"), "default");
  EXPECT_EQ(algorithm("export NCCL_ALGO=Tree", "NCCL-CUDA Allreduce Latency"), "tree");
}

TEST(OsuLog, EachEchoedCommandGivesTheLayoutOfItsRun) {
  const std::string table = osu_table("MPI Allgather Latency");
  const std::string log = "+ srun -N 2 -n 4 ./osu_allgather\n" + table +
                          "+ /usr/bin/srun --nodes=4 --ntasks-per-node=3 osu_allgather\n" + table;
  EXPECT_EQ(cells_read(log, {"nodes", "ranks", "bytes"}, "{}"), "2 4 4 12 4000 12000");
  EXPECT_THAT(
      cells_read("mpirun -np 16 -N 8 osu_allgather\n" + table, {"bytes"}),
      AllOf(testing::StartsWith("8000"), HasSubstr("ranks: the command in the log says 16"), Not(HasSubstr("nodes:"))));
}

TEST(OsuLog, AScriptThatPrintsAllItsCommandsFirstGivesNoLayout) {
  const std::string script = "mpirun -n 4 osu_allgather\nmpirun -n 16 osu_allgather\n";
  EXPECT_THAT(refusal([&] { return read_text(script + osu_table("MPI Allgather Latency"), R"({"nodes": 2})"); }),
              HasSubstr("ranks: the log does not say"));
}

TEST(ImbLog, EachBenchmarkHasItsOwnMeaningOfSize) {
  for (const auto& [benchmark, row] : {std::pair{"Allreduce", "allreduce 1000"},
                                       {"Bcast", "bcast 1000"},
                                       {"Reduce_scatter", "reduce-scatter 8000"},
                                       {"Reduce_scatter_block", "reduce-scatter 8000"},
                                       {"Alltoall", "alltoall 8000"},
                                       {"Scatter", "scatter 8000"}}) {
    EXPECT_EQ(cells_read(imb_run(benchmark), {"op", "bytes"}), row);
  }
}

TEST(ImbLog, ReduceScatterDividedItsSizeUpToVersion2018) {
  const std::string log = imb_run("Reduce_scatter", "2018 Update 1, MPI-1 part") +
                          imb_run("Reduce_scatter", "4.1, MPI-1 part") + imb_run("Reduce_scatter", "2019, MPI-1 part");
  EXPECT_EQ(cells_read(log, {"bytes"}), "1000 1000 8000");
  EXPECT_THAT(cells_read(log.substr(log.rfind("# Benchmarking")), {"bytes"}),
              AllOf(testing::StartsWith("8000"), HasSubstr("version is missing")));
}

TEST(ImbLog, EveryOtherBenchmarkIsSkippedByItsName) {
  for (const char* benchmark : {"Multi-Allreduce", "Allgatherv", "Reduce_local", "Iallreduce_pure", "AllReduceMT",
                                "Unidir_Put", "S_Write_Indv", "SendRecv_Replace", "PingPing"}) {
    const Reading reading = read_text(imb_run(benchmark), kEightRanks);
    EXPECT_EQ(reading.rows.size(), 0) << benchmark;
    EXPECT_THAT(reading.warnings, HasSubstr(benchmark));
  }
}

TEST(ImbLog, NamesItsMpiAndItsBuffers) {
  EXPECT_EQ(cells_read(imb_run("Bcast"), {"library"}), "mpi");
  EXPECT_EQ(cells_read(imb_run("Bcast", "2021.7, MPI-1 part (GPU)"), {"library"}), "mpi-gpu");
  EXPECT_EQ(cells_read(imb_run("Bcast", "2021.7, MPI-1 part (GPU)\n# IMB-MPI1-GPU -mem_alloc_type cpu"), {"library"}),
            "mpi");
  const std::string banner = "[0] MPI startup(): Intel(R) MPI Library, Version 2021.9  Build 1\n";
  EXPECT_EQ(cells_read(banner + imb_run("Bcast"), {"library", "library_version"}), "intel-mpi 2021.9");
}

TEST(ImbLog, ReadsAMappedJobAndLeavesOutFailedSizes) {
  const std::string run = imb_run("Allgather");
  EXPECT_EQ(
      cells_read(replace_all_copy(run, "= 8", "= 8; rank order (rowwise):\n#  0 2 4 6"), {"bytes"}, R"({"nodes": 2})"),
      "8000");
  const std::string checked = replace_all_copy(run, "t_avg[usec]", "t_avg[usec] defects");
  EXPECT_THAT(cells_read(replace_all_copy(checked, "25.00", "25.00 0.00\n2000 100 1.0 3.0 2.0 0.50"), {"bytes"}),
              AllOf(testing::StartsWith("8000/"), HasSubstr("found defects")));
  EXPECT_THAT(cells_read(replace_all_copy(run, "25.00", "25.00\n2000 time-out.; Time limit is over"), {"bytes"}),
              AllOf(testing::StartsWith("8000/"), HasSubstr("timed out")));
}

TEST(ImbLog, OutputOfAnotherBenchmarkInTheFileIsWarnedOf) {
  EXPECT_THAT(cells_read(imb_run("Bcast") + osu_table("MPI Reduce Latency"), {"op"}),
              AllOf(testing::StartsWith("bcast/"), HasSubstr("its output of OSU is skipped")));
}

}  // namespace
}  // namespace epochcast::tests
