#include "bindings/verbs/arguments.hpp"
#include "bindings/verbs/calibration_text.hpp"
#include "core/input/files.hpp"
#include "studies/calibration/calibrate.hpp"
#include "studies/calibration/calibration_file.hpp"

namespace epochcast::bindings {
namespace {

/// A calibration is the one input that may be replaced: that is how rows are added to it.
void check_output(const std::string& path) {
  try {
    refuse_overwriting_input(path);
  } catch (const InputError&) {
    if (!holds_calibration(path)) throw;
  }
}

void save_calibration(const Calibration& calibration, const std::string& path) {
  const std::string text = calibration_to_text(calibration);
  if (text.size() > kLargestJsonBytes)
    throw InputError(
        "the calibration would be larger than the limit of 64 MiB on a file; fit fewer rows, or add --pool");
  check_output(path);  // The fit has read the files that the rows name.
  write_file(path, text);
}

Json run_calibrate(const Input& arguments, Session& session) {
  const bool from_scratch = arguments.flag_or("from_scratch", false);
  if (from_scratch && arguments.has("calibration"))
    arguments.fail("from_scratch", "contradicts `calibration`; give one");
  const bool saved = arguments.has("output") || !arguments.has("report");
  const std::string output = saved ? arguments.at("output").path() : "";
  if (!saved) session.notes.warn("the calibration is not saved; to keep it, give -o FILE.json and --report FILE.html");
  const Calibration start = from_scratch ? Calibration() : calibration_argument(arguments);
  // With no table, the rows that the calibration holds are fitted again.
  const bool again = start.recipe().has("rows") && arguments.json().value("tables", Json::array()).empty();
  std::vector<Input> rows = again ? std::vector<Input>() : rows_argument(arguments, "tables", session.notes);
  if (const std::optional<Input> domain = arguments.find("domain")) keep_domain(*domain, rows);
  if (saved) check_output(output);
  session.scenarios = rows;
  Calibrated result = again ? calibrate_again(start, session.notes, session.progress)
                      : arguments.flag_or("pool", false)
                          ? calibrate_pooled(rows, start, session.notes, session.progress)
                          : calibrate(rows, start, session.notes, session.progress);
  if (saved) {
    save_calibration(result.calibration, output);
    result.report["output"] = output;
  }
  result.report["warnings"] = session.notes.warnings;
  sign_result(result.report, start.recipe().has("rows") ? start.with_warning("") : start);
  return result.report;
}

}  // namespace

Verb calibrate_verb() {
  return {
      "calibrate",
      "Fit the model to logs or tables of measurements",
      {{"tables", Option::kArguments, "Tables, logs, or folders of logs"},
       kStatedOption,
       {"calibration", Option::kValue, "The calibration to start from; default: the shipped one"},
       {"from_scratch", Option::kFlag, "Start from data sheets and priors alone"},
       {"pool", Option::kFlag, "Let the rows move every term, and not only their own machine's, code's and workload's"},
       {"domain", Option::kValue, "Fit only the rows of this domain, such as networks or runs"},
       {"output", Option::kValue, "The calibration file to write", 'o'},
       kReportOption},
      run_calibrate,
      calibration_text};
}

}  // namespace epochcast::bindings
