#pragma once

#include <algorithm>
#include <string_view>

#include "bindings/verbs/arguments.hpp"
#include "tests/jobs.hpp"

namespace epochcast::tests {

/// On two nodes a step is 73 ms of compute, the last bucket's 2 ms all-reduce and a 1 ms update.
inline Json toy_scenario() {
  return textbook_job(R"({"platform": {"nodes": 256, "node": {"price": 1000}}, "workload": {"sample_size": "1 kB"}})")
      .json();
}

/// Runs a verb as the command line does.
inline Json ask_verb(std::string_view name, const Json& arguments, Session& session) {
  const auto verb = std::find_if(verbs().begin(), verbs().end(), [&](const Verb& each) { return each.name == name; });
  return run_verb(*verb, Input(arguments, ""), session);
}

inline Json ask_verb(std::string_view name, const Json& arguments) {
  Session session;
  return ask_verb(name, arguments, session);
}

inline std::vector<Json> column_of(const Json& rows, const char* key) {
  std::vector<Json> column;
  for (const Json& row : rows) column.push_back(row.value(key, Json()));
  return column;
}

}  // namespace epochcast::tests
