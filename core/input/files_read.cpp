#include "core/input/files_read.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <utility>

#include "core/errors.hpp"

namespace epochcast::core {
namespace {

thread_local FilesRead* files_of_thread = nullptr;

}  // namespace

FilesRead::Scope::Scope(FilesRead* files) : outer_(std::exchange(files_of_thread, files)) {}

FilesRead::Scope::~Scope() { files_of_thread = outer_; }

FilesRead* FilesRead::of_this_thread() { return files_of_thread; }

void FilesRead::add(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  texts_.try_emplace(path);
}

std::shared_ptr<const std::string> FilesRead::first_text(const std::string& path,
                                                         const std::function<std::string()>& read) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const std::string>& kept = texts_[path];
  if (kept) return kept;
  lock.unlock();
  auto text = std::make_shared<const std::string>(read());
  lock.lock();
  if (!kept) kept = std::move(text);
  return kept;
}

std::vector<std::string> FilesRead::paths() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> all;
  all.reserve(texts_.size());
  for (const auto& [path, text] : texts_) all.push_back(path);
  return all;
}

void note_file_read(const std::string& path) {
  if (files_of_thread != nullptr) files_of_thread->add(path);
}

void refuse_overwriting_input(const std::string& path) {
  std::error_code missing;
  // A terminal or a pipe loses nothing by being written to.
  if (files_of_thread == nullptr || !std::filesystem::is_regular_file(path, missing)) return;
  for (const std::string& input : files_of_thread->paths()) {
    if (!std::filesystem::equivalent(input, path, missing)) continue;
    throw InputError(fmt::format("{}: would overwrite {}, which this command reads; name another file to write", path,
                                 input == path ? "a file" : input));
  }
}

}  // namespace epochcast::core
