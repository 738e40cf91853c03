#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "bindings/verbs/verb.hpp"

namespace epochcast::bindings {

inline constexpr std::size_t kMostRowsOfPage = 10'000;

/// What a page needs besides the answer: the `verb`, its `arguments`, and the `scenarios` that it was asked about. It
/// is cheap, so that Python can keep it with every answer.
Json page_context(const Verb& verb, const Input& arguments, const Session& session);

/// What a page says besides the answer's own fields: the `command` that gives it again, which is null if an argument
/// was an object of Python's, and the `unverified` figures behind it. For a sweep also its `findings`, and the
/// `defaults` of its first point.
Json page_facts(const Json& context, const Json& result);

/// The web page that `report` names, or an `output` that ends in .html. The Python package draws it.
class PageFile {
 public:
  /// Throws InputError at once if the page could not be written, so that no work is lost.
  static std::optional<PageFile> asked_for(const Verb& verb, const Input& arguments);

  /// The arguments with the page under `report` alone.
  [[nodiscard]] Input restated(const Input& arguments) const;
  void write(const Json& context, const Json& result, const Session& session) const;

 private:
  PageFile(std::string path, bool is_output) : path_(std::move(path)), is_output_(is_output) {}

  std::string path_;
  bool is_output_;
};

}  // namespace epochcast::bindings
