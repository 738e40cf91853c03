#include "core/engine/client.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <memory>
#include <mutex>
#include <set>
#include <system_error>
#include <vector>

#include "core/engine/channel.hpp"
#include "core/errors.hpp"
#include "core/parallel.hpp"

namespace epochcast::core {
namespace {

constexpr std::chrono::minutes kLongestJob{30};
constexpr int kLoaderFailed = 127;

/// Beside the program or the Python module that holds this code.
std::string worker_path() {
  Dl_info symbol;
  link_map* module = nullptr;
  dladdr1(reinterpret_cast<void*>(&worker_path), &symbol, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  const bool in_program = module == nullptr || *module->l_name == '\0';
  return std::filesystem::canonical(in_program ? "/proc/self/exe" : module->l_name)
      .replace_filename("epochcast-worker");
}

/// A running worker. It has a process group of its own, out of the reach of the terminal's Ctrl-C.
struct Worker {
  pid_t process = 0;
  int socket = -1;
};

Worker start_worker() {
  static const std::string path = worker_path();
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw EngineError("cannot connect to a SimGrid worker: " + std::generic_category().message(errno));
  }
  const timeval patience{0, 50'000};
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  Worker worker{0, ends[0]};
  const std::array<char*, 2> arguments{const_cast<char*>(path.c_str()), nullptr};
  const int error = posix_spawn(&worker.process, path.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]);
  if (error == 0) return worker;
  close(ends[0]);
  throw EngineError(fmt::format("cannot start {}: {}", path, std::generic_category().message(error)));
}

class WorkerPool {
 public:
  static WorkerPool& instance() {
    static auto* const pool = new WorkerPool;  // Never destroyed: other threads may simulate while the process exits.
    return *pool;
  }

  /// An idle worker that is still alive, or a new one.
  Worker take() {
    const std::scoped_lock lock(mutex_);
    while (!idle_.empty()) {
      const Worker worker = idle_.back();
      idle_.pop_back();
      char unused = 0;
      if (recv(worker.socket, &unused, 1, MSG_DONTWAIT | MSG_PEEK) < 0 && errno == EAGAIN) return worker;
      end(worker);
    }
    const Worker worker = start_worker();
    sockets_.insert(worker.socket);
    return worker;
  }

  void give_back(Worker worker) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(worker);
  }

  /// Ends the worker and its simulation, and returns its wait status.
  int discard(Worker worker) {
    const std::scoped_lock lock(mutex_);
    return end(worker);
  }

 private:
  // A forked child must neither share its parent's workers nor keep them alive.
  WorkerPool() {
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] {
                     WorkerPool& pool = instance();
                     for (const int socket : pool.sockets_) close(socket);
                     pool.sockets_.clear();
                     pool.idle_.clear();
                     pool.mutex_.unlock();
                   });
  }

  int end(Worker worker) {
    sockets_.erase(worker.socket);
    close(worker.socket);  // The worker sees the hang-up, kills its simulation and exits.
    int status = 0;
    while (waitpid(worker.process, &status, 0) < 0 && errno == EINTR) continue;
    return status;
  }

  std::mutex mutex_;
  std::vector<Worker> idle_;
  std::set<int> sockets_;
};

}  // namespace

void prepare_worker() { WorkerPool::instance().give_back(WorkerPool::instance().take()); }

std::string run_job(std::string_view job, std::string_view request) {
  WorkerPool& pool = WorkerPool::instance();
  const Worker worker = pool.take();
  const auto deadline = std::chrono::steady_clock::now() + kLongestJob;
  const auto waiting = [&] {
    check_interrupt();
    if (std::chrono::steady_clock::now() > deadline) {
      throw EngineError(fmt::format("a simulation was stopped after {} minutes", kLongestJob.count()));
    }
  };
  std::optional<Message> reply;
  try {
    if (send_message(worker.socket, job, request)) reply = receive_message(worker.socket, waiting);
  } catch (...) {
    pool.discard(worker);
    throw;
  }
  if (!reply) {
    const int status = pool.discard(worker);
    if (WIFEXITED(status) && WEXITSTATUS(status) == kLoaderFailed) {
      throw EngineError("the worker cannot load SimGrid. On Debian or Ubuntu: apt install libsimgrid-dev");
    }
    throw EngineError("the SimGrid worker crashed or was killed; the next call starts a new one");
  }
  pool.give_back(worker);
  if (reply->tag == kReplyBadInput) throw InputError(reply->payload);
  if (reply->tag != kReplyDone) throw EngineError("the simulation failed: " + reply->payload);
  return std::move(reply->payload);
}

}  // namespace epochcast::core
