#pragma once

#include <string>
#include <string_view>

namespace epochcast::core {

/// Works out from all of a table's cells whether "1,024" is a thousand or about one.
class DecimalMark {
 public:
  void observe(std::string_view cell);
  /// Rewrites a number with a decimal point and no thousands separators, and leaves other text alone.
  /// False if it reads both ways and the table's other cells do not settle which.
  bool normalise(std::string& cell) const;

 private:
  bool point_ = false;  ///< Some cell is a number only if the point is the decimal mark.
  bool comma_ = false;
};

}  // namespace epochcast::core
