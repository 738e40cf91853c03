#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace epochcast::core {

/// The files that one command has read. With it the command never overwrites its own input, and sees each JSON file as
/// it first was, however long it runs.
class FilesRead {
 public:
  /// While it lives, this thread's reads go into `files`, which may be null. parallel_for() passes it on to its
  /// threads.
  class Scope {
   public:
    explicit Scope(FilesRead* files);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    FilesRead* outer_;
  };

  /// Null outside a command.
  static FilesRead* of_this_thread();

  void add(const std::string& path);
  /// Calls `read` the first time that it is asked for a path, and keeps the text.
  std::shared_ptr<const std::string> first_text(const std::string& path, const std::function<std::string()>& read);
  /// As they were spelled.
  [[nodiscard]] std::vector<std::string> paths() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const std::string>> texts_;  ///< Null where the text is not kept.
};

/// Counts the file among those of this thread's command. read_file() does so itself.
void note_file_read(const std::string& path);

/// Throws InputError if this thread's command has read the file, under any name or link.
void refuse_overwriting_input(const std::string& path);

}  // namespace epochcast::core
